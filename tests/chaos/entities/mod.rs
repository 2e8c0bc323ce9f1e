//! Durable entities under random work, sleeps, crashes, steps of the clock and changes of program.
//!
//! In the end every key is served, and each stored event has taken effect once and in its sender's order, or is listed.

mod program;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use futures_channel::mpsc;
use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Accepted, Conn, Disconnected, Frame};
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Actor, Entities, Entity, Handles, Store, Topic};

use crate::support::{Drops, Log};
use program::{AwaitKey, Habit, Input, Mark, Newer, Older, Order, Read};

const KEYS: u64 = 6;
const IDLE: Duration = Duration::from_secs(10);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Default)]
pub struct Surroundings {
    children: Drops,
    is_outage: Arc<AtomicBool>,
}

impl Surroundings {
    fn fails(&self, mark: Mark) -> bool {
        is_poison(mark.number)
            || mark.number.is_multiple_of(3) && self.is_outage.load(Ordering::Relaxed)
    }
}

fn is_poison(number: u64) -> bool {
    number.is_multiple_of(29)
}

/// What the entities connect to.
#[actor]
#[derive(Default)]
struct Feed(Vec<Conn<LinesCodec>>);

#[actor]
impl Feed {
    #[call]
    fn listen(&self, #[ctx] ctx: &mut Ctx<Self>) -> SocketAddr {
        ctx.listen("127.0.0.1:0").unwrap().local_addr()
    }

    /// Answers with the number of connections.
    #[call]
    fn write(&self) -> usize {
        self.0
            .iter()
            .for_each(|conn| conn.send("reading".to_owned()));
        self.0.len()
    }

    #[on]
    fn accepted(&mut self, client: Accepted, ctx: &mut Ctx<Self>) {
        self.0.push(ctx.attach(client.stream, LinesCodec::new()));
    }

    #[on]
    fn line(&self, _: Frame<String>) {}

    #[on]
    fn disconnected(&mut self, gone: Disconnected) {
        self.0.retain(|conn| conn.id() != gone.conn);
    }
}

trait Program: Actor + Handles<Order> + Handles<AwaitKey> + Handles<Read> {}
impl<A: Actor + Handles<Order> + Handles<AwaitKey> + Handles<Read>> Program for A {}

#[event]
struct Ended;

struct Run {
    seed: u64,
    rng: Rng,
    store: Store,
    around: Surroundings,
    last_number: u64,
    acknowledged: Log<u64>,
}

/// What the runs have come to, which shows whether they were wild enough.
#[derive(Debug, Default)]
pub struct Tally {
    pub credits: usize,
    pub rings: usize,
    pub bonuses: usize,
    pub inputs: u64,
    pub listed: usize,
    pub children: usize,
}

impl Run {
    fn start<A: Program>(&mut self, build: fn(Entity<A>, Surroundings) -> A) -> (Sim, Entities<A>) {
        let builder = Engine::builder()
            .cores(2)
            .on_failure(|_| {})
            .on_dead_letter(|_| {});
        let (sim, around) = (
            Sim::from_builder(self.rng.u64(..), builder),
            self.around.clone(),
        );
        let entities = sim
            .entities("accounts")
            .store(&self.store)
            .idle(IDLE)
            .max_awake(self.rng.usize(2..20));
        let entities = entities.start(move |me| build(me, around.clone())).unwrap();
        (sim, entities)
    }

    /// From the start of one process to its end.
    fn live<A: Program>(&mut self, build: fn(Entity<A>, Surroundings) -> A) {
        let (sim, all) = self.start(build);
        let (feed, topic, mut streams) = (sim.spawn_on(0, Feed::default), Topic::new(), Vec::new());
        let (address, ended) = (sim.run(feed.listen()).unwrap(), sim.probe::<Ended>());
        sim.fail_commits([0.0, 0.0, 0.3][self.rng.usize(..3)]);
        for _ in 0..self.rng.usize(10..80) {
            self.last_number += 1;
            let (number, rng) = (self.last_number, &mut self.rng);
            let (entity, to) = (all.get(rng.u64(..KEYS)), rng.u64(..KEYS));
            let order = match rng.u8(..24) {
                0..=4 => Some(Order::Pay {
                    number,
                    to,
                    asks: rng.bool(),
                }),
                5 => Some(Order::GiveBonus { number, to }),
                6 | 7 => Some(Order::Remind {
                    number,
                    delay: [Duration::ZERO, IDLE / 2, 3 * IDLE, HOUR][rng.usize(..4)],
                }),
                8 => {
                    let habit = [
                        Habit::AwaitsParent,
                        Habit::AwaitsParentAsItStops,
                        Habit::NeverStops,
                    ][rng.usize(..3)];
                    Some(Order::Spawn {
                        core: rng.usize(..2),
                        habit,
                    })
                }
                9 => Some(Order::Connect(address)),
                10 => {
                    let (sender, inputs) = mpsc::unbounded();
                    streams.push(sender);
                    Some(Order::Follow(inputs))
                }
                11 => Some(Order::Subscribe(topic.clone())),
                12 => Some(if rng.bool() {
                    Order::Stop
                } else {
                    Order::Panic
                }),
                13 | 14 => {
                    entity.send(AwaitKey(to));
                    None
                }
                15 | 16 => {
                    feed.send(FeedWrite {});
                    topic.publish(Input);
                    streams.retain(|sender| sender.unbounded_send(Input).is_ok());
                    None
                }
                17 => {
                    let (now, step) = (sim.system_time(), [IDLE, HOUR][rng.usize(..2)]);
                    sim.set_system_time(if rng.bool() { now - step } else { now + step });
                    None
                }
                18 => {
                    self.around.is_outage.fetch_not(Ordering::Relaxed);
                    None
                }
                _ => {
                    sim.advance(
                        [IDLE / 10_000, IDLE / 100, IDLE, 2 * IDLE][rng.usize(..4)]
                            .mul_f64(rng.f64() + 0.5),
                    );
                    None
                }
            };
            if let Some(order) = order {
                let (stores, acknowledged) = (
                    matches!(order, Order::Pay { .. } | Order::Remind { .. }),
                    self.acknowledged.clone(),
                );
                entity.ask(order).send_to(ended.recipient(), move |answer| {
                    if stores && answer.is_ok() {
                        acknowledged.push(number);
                    }
                    Ended
                });
            }
        }
        match self.rng.u8(..3) {
            0 => sim.crash(),
            1 => drop(sim.shutdown()),
            _ => {
                sim.fail_commits(0.0);
                sim.advance(HOUR);
                // A stored event that is failing wakes its entity now and then, but that has none of these.
                let left = (
                    sim.run(feed.write()).unwrap(),
                    topic.subscribers(),
                    streams.iter().filter(|sender| !sender.is_closed()).count(),
                );
                assert_eq!(
                    left,
                    (0, 0, 0),
                    "seed {}: inputs outlive their entity's sleep",
                    self.seed
                );
                self.read_all(&sim, &all);
            }
        }
    }

    fn read_all<A: Program>(&self, sim: &Sim, all: &Entities<A>) -> Vec<program::Books> {
        let read = ask::all((0..KEYS).map(|key| all.get(key).ask(Read))).timeout(IDLE);
        sim.run(read)
            .unwrap_or_else(|error| panic!("seed {}: a key is not served: {error}", self.seed))
    }

    fn check(mut self, tally: &mut Tally) {
        let seed = self.seed;
        self.around.is_outage.store(false, Ordering::Relaxed);
        let (sim, all) = self.start(Newer::new);
        // What waits behind a listed event goes on when that is discarded.
        let mut listed = BTreeSet::new();
        loop {
            sim.advance(DAY / 4);
            let events = sim.run(self.store.set_aside()).unwrap();
            for event in &events {
                let mark: Mark = serde_json::from_str(&event.json()).unwrap();
                assert!(
                    is_poison(mark.number) && listed.insert(mark.number),
                    "seed {seed}: {event:?}"
                );
                assert!(sim.run(event.discard()).unwrap());
            }
            if events.is_empty() && sim.elapsed() >= DAY {
                break;
            }
        }
        let books = self.read_all(&sim, &all);
        let mut expected: BTreeMap<_, _> = books
            .iter()
            .flat_map(|books| books.sent.iter().copied())
            .collect();
        for number in self.acknowledged.take() {
            assert!(
                expected.contains_key(&number),
                "seed {seed}: turn {number} was acknowledged, and is lost"
            );
        }
        for (key, books) in (0..).zip(&books) {
            for mark in [&books.credits, &books.rings, &books.bonuses]
                .into_iter()
                .flatten()
            {
                assert_eq!(
                    expected.remove(&mark.number),
                    Some(key),
                    "seed {seed}: {mark:?} was not sent, or has come twice"
                );
            }
            for from in 0..KEYS {
                let is_in_order = books
                    .credits
                    .iter()
                    .filter(|mark| mark.from == from)
                    .is_sorted();
                assert!(is_in_order, "seed {seed}: {:?}", books.credits);
            }
            tally.credits += books.credits.len();
            tally.rings += books.rings.len();
            tally.bonuses += books.bonuses.len();
            tally.inputs += books.inputs;
        }
        assert!(
            expected.keys().eq(&listed),
            "seed {seed}: {expected:?} had no effect, and {listed:?} were listed"
        );
        sim.advance(3 * DAY + HOUR);
        for (before, after) in books.iter().zip(self.read_all(&sim, &all)) {
            assert_eq!(
                after.days - before.days,
                3,
                "seed {seed}: the daily reminder"
            );
        }
        tally.listed += listed.len();
        tally.children += self.around.children.count();
    }
}

pub fn run(seed: u64, tally: &mut Tally) {
    let mut run = Run {
        seed,
        rng: Rng::with_seed(seed),
        store: Store::memory(),
        around: Surroundings::default(),
        last_number: 0,
        acknowledged: Log::default(),
    };
    for _ in 0..5 {
        match run.rng.bool() {
            true => run.live(Older::new),
            false => run.live(Newer::new),
        }
    }
    run.check(tally);
}
