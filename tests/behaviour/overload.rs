//! Capacities, and overload pushed back to outside producers.

use std::fs;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread::{self, JoinHandle};

use futures_channel::oneshot;
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Exit, SendErrorKind, Terminated};

use crate::support::*;

/// Its handler watches and asks the puppet, then waits for the receiver.
#[event]
struct Occupy(Addr<Puppet>, oneshot::Receiver<()>);

#[actor(capacity = 3)]
struct Narrow(Log<String>);

#[actor]
impl Narrow {
    #[on]
    async fn occupy(&mut self, Occupy(puppet, release): Occupy, ctx: &mut Ctx<Self>) {
        ctx.watch(puppet.id());
        puppet
            .ask(Hold)
            .on_reply(ctx, |narrow, _, _| narrow.0.write("narrow was answered"));
        self.0.write("narrow is busy");
        let _ = release.await;
    }

    #[on]
    fn note(&self, Note(number): Note) {
        self.0.write(format!("narrow got {number}"));
    }

    #[on]
    fn echo(&self, Echo(number): Echo) -> u32 {
        number
    }

    #[on]
    fn terminated(&self, _: Terminated) {
        self.0.write("narrow was told");
    }
}

/// An actor that is at its capacity until the sender is dropped, and the puppet that it waits for.
fn full(world: &World) -> (Addr<Narrow>, oneshot::Sender<()>, Addr<Puppet>) {
    let (journal, puppet) = (world.journal.clone(), world.puppet("puppet", 1));
    let narrow = world.spawn_on(0, || Narrow(journal));
    let (release, released) = oneshot::channel();
    narrow.send(Occupy(puppet, released));
    world.until_written("narrow is busy");
    (1..=3).for_each(|number| narrow.send(Note(number)));
    world.get(world.puppet("neighbour", 0).started());
    (narrow, release, puppet)
}

/// Runs `send` on a thread of its own, and returns once that thread has blocked. Only Linux tells us so: elsewhere it
/// returns once the thread has started.
#[track_caller]
fn blocked_in<T: Send + 'static>(
    world: &World,
    send: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let (tell, told) = mpsc::channel();
    let producer = thread::spawn(move || {
        tell.send(fs::canonicalize("/proc/thread-self/status"))
            .unwrap();
        send()
    });
    let status = told.recv().unwrap();
    if cfg!(target_os = "linux") {
        let status = status.unwrap();
        world.until(|| {
            assert!(!producer.is_finished(), "the producer was not held back");
            fs::read_to_string(&status).is_ok_and(|status| status.contains("State:\tS"))
        });
    }
    producer
}

#[test]
fn past_the_capacity_events_are_dead_letters_and_asks_fail() {
    on_both(|world| {
        let (narrow, release, puppet) = full(&world);
        narrow.send(Note(4));
        world.inside(puppet, move |_, _| narrow.send(Note(5)));
        world.inside(world.puppet("near", 0), move |_, _| {
            narrow.id().send_dyn(Note(6))
        });
        assert_eq!(
            world.take_dead_letters(3),
            [("Note", DeadLetterReason::Overloaded); 3]
        );
        assert_eq!(
            world.error(narrow.ask(Echo(1))).kind(),
            AskErrorKind::Overloaded
        );
        drop(release);
        world.until_written("narrow got 3");
        for number in 0..20 {
            assert_eq!(world.get(narrow.ask(Echo(number))), number);
        }
        assert_eq!(
            world.journal.of("narrow"),
            ["is busy", "got 1", "got 2", "got 3"]
        );
    });
}

#[test]
fn replies_death_notices_and_stops_are_never_refused() {
    on_both(|world| {
        let (narrow, release, puppet) = full(&world);
        world.take_held(puppet).send(1);
        world.inside(puppet, |_, ctx| ctx.stop());
        world.get(puppet.stopped());
        let relay = world.puppet("relay", 1);
        world.inside(relay, move |_, _| narrow.stop());
        world
            .outcome(&world.start_in(relay, world.puppet("neighbour", 0).started()))
            .unwrap();
        drop(release);
        assert_eq!(world.get(narrow.stopped()), Exit::Stopped);
        world
            .journal
            .assert_order(&["narrow got 3", "narrow was answered", "narrow was told"]);
        assert_eq!(world.dead_letters.len(), 0);
    });
}

#[test]
fn the_capacity_of_a_slot_holds_for_a_burst_to_a_plain_handler() {
    on_both(|world| {
        let puppet = world
            .reserve_on::<Puppet>(0)
            .capacity(10)
            .spawn(world.role("a").factory());
        world.get(puppet.started());
        world.inside(world.puppet("sender", 0), move |_, _| {
            (0..100).for_each(|n| puppet.send(Note(n)))
        });
        assert_eq!(
            world.take_dead_letters(90),
            [("Note", DeadLetterReason::Overloaded); 90]
        );
        world.until_written("a got 9");
        assert_eq!(world.journal.of("a").len(), 11);
    });
}

#[test]
fn try_send_hands_the_event_back_at_the_capacity_and_when_the_engine_is_gone() {
    on_both(|world| {
        let (narrow, release, _) = full(&world);
        let refused = narrow.try_send(Note(4)).unwrap_err();
        assert_eq!(
            (refused.kind(), refused.into_inner()),
            (SendErrorKind::Overloaded, Note(4))
        );
        drop(release);
        world.until_written("narrow got 3");
        narrow.recipient().try_send(Note(5)).unwrap();
        world.until_written("narrow got 5");
        assert_eq!(world.dead_letters.len(), 0);
        world.finish();
        let refused = narrow.try_send(Note(6)).unwrap_err();
        assert_eq!(
            (refused.kind(), refused.into_inner()),
            (SendErrorKind::Gone, Note(6))
        );
    });
}

#[test]
fn blocking_and_async_producers_wait_for_room_and_lose_nothing() {
    on_threads(|world| {
        let (narrow, release, _) = full(&world);
        let blocking = blocked_in(&world, move || {
            (100..600).try_for_each(|n| narrow.send_blocking(Note(n)))
        });
        {
            let mut suspended = pin!(narrow.send_async(Note(4)));
            assert!(
                suspended
                    .as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            drop(release);
            pollster::block_on(suspended).unwrap();
        }
        blocking.join().unwrap().unwrap();
        let dead_letters = world.dead_letters.clone();
        let lines = world.finish().of("narrow");
        assert_eq!(
            lines.iter().filter(|line| line.starts_with("got")).count(),
            504
        );
        assert!(
            dead_letters
                .take()
                .iter()
                .all(|letter| letter.event() != "Note")
        );
    });
}

#[test]
fn a_blocked_producer_is_released_when_its_target_dies() {
    on_threads(|world| {
        let (narrow, _release, _) = full(&world);
        let producer = blocked_in(&world, move || narrow.send_blocking(Note(4)));
        narrow.kill();
        producer.join().unwrap().unwrap();
        assert_eq!(
            world.take_dead_letters(4),
            [("Note", DeadLetterReason::Gone); 4]
        );
    });
}

#[test]
fn a_core_never_blocks_in_send_blocking() {
    on_both(|world| {
        let (narrow, _release, puppet) = full(&world);
        let refused = world
            .inside(puppet, move |_, _| narrow.send_blocking(Note(4)))
            .unwrap_err();
        assert_eq!(refused.kind(), SendErrorKind::WouldDeadlock);
    });
}

/// Offers events until one is handed back, and says how many were taken.
fn fill(target: Recipient<Echo>) -> u32 {
    let refused = (0..5_000_000).find_map(|number| target.try_send(Echo(number)).err());
    let refused = refused.expect("there is no limit");
    assert_eq!(refused.kind(), SendErrorKind::Overloaded);
    refused.into_inner().0
}

#[test]
fn a_core_that_falls_behind_holds_back_its_own_producers_and_no_others() {
    on_threads(|world| {
        let (blocked, free) = (world.puppet("blocked", 0), world.puppet("free", 1));
        let release = world.block(blocked);
        assert!(fill(blocked.recipient()) > 0);
        free.try_send(Note(1)).unwrap();
        blocked.send(Note(1));
        let producer = blocked_in(&world, move || blocked.send_blocking(Note(2)));
        drop(release);
        producer.join().unwrap().unwrap();
        world
            .finish()
            .assert_order(&["blocked got 1", "blocked got 2"]);
    });
}

#[test]
fn the_backlog_of_a_busy_actor_holds_back_only_its_own_producers() {
    on_threads(|world| {
        let (slot, neighbour) = (world.reserve_on::<Puppet>(0), world.puppet("neighbour", 0));
        let waiting = slot.addr();
        world.until(|| {
            let taken = fill(waiting.recipient());
            world.get(neighbour.ask(Echo(0)));
            taken == 0
        });
        neighbour.send_blocking(Note(1)).unwrap();
        world.until_written("neighbour got 1");
        let producer = blocked_in(&world, move || waiting.send_blocking(Note(2)));
        slot.spawn(world.role("late").factory());
        producer.join().unwrap().unwrap();
        world.until_written("late got 2");
    });
}

#[test]
fn a_core_that_floods_a_slower_one_holds_back_its_producers() {
    on_threads(|world| {
        let (relay, blocked) = (world.puppet("relay", 0), world.puppet("blocked", 1));
        let release = world.block(blocked);
        world.until(|| {
            world.inside(relay, move |_, _| {
                (0..50_000).for_each(|n| blocked.send(Echo(n)))
            });
            relay.try_send(Echo(0)).is_err()
        });
        let producer = blocked_in(&world, move || relay.send_blocking(Note(1)));
        drop(release);
        producer.join().unwrap().unwrap();
        world.until_written("relay got 1");
    });
}

#[test]
fn a_shutdown_releases_blocked_producers() {
    Drivers::Threads.run(
        |builder| builder.shutdown_timeout(ms(500)),
        |world| {
            let (narrow, _release, _) = full(&world);
            let producer = blocked_in(&world, move || narrow.send_blocking(Note(4)));
            world.begin_shutdown();
            assert_eq!(
                producer.join().unwrap().unwrap_err().kind(),
                SendErrorKind::Gone
            );
        },
    );
}
