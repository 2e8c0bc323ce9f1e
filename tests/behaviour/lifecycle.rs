//! Starting, stopping, and addresses that outlive their actors.

use std::collections::HashSet;
use std::sync::{Mutex, mpsc};
use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Exit};

use crate::support::*;

#[test]
fn started_answers_once_on_start_has_run() {
    on_both(|world| {
        let puppet = world.puppet("a", 1);
        for _ in 0..2 {
            world.get(puppet.started());
            assert_eq!(world.journal.of("a"), ["started"]);
        }
    });
}

#[test]
fn a_stop_comes_after_what_its_sender_sent_and_before_what_follows() {
    on_both(|world| {
        for core in 0..2 {
            let target = world.puppet("target", 0);
            world.inside(world.puppet("sender", core), move |_, _| {
                target.send(Note(1));
                target.stop();
                target.send(Note(2));
            });
            assert_eq!(world.get(target.stopped()), Exit::Stopped);
            assert_eq!(
                world.journal.of("target"),
                ["started", "got 1", "stopped", "dropped"]
            );
            assert_eq!(
                world.take_dead_letters(1),
                [("Note", DeadLetterReason::Gone)]
            );
            world.journal.take();
        }
    });
}

#[test]
fn an_actor_that_stops_itself_finishes_its_handler_and_takes_nothing_more() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        world.inside(puppet, |puppet, ctx| {
            ctx.addr().send(Note(1));
            ctx.stop();
            puppet.write("went on");
        });
        assert_eq!(world.get(puppet.stopped()), Exit::Stopped);
        assert_eq!(
            world.finish().of("a"),
            ["started", "went on", "stopped", "dropped"]
        );
    });
}

#[test]
fn a_killed_actor_runs_on_stop_and_is_no_error() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        world.get(puppet.started());
        puppet.kill();
        assert_eq!(world.get(puppet.stopped()), Exit::Killed);
        assert_eq!(world.finish().of("a"), ["started", "killed", "dropped"]);
    });
}

#[test]
fn everyone_who_waits_for_a_slow_stop_returns_after_it() {
    on_threads(|world| {
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        let role = world
            .role("slow")
            .on_stop(move |_| _ = released.lock().unwrap().recv());
        let slow = world.spawn(role.build());
        let journal = world.journal.clone();
        let wait = move || {
            (
                slow.stopped().wait().unwrap(),
                journal.count("slow dropped"),
            )
        };
        let early = thread::spawn(wait.clone());
        slow.stop();
        world.until_written("slow stopped");
        let during = thread::spawn(wait.clone());
        drop(release);
        assert_eq!(early.join().unwrap(), (Exit::Stopped, 1));
        assert_eq!(during.join().unwrap(), (Exit::Stopped, 1));
        assert_eq!(wait(), (Exit::Stopped, 1));
    });
}

#[test]
fn a_stale_address_never_reaches_the_next_owner_of_its_slot() {
    on_both(|world| {
        let watcher = world.puppet("watcher", 1);
        let stale = world.puppet("old", 0);
        stale.stop();
        stale.stop();
        world.get(stale.stopped());
        let mut ids = HashSet::from([stale.id()]);
        for _ in 0..20 {
            let passing = world.puppet("passing", 0);
            assert!(ids.insert(passing.id()));
            passing.stop();
            world.get(passing.stopped());
        }
        let heirs: Vec<_> = (0..300).map(|_| world.puppet("heir", 0)).collect();
        assert!(heirs.iter().all(|heir| ids.insert(heir.id())));

        stale.send(Note(1));
        stale.id().send_dyn(Note(2));
        stale.stop();
        stale.kill();
        assert_eq!(world.error(stale.ask(Echo(1))).kind(), AskErrorKind::Gone);
        assert_eq!(world.error(stale.started()).kind(), AskErrorKind::Gone);
        assert!(matches!(
            world.get(stale.stopped()),
            Exit::Stopped | Exit::Gone
        ));
        world.inside(watcher, move |_, ctx| ctx.watch(stale.id()));
        world.until(|| world.journal.of("watcher").len() == 2);

        let gone = DeadLetterReason::Gone;
        assert_eq!(
            world.take_dead_letters(3),
            [("Note", gone), ("Note", gone), ("Echo", gone)]
        );
        assert_eq!(world.journal.of("heir"), ["started"; 300]);
        assert_eq!(world.journal.of("old"), ["started", "stopped", "dropped"]);
    });
}

#[test]
fn an_address_of_a_stopped_engine_reaches_nobody_in_the_next() {
    on_both(|world| {
        let stale = [0, 1].map(|core| world.puppet("old", core));
        world.finish();
        let drops = Drops::default();
        let token = drops.token();
        stale[0].send(Run::new(move |_, _| drop(token)));
        assert_eq!(drops.count(), 1);
        assert_eq!(
            stale[0].ask(Echo(1)).wait().unwrap_err().kind(),
            AskErrorKind::Gone
        );

        on_both(move |world| {
            let heirs = [0, 1].map(|core| world.puppet("heir", core));
            let watcher = world.puppet("watcher", 0);
            for stale in stale {
                assert!(!heirs.contains(&stale));
                stale.send(Note(1));
                stale.kill();
                world.inside(watcher, move |_, ctx| {
                    stale.send(Note(2));
                    ctx.watch(stale.id());
                });
                assert_eq!(world.error(stale.ask(Echo(1))).kind(), AskErrorKind::Gone);
                assert!(matches!(
                    world.get(stale.stopped()),
                    Exit::Stopped | Exit::Gone
                ));
            }
            world.until(|| world.journal.of("watcher").len() == 3);
            world.get(ask::all(heirs.map(|heir| heir.started())));
            assert_eq!(world.journal.of("heir"), ["started"; 2]);
        });
    });
}

#[test]
fn an_actor_lives_with_no_address_left_and_an_address_keeps_none_alive() {
    on_both(|world| {
        world.puppet("forgotten", 0);
        let remembered = world.puppet("remembered", 0);
        remembered.stop();
        world.get(remembered.stopped());
        world.until_only_actors(1);
        assert_eq!(world.journal.of("forgotten"), ["started"]);
    });
}

#[test]
fn a_recipient_sends_asks_and_compares_like_its_address() {
    on_both(|world| {
        let (puppet, other) = (world.puppet("a", 0), world.puppet("b", 1));
        let (notes, echoes): (Recipient<Note>, Recipient<Echo>) =
            (puppet.recipient(), puppet.recipient());
        notes.send(Note(1));
        assert_eq!(world.get(echoes.ask(Echo(2))), 2);
        assert_eq!(world.journal.of("a"), ["started", "got 1"]);
        assert_eq!(notes.id(), puppet.id());
        assert_eq!(
            HashSet::from([notes, puppet.recipient(), other.recipient()]).len(),
            2
        );
    });
}
