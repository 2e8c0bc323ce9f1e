//! Cores that are blocked, overworked or crowded.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use qb_runtime::Snapshot;
use qb_runtime::prelude::*;

use crate::actors::*;
use crate::support::*;

fn blocked_by(world: &World, core: usize, actor: qb_runtime::ActorId) -> Snapshot {
    snapshot_when(world, |it| {
        it.cores()[core].blocked_by() == Some(actor) && !it.cores()[1 - core].is_blocked()
    })
}

#[test]
fn a_blocked_core_is_named_with_its_actor_and_event_on_a_plain_engine() {
    on_threads(|world| {
        let (hog, bystander) = (subject(&world, "hog", 1), subject(&world, "bystander", 1));
        subject(&world, "free", 0);
        for event in ["Block", "BlockAfterAwait"] {
            let (release, gate) = mpsc::channel();
            match event {
                "Block" => hog.send(Block(gate)),
                _ => hog.send(BlockAfterAwait(gate)),
            }
            let first = blocked_by(&world, 1, hog.id());
            let later = blocked_by(&world, 1, hog.id());
            let actor = &later.actors()[0];
            assert_eq!(
                (actor.name(), actor.actor_type(), actor.event()),
                ("hog", "Subject", Some(event))
            );
            assert_eq!(
                (actor.waiting(), named(&later, "free").waiting()),
                (None, Some(0))
            );
            assert!(Some(ms(100)) <= first.actors()[0].busy_for());
            assert!(first.actors()[0].busy_for() < actor.busy_for());
            assert_eq!(
                (later.cores()[1].is_blocked(), later.cores()[1].load()),
                (true, 1.0)
            );
            assert_contains(&later, &format!("blocked by hog on {event}"));
            let other = world.get(world.inspect_actor(bystander.id()));
            assert_eq!((other.name(), other.waiting()), ("bystander", None));

            drop(release);
            snapshot_when(&world, is_counted);
        }
    });
}

#[test]
fn a_closure_of_an_ask_that_blocks_is_laid_to_the_actor_that_ran_the_ask() {
    on_threads(|world| {
        let (asker, other) = (world.puppet("asker", 0), subject(&world, "other", 0));
        let (_release, gate) = mpsc::channel::<()>();
        world.start_in(asker, other.ask(Ping).map(move |()| _ = gate.recv()));
        assert_eq!(
            blocked_by(&world, 0, asker.id()).actors()[0].actor_type(),
            "Puppet"
        );
    });
}

/// From outside the events wait in the inbox, from the same core in its own queue, and from the other in a lane.
#[test]
fn events_in_the_queues_of_an_overworked_core_are_counted() {
    const EVENTS: usize = 60_000;
    for sender_core in [None, Some(0), Some(1)] {
        on_threads(move |world| {
            let (slow, idle) = (subject(&world, "slow", 0), subject(&world, "idle", 0));
            let is_over = Arc::new(AtomicBool::new(false));
            let flag = is_over.clone();
            let flood = move || {
                (0..EVENTS).for_each(|_| slow.send(Grind(flag.clone())));
                (0..7).for_each(|_| idle.send(Ping));
            };
            match sender_core {
                Some(core) => world.inside(world.puppet("sender", core), move |_, _| flood()),
                None => flood(),
            }
            let left = || EVENTS + 2 - world.stats().core(0).handled() as usize;
            let most = left();
            let snapshot = snapshot_when(&world, |it| {
                is_counted(it) && named(it, "idle").waiting() == Some(7)
            });
            let least = left() - 4;
            is_over.store(true, Ordering::Relaxed);

            let first = &snapshot.actors()[0];
            assert_eq!(first.name(), "slow");
            assert!(
                (least..=most).contains(&first.waiting().unwrap()),
                "{least} to {most}\n{snapshot}"
            );
            assert!(
                first.cpu_share() > 0.5 && of_type(&snapshot, "Subject").cpu_share() > 0.5,
                "{snapshot}"
            );
            assert!(
                snapshot.cores()[0].load() > snapshot.cores()[1].load(),
                "{snapshot}"
            );
        });
    }
}

#[test]
fn a_crowd_is_counted_exactly_while_its_core_goes_on_answering() {
    const ACTORS: usize = 200_000;
    on_threads(|world| {
        let (parent, subject) = (world.puppet("parent", 0), subject(&world, "answering", 0));
        world.inside(parent, |_, ctx| {
            (1..ACTORS).for_each(|_| _ = ctx.spawn(Subject))
        });
        let mut answers = 0;
        let snapshot = std::thread::scope(|scope| {
            let engine = world.handle();
            let snapshot = scope.spawn(move || engine.inspect().wait().unwrap());
            while !snapshot.is_finished() {
                world.get(subject.ask(Ping));
                answers += 1;
            }
            snapshot.join().unwrap()
        });
        // A core that the system kept from running is reported as blocked.
        let snapshot = if is_counted(&snapshot) {
            snapshot
        } else {
            snapshot_when(&world, is_counted)
        };
        assert!(answers > 1);
        assert_eq!(
            (
                of_type(&snapshot, "Subject").actors(),
                snapshot.actors().len()
            ),
            (ACTORS, 100)
        );
        assert!(snapshot.actor(parent.id()).is_some());
    });
}
