//! One event for every subscriber.

use std::sync::mpsc;
use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{DeadLetterReason, SendErrorKind, Topic};

use crate::support::*;

fn subscribing(role: Role, topic: &Topic<Note>) -> Role {
    let topic = topic.clone();
    role.on_start(move |ctx| assert!(ctx.subscribe(&topic)))
}

fn subscriber(world: &World, name: &'static str, core: usize, topic: &Topic<Note>) -> Addr<Puppet> {
    let addr = world.spawn_on(core, subscribing(world.role(name), topic).factory());
    world.get(addr.started());
    addr
}

fn notes(journal: &Log<String>, name: &str) -> Vec<u32> {
    let lines = journal.of(&format!("{name} got"));
    lines.iter().map(|number| number.parse().unwrap()).collect()
}

#[test]
fn every_subscriber_gets_each_event_once_and_in_order_with_direct_sends() {
    for from_an_actor in [false, true] {
        on_both(move |world| {
            let topic = Topic::new();
            let names = ["a", "b", "c", "d"];
            let subscribers: Vec<_> = (0..4)
                .map(|index| subscriber(&world, names[index], index % 2, &topic))
                .collect();
            let bystander = world.puppet("bystander", 0);
            let publish = move || {
                for number in (0..200).step_by(2) {
                    assert_eq!(topic.publish(Note(number)), 4);
                    subscribers
                        .iter()
                        .for_each(|addr| addr.send(Note(number + 1)));
                }
            };
            if from_an_actor {
                world.inside(bystander, move |_, _| publish());
            } else {
                publish();
            }
            let journal = world.finish();
            for name in names {
                assert_eq!(notes(&journal, name), Vec::from_iter(0..200));
            }
            assert_eq!(notes(&journal, "bystander"), [0; 0]);
        });
    }
}

#[test]
fn a_subscription_covers_what_is_published_while_it_lasts() {
    on_both(|world| {
        let topic = Topic::new();
        assert_eq!(topic.publish(Note(0)), 0);
        subscriber(&world, "steady", 0, &topic);
        let visitor = world.puppet("visitor", 0);
        let joining = topic.clone();
        let joined = world.inside(visitor, move |_, ctx| {
            joining.publish(Note(1));
            [ctx.subscribe(&joining), ctx.subscribe(&joining)]
        });
        assert_eq!(joined, [true, false]);
        assert_eq!(topic.publish(Note(2)), 2);
        let leaving = topic.clone();
        let left = world.inside(visitor, move |_, ctx| {
            leaving.publish(Note(3));
            [ctx.unsubscribe(&leaving), ctx.unsubscribe(&leaving)]
        });
        assert_eq!(left, [true, false]);
        assert_eq!(topic.publish(Note(4)), 1);
        let journal = world.finish();
        assert_eq!(notes(&journal, "visitor"), [2]);
        let mut steady = notes(&journal, "steady");
        steady.sort();
        assert_eq!(steady, [1, 2, 3, 4]);
        assert_eq!(topic.subscribers(), 0);
    });
}

#[test]
fn an_event_whose_last_subscriber_has_left_is_no_dead_letter() {
    on_both(|world| {
        let topic = Topic::new();
        let only = subscriber(&world, "only", 0, &topic);
        world.inside(only, move |_, ctx| {
            topic.publish(Note(1));
            ctx.unsubscribe(&topic);
            ctx.subscribe(&topic);
            topic.publish(Note(2));
        });
        let dead_letters = world.dead_letters.clone();
        assert_eq!(notes(&world.finish(), "only"), [2]);
        assert_eq!(dead_letters.len(), 0);
    });
}

#[test]
fn a_subscription_ends_with_the_value_that_made_it() {
    on_both(|world| {
        let topic = Topic::new();
        let stopped = subscriber(&world, "stopped", 0, &topic);
        let restarted = world.supervise(Restart::on_failure(), world.role("restarted").factory());
        let joining = topic.clone();
        world.inside(restarted, move |_, ctx| ctx.subscribe(&joining));
        assert_eq!(topic.subscribers(), 2);

        stopped.stop();
        world.get(stopped.stopped());
        assert_eq!(topic.subscribers(), 1);
        restarted.send(Fail("planted"));
        world.get(restarted.ask(Echo(0)));
        assert_eq!(topic.publish(Note(1)), 0);
    });
}

#[test]
fn an_actor_that_subscribes_on_each_start_has_one_subscription() {
    on_both(|world| {
        let topic = Topic::new();
        let role = subscribing(world.role("phoenix"), &topic);
        let phoenix = world.supervise(Restart::on_failure(), role.factory());
        (0..3).for_each(|_| phoenix.send(Fail("planted")));
        world.get(phoenix.ask(Echo(0)));
        assert_eq!(topic.publish(Note(1)), 1);
        assert_eq!(notes(&world.finish(), "phoenix"), [1]);
    });
}

#[test]
fn the_subscribers_of_a_failed_core_leave() {
    on_both(|world| {
        let topic = Topic::new();
        subscriber(&world, "safe", 0, &topic);
        let doomed = subscriber(&world, "doomed", 1, &topic);
        world.puppet("culprit", 1).send(Panic("planted"));
        world.get(doomed.stopped());
        assert_eq!(topic.publish(Note(1)), 1);
        world.until_written("safe got 1");
    });
}

#[test]
fn a_subscriber_past_its_capacity_costs_the_others_nothing() {
    on_both(|world| {
        let topic = Topic::new();
        let slot = world.reserve_on::<Sleeper>(0).capacity(2);
        let sleeper = slot.spawn({
            let topic = topic.clone();
            || Sleeper(topic)
        });
        world.get(sleeper.started());
        subscriber(&world, "quick", 0, &topic);
        (0..10).for_each(|number| assert_eq!(topic.publish(Note(number)), 2));
        world.until_written("quick got 9");
        assert_eq!(notes(&world.journal, "quick"), Vec::from_iter(0..10));
        let refused = world.take_dead_letters(7);
        assert_eq!(refused, [("Note", DeadLetterReason::Overloaded); 7]);
        sleeper.kill();
    });
}

#[actor]
struct Sleeper(Topic<Note>);

#[actor]
impl Sleeper {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.0);
    }

    #[on]
    async fn note(&mut self, _: Note) {
        ask::sleep(HOUR).await.unwrap();
    }
}

#[test]
fn an_outside_publisher_can_wait_for_a_core_that_is_behind() {
    const EVENTS: u32 = 20_000;
    on_threads(|world| {
        let topic = Topic::new();
        let slow = subscriber(&world, "slow", 0, &topic);
        let blocked = world.block(slow);
        let (progress, published) = mpsc::channel();
        let publisher = thread::spawn(move || {
            for number in 0..EVENTS {
                topic.publish_blocking(Note(number)).unwrap();
                progress.send(()).unwrap();
            }
        });
        world.until(|| slow.try_send(Echo(0)).is_err());
        assert!(published.try_iter().count() < EVENTS as usize / 2);
        drop(blocked);
        publisher.join().unwrap();
        assert_eq!(notes(&world.finish(), "slow"), Vec::from_iter(0..EVENTS));
    });
}

#[test]
fn an_outside_publisher_is_refused_once_the_engine_shuts_down() {
    on_sim(|world| {
        let topic = Topic::new();
        subscriber(&world, "late", 0, &topic);
        world.begin_shutdown();
        let refused = topic.publish_blocking(Note(1)).unwrap_err();
        assert_eq!(refused.kind(), SendErrorKind::Gone);
        topic.publish(Note(2));
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Gone)]
        );
        assert_eq!(notes(&world.finish(), "late"), [0; 0]);
    });
}

#[event]
#[derive(Clone)]
struct Rumour(u32);

/// Does what its trick says with each rumour that it hears.
#[actor]
struct Gossip {
    name: &'static str,
    topic: Topic<Rumour>,
    journal: Log<String>,
    trick: Trick,
}

type Trick = fn(&Gossip, u32, &mut Ctx<Gossip>);

#[actor]
impl Gossip {
    fn spawn(world: &World, name: &'static str, topic: &Topic<Rumour>, trick: Trick) -> Addr<Self> {
        let (topic, journal) = (topic.clone(), world.journal.clone());
        let build = move || Self {
            name,
            topic: topic.clone(),
            journal: journal.clone(),
            trick,
        };
        let addr = world.supervise_on(0, Restart::never(), build);
        world.get(addr.started());
        addr
    }

    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.topic);
    }

    #[on]
    fn hear(&mut self, Rumour(number): Rumour, ctx: &mut Ctx<Self>) {
        self.journal.write(format!("{} got {number}", self.name));
        (self.trick)(self, number, ctx);
    }
}

#[test]
fn handlers_may_subscribe_unsubscribe_spawn_stop_and_panic_in_mid_delivery() {
    on_both(|world| {
        let topic = Topic::new();
        Gossip::spawn(&world, "leaver", &topic, |me, _, ctx| {
            ctx.unsubscribe(&me.topic);
        });
        Gossip::spawn(&world, "rejoiner", &topic, |me, _, ctx| {
            ctx.unsubscribe(&me.topic);
            ctx.subscribe(&me.topic);
        });
        Gossip::spawn(&world, "quitter", &topic, |_, _, ctx| ctx.stop());
        Gossip::spawn(&world, "panicker", &topic, |_, _, _| panic!("planted"));
        Gossip::spawn(&world, "parent", &topic, |me, number, ctx| {
            if number == 1 {
                let (topic, journal) = (me.topic.clone(), me.journal.clone());
                ctx.spawn(Gossip {
                    name: "child",
                    topic,
                    journal,
                    trick: |_, _, _| (),
                });
            }
        });
        Gossip::spawn(&world, "last", &topic, |_, _, _| ());

        assert_eq!(topic.publish(Rumour(1)), 6);
        world.until_written("last got 1");
        world.until(|| topic.subscribers() == 4);
        topic.publish(Rumour(2));
        let journal = world.finish();
        for name in ["leaver", "quitter", "panicker"] {
            assert_eq!(notes(&journal, name), [1]);
        }
        for name in ["rejoiner", "parent", "last"] {
            assert_eq!(notes(&journal, name), [1, 2]);
        }
        assert_eq!(notes(&journal, "child"), [2]);
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_subscriber_that_publishes_for_ever_starves_nobody() {
    Drivers::Both.run(
        |builder| builder.shutdown_timeout(ms(10)),
        |world| {
            let topic = Topic::new();
            let echo = Gossip::spawn(&world, "echo", &topic, |me, _, _| {
                me.journal.take();
                me.topic.publish(Rumour(0));
            });
            topic.publish(Rumour(0));
            let neighbour = world.puppet("neighbour", 0);
            world
                .outcome(&world.start_in(neighbour, ask::sleep(ms(1))))
                .unwrap();
            assert_eq!(world.get(neighbour.ask(Echo(7))), 7);
            echo.stop();
            world.get(echo.stopped());
        },
    );
}

/// Counts the clones that are made of it on the publisher's thread.
#[event]
struct Tracked(Log<thread::ThreadId>);

impl Clone for Tracked {
    fn clone(&self) -> Self {
        self.0.push(thread::current().id());
        Self(self.0.clone())
    }
}

#[actor]
struct Sink(Topic<Tracked>);

#[actor]
impl Sink {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.0);
    }

    #[on]
    fn take(&self, _: Tracked) {}
}

#[test]
fn an_event_crosses_once_to_each_core() {
    on_threads(|world| {
        let topic = Topic::new();
        for _ in 0..100 {
            world.get(world.spawn(Sink(topic.clone())).started());
        }
        let clones = Log::default();
        topic.publish(Tracked(clones.clone()));
        world.until(|| world.stats().handled() == 100);
        let here = thread::current().id();
        let clones = clones.take();
        assert_eq!(clones.iter().filter(|&&thread| thread == here).count(), 1);
    });
}

#[test]
fn one_topic_serves_two_engines() {
    let topic = Topic::new();
    on_threads(move |first| {
        let topic = topic.clone();
        subscriber(&first, "first", 0, &topic);
        on_threads(move |second| {
            subscriber(&second, "second", 0, &topic);
            assert_eq!(topic.publish(Note(1)), 2);
            assert_eq!(notes(&second.finish(), "second"), [1]);
            assert_eq!(topic.publish(Note(2)), 1);
        });
        assert_eq!(notes(&first.finish(), "first"), [1, 2]);
    });
}
