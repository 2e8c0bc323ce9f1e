//! A durable entity in two versions. The newer has a field and a stored event that the older does not know.

use std::net::SocketAddr;
use std::time::Duration;

use futures_channel::mpsc;
use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{self, Disconnected, Frame};
use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity, Recipient, Topic};
use serde::{Deserialize, Serialize};

use super::Surroundings;

/// A stored event: its number, which rises with each, and its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub number: u64,
    pub from: u64,
}

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
pub struct Credit(pub Mark);

#[event(wire = "bonus")]
#[derive(Serialize, Deserialize)]
pub struct Bonus(pub Mark);

#[event(wire = "ring")]
#[derive(Serialize, Deserialize)]
pub struct Ring(pub Mark);

#[event(wire = "daily")]
#[derive(Serialize, Deserialize)]
pub struct Daily;

#[event]
#[derive(Clone)]
pub struct Input;

#[event(reply = ())]
pub enum Order {
    /// The credit is sent, or else asked for.
    Pay {
        number: u64,
        to: u64,
        asks: bool,
    },
    /// The older program ignores it.
    GiveBonus {
        number: u64,
        to: u64,
    },
    Remind {
        number: u64,
        delay: Duration,
    },
    Spawn {
        core: usize,
        habit: Habit,
    },
    Connect(SocketAddr),
    Follow(mpsc::UnboundedReceiver<Input>),
    Subscribe(Topic<Input>),
    Stop,
    Panic,
}

#[event(reply = ())]
pub struct AwaitKey(pub u64);

#[event(reply = Books)]
pub struct Read;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Books {
    /// The number of each stored event that it has made, with its target.
    pub sent: Vec<(u64, u64)>,
    pub credits: Vec<Mark>,
    pub rings: Vec<Mark>,
    pub days: u64,
    pub inputs: u64,
    #[serde(default)]
    pub bonuses: Vec<Mark>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct OlderBooks {
    sent: Vec<(u64, u64)>,
    credits: Vec<Mark>,
    rings: Vec<Mark>,
    days: u64,
    inputs: u64,
}

#[derive(Clone, Copy)]
pub enum Habit {
    AwaitsParent,
    AwaitsParentAsItStops,
    NeverStops,
}

#[actor]
struct Child {
    parent: Recipient<Read>,
    habit: Habit,
    _token: crate::support::Token,
}

#[actor]
impl Child {
    #[on_start]
    async fn start(&self) {
        if let Habit::AwaitsParent = self.habit {
            _ = ask::sleep(Duration::from_secs(20)).await;
            _ = self.parent.ask(Read).await;
        }
    }

    #[on_stop]
    async fn stop(&self) {
        match self.habit {
            Habit::AwaitsParent => {}
            Habit::AwaitsParentAsItStops => _ = self.parent.ask(Read).await,
            Habit::NeverStops => std::future::pending().await,
        }
    }
}

macro_rules! program {
    ($name:ident, $books:ty, $($handlers:tt)*) => {
        #[actor]
        pub struct $name {
            books: $books,
            me: Entity<$name>,
            around: Surroundings,
        }

        #[actor(durable = self.books)]
        impl $name {
            pub fn new(me: Entity<Self>, around: Surroundings) -> Self {
                Self { books: Default::default(), me, around }
            }

            fn all(&self) -> Entities<Self> {
                self.me.entities()
            }

            fn mark(&mut self, number: u64, to: u64) -> Mark {
                self.books.sent.push((number, to));
                Mark { number, from: self.me.key().as_str().parse().unwrap() }
            }

            #[on_start]
            fn start(&mut self, ctx: &mut Ctx<Self>) {
                ctx.remind("daily", super::DAY, Daily);
            }

            #[on]
            fn order(&mut self, order: Order, ctx: &mut Ctx<Self>) {
                match order {
                    Order::Pay { number, to, asks } => {
                        let (credit, to) = (Credit(self.mark(number, to)), self.all().get(to));
                        match asks {
                            true => to.ask(AskedCredit(credit.0)).on_reply(ctx, |_, _, _| {}),
                            false => to.send(credit),
                        }
                    }
                    Order::GiveBonus { number, to } => self.give_bonus(number, to),
                    Order::Remind { number, delay } => {
                        let mark = self.mark(number, self.me.key().as_str().parse().unwrap());
                        ctx.remind(&number.to_string(), delay, Ring(mark));
                    }
                    Order::Spawn { core, habit } => {
                        let (parent, children) = (self.me.recipient(), self.around.children.clone());
                        ctx.spawn_on(core, move || Child { parent, habit, _token: children.token() });
                    }
                    Order::Connect(address) => net::connect(address).on_reply(ctx, |_, stream, ctx| {
                        _ = stream.map(|stream| ctx.attach(stream, LinesCodec::new()));
                    }),
                    Order::Follow(inputs) => _ = ctx.add_stream(inputs),
                    Order::Subscribe(topic) => _ = ctx.subscribe(&topic),
                    Order::Stop => ctx.stop(),
                    Order::Panic => panic!("as ordered"),
                }
            }

            #[on]
            async fn await_key(&self, AwaitKey(key): AwaitKey) {
                _ = ask::sleep(Duration::from_millis(50)).await;
                _ = self.all().get(key).ask(Read).await;
            }

            #[on]
            fn credit(&mut self, Credit(mark): Credit) {
                self.books.credits.push(mark);
                assert!(!self.around.fails(mark), "a bad credit");
            }

            #[on]
            fn asked_credit(&mut self, AskedCredit(mark): AskedCredit) {
                self.credit(Credit(mark));
            }

            #[on]
            fn ring(&mut self, Ring(mark): Ring) {
                self.books.rings.push(mark);
                assert!(!self.around.fails(mark), "a bad reminder");
            }

            #[on]
            fn daily(&mut self, _: Daily) {
                self.books.days += 1;
            }

            #[on]
            fn input(&mut self, _: Input) {
                self.books.inputs += 1;
            }

            #[on]
            fn line(&mut self, _: Frame<String>) {
                self.books.inputs += 1;
            }

            #[on]
            fn disconnected(&self, _: Disconnected) {}

            $($handlers)*
        }
    };
}

#[event(wire = "asked credit", reply = ())]
#[derive(Serialize, Deserialize)]
struct AskedCredit(Mark);

program! {
    Older,
    OlderBooks,
    fn give_bonus(&self, _number: u64, _to: u64) {}

    #[on]
    fn read(&self, _: Read) -> Books {
        Books {
            sent: self.books.sent.clone(),
            ..Books::default()
        }
    }
}

program! {
    Newer,
    Books,
    fn give_bonus(&mut self, number: u64, to: u64) {
        let mark = self.mark(number, to);
        self.all().get(to).send(Bonus(mark));
    }

    #[on]
    fn bonus(&mut self, Bonus(mark): Bonus) {
        self.books.bonuses.push(mark);
    }

    #[on]
    fn read(&self, _: Read) -> Books {
        self.books.clone()
    }
}
