//! The one actor of the chaos. Whenever it is called it checks that it should have been, and does something random.

use std::collections::BTreeMap;
use std::fmt::Error as Planned;
use std::sync::Arc;
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;
use qb_runtime::{ActorId, ChildFailed, Terminated, TimerId, Unhandled};

use crate::asks::{Asker, note_end};
use crate::ledger::{Duty, Sender, Stream, Token, TokenId, planned_panic, then_drop};
use crate::producers::offer;
use crate::world::World;

pub struct Stamp {
    pub token: Token,
    pub from: Sender,
    pub to: ActorId,
    pub stream: Stream,
}

#[event]
pub struct Note(pub Stamp);

/// Too large to travel inline.
#[event]
pub struct BigNote(pub Stamp, pub [u8; 1500]);

/// Its handler is async.
#[event]
pub struct SlowNote(pub Stamp);

/// Postponed while the door is shut.
#[event]
pub struct Picky(pub Stamp);

/// Broadcast or published.
#[event]
#[derive(Clone)]
pub struct Rumour(pub Arc<Token>, pub Sender);

#[event(reply = Answer)]
pub struct Query {
    pub stamp: Stamp,
    pub answer_may_panic: bool,
}

pub struct Answer {
    pub query: TokenId,
    pub token: Token,
}

/// Opens the door and answers every request that was kept.
#[event]
#[derive(Clone)]
pub struct Release;

#[event]
struct Alarm {
    token: Token,
    due: Instant,
}

#[event]
#[derive(Clone)]
struct Beat(Arc<Token>);

enum Door {
    Open,
    Shut,
}

#[actor]
pub struct Node {
    world: Arc<World>,
    door: Door,
    has_called_fail: bool,
    is_stopping: bool,
    kept: Vec<(Reply<Answer>, Answer)>,
    /// Armed, with the token of its event and one that is used when it fires or is cancelled.
    timers: Vec<(TimerId, TokenId, Option<Token>)>,
    watches: BTreeMap<ActorId, Token>,
    value: Token,
}

type Outcome = Result<(), Planned>;

#[actor(state = self.door)]
impl Node {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) -> Outcome {
        let value = self.value.id;
        self.world.ledger.books().note_start(value, ctx.id());
        ctx.set_ticking(self.world.one_in(4));
        self.improvise(Some(value), ctx)?;
        if !self.has_called_fail {
            self.value.use_up();
        }
        Ok(())
    }

    #[on_stop]
    fn stop(&mut self, ctx: &mut Ctx<Self>) -> Outcome {
        self.world.ledger.books().note_stop(self.value.id);
        self.is_stopping = true;
        // What is spawned here cannot have stopped before this.
        self.improvise(None, ctx)
    }

    #[on_tick]
    fn tick(&mut self, ctx: &mut Ctx<Self>) -> Outcome {
        ctx.set_ticking(self.world.one_in(2));
        self.take_turn(ctx)
    }

    #[on]
    fn note(&mut self, Note(stamp): Note, ctx: &mut Ctx<Self>) -> Outcome {
        self.sign_for(&stamp, Stream::Plain, ctx);
        self.take_turn(ctx)
    }

    #[on]
    fn big_note(&mut self, BigNote(stamp, bytes): BigNote, ctx: &mut Ctx<Self>) -> Outcome {
        self.check(bytes == [0xA5; _], "a large event was damaged");
        self.note(Note(stamp), ctx)
    }

    #[on]
    async fn slow_note(&mut self, SlowNote(stamp): SlowNote, ctx: &mut Ctx<Self>) -> Outcome {
        self.sign_for(&stamp, Stream::Plain, ctx);
        self.take_turn(ctx)?;
        if self.world.take_fuel() {
            let asker = Asker {
                avoids: Some(ctx.id()),
                ..self.asker(ctx)
            };
            let end = self.ending();
            // Two actors may await each other.
            let limit = self.world.delay() * 2;
            let result = asker.any_ask().timeout(limit).await;
            note_end(&self.world, &end, &result);
        }
        self.take_turn(ctx)
    }

    #[on(Door::Open)]
    fn picky(&mut self, Picky(stamp): Picky, ctx: &mut Ctx<Self>) -> Outcome {
        self.sign_for(&stamp, Stream::Postponable, ctx);
        self.take_turn(ctx)
    }

    #[on_unhandled]
    fn not_now(&mut self, event: Unhandled) {
        let is_notice = event.name() != "Picky";
        self.world.ledger.books().tally.notices_postponed += u64::from(is_notice);
        event.postpone();
    }

    #[on]
    fn rumour(&mut self, Rumour(token, from): Rumour, ctx: &mut Ctx<Self>) -> Outcome {
        let mut books = self.world.ledger.books();
        books.note_arrival(token.id, from, ctx.id(), Stream::Plain);
        drop(books);
        self.take_turn(ctx)
    }

    #[on]
    fn query(&mut self, query: Query, reply: Reply<Answer>, ctx: &mut Ctx<Self>) -> Outcome {
        self.sign_for(&query.stamp, Stream::Plain, ctx);
        self.take_turn(ctx)?;
        let answer = Answer {
            query: query.stamp.token.id,
            token: if query.answer_may_panic {
                self.world.risky_token(Duty::Answer)
            } else {
                self.world.ledger.token(Duty::Answer)
            },
        };
        match self.world.roll(0..12) {
            0 => drop(reply),
            1 => reply.fail("refused"),
            2 if self.world.take_fuel() => self.kept.push((reply, answer)),
            3 if self.world.take_fuel() => {
                let ask = self.asker(ctx).any_ask();
                ask.map(|haul| then_drop(answer, haul)).reply_to(reply);
            }
            _ => reply.send(answer),
        }
        Ok(())
    }

    #[on]
    fn release(&mut self, _: Release) {
        self.door = Door::Open;
        while let Some((reply, answer)) = self.kept.pop() {
            reply.send(answer);
        }
    }

    #[on(Door::Open)]
    fn alarm(&mut self, alarm: Alarm, ctx: &mut Ctx<Self>) -> Outcome {
        self.check(ctx.now() >= alarm.due, "a timer fired early");
        if let Some(index) = self.armed(&alarm.token) {
            self.timers.swap_remove(index).2.inspect(Token::use_up);
        }
        self.take_turn(ctx)
    }

    #[on(Door::Open, else = postpone)]
    fn beat(&mut self, Beat(token): Beat, ctx: &mut Ctx<Self>) -> Outcome {
        self.armed(&token);
        self.take_turn(ctx)
    }

    #[on(Door::Open)]
    fn terminated(&mut self, death: Terminated, ctx: &mut Ctx<Self>) -> Outcome {
        let was_watched = self.watches.remove(&death.actor).is_some();
        self.check(was_watched, "`Terminated` came without a watch");
        self.world.ledger.books().note_terminated(death.actor);
        self.take_turn(ctx)
    }

    #[on(Door::Open, else = postpone)]
    fn child_failed(&mut self, _: ChildFailed, ctx: &mut Ctx<Self>) -> Outcome {
        self.take_turn(ctx)
    }
}

impl Node {
    pub fn new(world: &Arc<World>, parent: Option<TokenId>) -> Self {
        Self {
            world: world.clone(),
            door: Door::Open,
            has_called_fail: false,
            is_stopping: false,
            kept: Vec::new(),
            timers: Vec::new(),
            watches: BTreeMap::new(),
            value: world.risky_token(Duty::Value { parent }),
        }
    }

    fn check(&self, holds: bool, violation: &str) {
        self.world.ledger.check(holds, violation);
    }

    fn sign_for(&self, stamp: &Stamp, stream: Stream, ctx: &Ctx<Self>) {
        stamp.token.use_up();
        let mut books = self.world.ledger.books();
        books.note_destination(stamp.to, ctx.id());
        if stamp.stream == Stream::Queued {
            books.note_arrival(stamp.token.id, stamp.from, ctx.id(), Stream::Queued);
        } else if stamp.to == ctx.id() {
            books.note_arrival(stamp.token.id, stamp.from, stamp.to, stream);
        }
    }

    fn armed(&self, event: &Token) -> Option<usize> {
        self.world.ledger.books().tally.timers_fired += 1;
        let index = self.timers.iter().position(|timer| timer.1 == event.id);
        self.check(index.is_some(), "a timer fired after its end");
        index
    }

    fn asker(&self, ctx: &Ctx<Self>) -> Asker {
        Asker {
            world: self.world.clone(),
            from: Sender::Actor(ctx.id()),
            is_on_a_core: true,
            avoids: None,
        }
    }

    fn ending(&self) -> Token {
        let owner = Some(self.value.id);
        self.world.risky_token(Duty::Ending { owner })
    }

    fn take_turn(&mut self, ctx: &mut Ctx<Self>) -> Outcome {
        self.world.ledger.books().note_turn(self.value.id);
        self.improvise(Some(self.value.id), ctx)
    }

    fn improvise(&mut self, as_parent: Option<TokenId>, ctx: &mut Ctx<Self>) -> Outcome {
        let world = self.world.clone();
        for _ in (0..world.roll(0..4)).take_while(|_| world.take_fuel()) {
            match world.roll(0..100) {
                0..3 => _ = ctx.subscribe(&world.topic),
                3 => _ = ctx.unsubscribe(&world.topic),
                4..8 => self.wait_for_room(ctx),
                8..35 => world.send_something(Sender::Actor(ctx.id()), &ctx.engine()),
                35..52 => self.run_an_ask(ctx),
                52..66 => self.spawn_a_child(as_parent, ctx),
                66..68 => world.spawn_root(&ctx.engine()),
                68..71 => world.settle_a_reservation(),
                71..79 => self.arm_a_timer(ctx),
                79..83 => self.cancel_a_timer(ctx),
                83..89 => self.watch_or_unwatch(ctx),
                89..93 => self.door = Door::Shut,
                93..96 => self.release(Release),
                96..99 => world.end_somebody(),
                _ => ctx.stop(),
            }
        }
        if world.is_faulty() {
            match world.roll(0..3) {
                0 => planned_panic(),
                1 => return Err(Planned),
                _ => {
                    self.has_called_fail = true;
                    ctx.fail("planned");
                }
            }
        }
        Ok(())
    }

    fn wait_for_room(&self, ctx: &mut Ctx<Self>) {
        let send = ask::future(offer(self.world.clone()));
        let patience = self.world.delay();
        send.timeout(patience).on_reply(ctx, |node, result, _| {
            node.world.ledger.books().tally.producers_gave_up += u64::from(result.is_err());
        });
    }

    fn run_an_ask(&self, ctx: &mut Ctx<Self>) {
        let (ask, end, owner) = (self.asker(ctx).any_ask(), self.ending(), self.value.id);
        if self.world.one_in(4) {
            let (world, from) = (self.world.clone(), Sender::Actor(ctx.id()));
            let to = world.anybody();
            ask.send_to(to, move |result| {
                note_end(&world, &end, &result);
                drop((end, result));
                Note(world.stamp(from, to))
            });
        } else {
            ask.on_reply(ctx, move |node, result, ctx| {
                node.check(node.value.id == owner, "an ask outlived its owner");
                note_end(&node.world, &end, &result);
                if let Err(error) = node.take_turn(ctx) {
                    ctx.fail(error);
                }
            });
        }
    }

    fn spawn_a_child(&self, parent: Option<TokenId>, ctx: &mut Ctx<Self>) {
        let world = &self.world;
        match world.roll(0..12) {
            0..3 => world.introduce(ctx.spawn(Self::new(world, parent))),
            3..6 => world.introduce(ctx.supervise(world.policy(), world.factory(parent))),
            6 => {
                let factory = world.factory(parent);
                let pool = ctx.pool(world.roll(1..4), world.policy(), move |_| factory());
                world.introduce_pool(pool);
            }
            _ => world.take_slot(ctx.reserve_on(world.roll(0..world.cores)), parent),
        }
    }

    fn arm_a_timer(&mut self, ctx: &mut Ctx<Self>) {
        let (token, delay) = (self.world.risky_token(Duty::None), self.world.delay());
        let event = token.id;
        if self.world.one_in(5) {
            let period = delay + Duration::from_micros(300);
            let timer = ctx.every(period, Beat(Arc::new(token)));
            self.timers.push((timer, event, None));
        } else {
            let due = ctx.now() + delay;
            let timer = ctx.after(delay, Alarm { token, due });
            self.timers.push((timer, event, Some(self.ending())));
        }
    }

    fn cancel_a_timer(&mut self, ctx: &mut Ctx<Self>) {
        if let Some((timer, _, end)) = self.timers.pop() {
            // By `on_stop`, an event that was postponed has become a dead letter.
            let is_cancelled = ctx.cancel(timer) || self.is_stopping;
            self.check(is_cancelled, "an armed timer could not be cancelled");
            self.check(!ctx.cancel(timer), "a timer was cancelled twice");
            end.inspect(Token::use_up);
        }
    }

    fn watch_or_unwatch(&mut self, ctx: &mut Ctx<Self>) {
        let actor = self.world.anybody().id();
        if self.watches.remove(&actor).is_some() {
            ctx.unwatch(actor);
        } else {
            ctx.watch(actor);
            let watch = self.world.ledger.token(Duty::Watch(actor));
            self.watches.insert(actor, watch);
        }
    }
}
