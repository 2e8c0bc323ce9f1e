//! `async fn` handlers, run by the core itself.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::Poll;
use std::thread;

use futures_channel::oneshot;
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, BoxError, DeadLetterReason, Exit};

use crate::support::*;

type Work = Pin<Box<dyn Future<Output = Result<u32, BoxError>> + Send>>;

/// Its handler awaits the future.
#[event(reply = u32)]
struct Await(Work);

impl Await {
    fn new(work: impl Future<Output = Result<u32, BoxError>> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }
}

/// Its handler starts an ask whose callback writes to the journal, then awaits the receiver.
#[event]
struct AskThenAwait(Addr<Puppet>, oneshot::Receiver<()>);

#[actor]
struct Waiter(Log<String>);

#[actor]
impl Waiter {
    #[on]
    async fn work(&mut self, Await(work): Await) -> Result<u32, BoxError> {
        self.0.write("waiter began");
        let outcome = work.await;
        self.0.write("waiter ended");
        outcome
    }

    #[on]
    async fn ask_then_await(&mut self, event: AskThenAwait, ctx: &mut Ctx<Self>) {
        let AskThenAwait(puppet, release) = event;
        puppet
            .ask(Echo(1))
            .on_reply(ctx, |waiter, _, _| waiter.0.write("waiter called back"));
        puppet.ask(Echo(2)).await.unwrap();
        self.0.write("waiter began");
        release.await.unwrap();
        self.0.write("waiter ended");
    }

    #[on]
    fn note(&self, Note(number): Note) {
        self.0.write(format!("waiter got {number}"));
    }

    #[on_stop]
    fn stop(&mut self) {
        self.0.write("waiter stopped");
    }
}

fn waiter(world: &World) -> Addr<Waiter> {
    let journal = world.journal.clone();
    world.spawn_on(0, || Waiter(journal))
}

/// Keeps the waiter in a handler until the result is dropped.
fn occupy(world: &World, waiter: Addr<Waiter>) -> oneshot::Sender<()> {
    let (release, released) = oneshot::channel();
    waiter.send(Await::new(async { Ok(released.await.map_or(0, |()| 1)) }));
    world.until_written("waiter began");
    release
}

#[test]
fn a_handler_awaits_asks_on_its_core_and_across() {
    on_both(|world| {
        let (near, far) = (world.puppet("near", 0), world.puppet("far", 1));
        let sum = async move { Ok(near.ask(Echo(1)).await? + far.ask(Echo(2)).await?) };
        assert_eq!(world.get(waiter(&world).ask(Await::new(sum))), 3);
        world.until_only_actors(3);
    });
}

#[test]
fn the_actors_other_events_wait_and_the_core_does_not() {
    on_both(|world| {
        let waiter = waiter(&world);
        let release = occupy(&world, waiter);
        waiter.send(Note(1));
        waiter.send(Note(2));
        assert_eq!(world.get(world.puppet("neighbour", 0).ask(Echo(5))), 5);
        assert_eq!(world.journal.of("waiter"), ["began"]);
        drop(release);
        waiter.send(Note(3));
        let expected = ["began", "ended", "got 1", "got 2", "got 3", "stopped"];
        assert_eq!(world.finish().of("waiter"), expected);
    });
}

#[test]
fn a_reply_callback_waits_for_the_handler_that_owns_the_actor() {
    on_both(|world| {
        let (release, released) = oneshot::channel();
        waiter(&world).send(AskThenAwait(world.puppet("echo", 1), released));
        world.until_written("waiter began");
        release.send(()).unwrap();
        world.until_written("waiter called back");
        assert_eq!(
            world.journal.of("waiter"),
            ["began", "ended", "called back"]
        );
    });
}

#[test]
fn a_stop_waits_for_the_handler() {
    on_both(|world| {
        let waiter = waiter(&world);
        let release = occupy(&world, waiter);
        waiter.send(Note(1));
        waiter.stop();
        waiter.send(Note(2));
        world.get(world.puppet("neighbour", 0).started());
        drop(release);
        assert_eq!(world.get(waiter.stopped()), Exit::Stopped);
        assert_eq!(
            world.journal.of("waiter"),
            ["began", "ended", "got 1", "stopped"]
        );
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Gone)]
        );
    });
}

#[test]
fn a_kill_cancels_the_handler_and_what_waits_behind_it() {
    on_both(|world| {
        let (waiter, drops) = (waiter(&world), Drops::default());
        let token = drops.token();
        let endless = Await::new(async move {
            let _token = token;
            pending().await
        });
        let outcome = world.start_in(world.puppet("asker", 1), waiter.ask(endless));
        world.until_written("waiter began");
        waiter.send(Note(1));
        waiter.kill();
        assert_eq!(world.get(waiter.stopped()), Exit::Killed);
        assert_eq!(drops.count(), 1);
        assert_eq!(world.journal.of("waiter"), ["began", "stopped"]);
        assert_eq!(
            world.outcome(&outcome).unwrap_err().kind(),
            AskErrorKind::Gone
        );
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Gone)]
        );
    });
}

#[test]
fn a_kill_frees_the_ask_that_the_handler_awaited() {
    on_both(|world| {
        let (waiter, holder) = (waiter(&world), world.puppet("holder", 1));
        let held = ask::all([holder.ask(Hold)]).timeout(HOUR);
        waiter.send(Await::new(async { Ok(held.await?[0]) }));
        world.until_holding(holder, 1);
        waiter.kill();
        world.get(waiter.stopped());
        world.until_only_actors(1);
    });
}

#[test]
fn a_waker_works_from_any_thread_and_after_its_actor_is_gone() {
    on_threads(|world| {
        let waiter = waiter(&world);
        let (wakers, mut polls) = (Log::default(), 0);
        let kept = wakers.clone();
        let woken_often = poll_fn(move |context| {
            polls += 1;
            if polls == 100 {
                return Poll::Ready(Ok(polls));
            }
            let waker = context.waker().clone();
            kept.push(waker.clone());
            thread::spawn(|| waker.wake());
            Poll::Pending
        });
        assert_eq!(world.get(waiter.ask(Await::new(woken_often))), 100);
        waiter.stop();
        world.get(waiter.stopped());
        wakers.entries().into_iter().for_each(|waker| waker.wake());
        world.finish();
        wakers.take().into_iter().for_each(|waker| waker.wake());
    });
}

#[test]
fn a_handler_that_always_wakes_itself_starves_nobody() {
    on_both(|world| {
        let waiter = waiter(&world);
        waiter.send(Await::new(poll_fn(|context| {
            context.waker().wake_by_ref();
            Poll::Pending
        })));
        assert_eq!(world.get(world.puppet("neighbour", 0).ask(Echo(5))), 5);
        waiter.kill();
        assert_eq!(world.get(waiter.stopped()), Exit::Killed);
    });
}

#[test]
fn awaiting_ones_own_actor_would_deadlock() {
    on_both(|world| {
        let waiter = waiter(&world);
        let selfish = Await::new(async move {
            let error = waiter.ask(Await::new(async { Ok(1) })).await.unwrap_err();
            Ok(u32::from(error.kind() == AskErrorKind::WouldDeadlock))
        });
        assert_eq!(world.get(waiter.ask(selfish)), 1);
    });
}

#[test]
fn an_error_or_a_panic_after_an_await_fails_the_actor_with_its_event() {
    on_both(|world| {
        for panics in [false, true] {
            let waiter = waiter(&world);
            let error = world.error(waiter.ask(Await::new(async move {
                ask::sleep(ms(1)).await?;
                assert!(!panics, "too late");
                Err("too late".into())
            })));
            assert_eq!(error.kind(), AskErrorKind::Failed);
            let failure = error.failure().unwrap();
            assert_eq!(
                (failure.message(), failure.is_panic()),
                ("too late", panics)
            );
            assert_eq!(failure.event(), Some("Await"));
            assert_eq!(world.get(waiter.stopped()).failure(), Some(failure));
        }
    });
}

#[actor]
struct Loader {
    source: Addr<Puppet>,
    loaded: u32,
}

#[actor]
impl Loader {
    #[on_start]
    async fn load(&mut self) -> Result<(), BoxError> {
        self.loaded = self.source.ask(Hold).await?;
        Ok(())
    }

    #[on]
    fn echo(&self, Echo(number): Echo) -> u32 {
        self.loaded + number
    }

    #[on_stop]
    fn stop(&mut self) {
        self.source.send(Note(self.loaded));
    }
}

#[test]
fn events_and_started_wait_for_an_async_start() {
    on_both(|world| {
        let source = world.puppet("source", 1);
        let loader = world.spawn_on(0, move || Loader { source, loaded: 0 });
        let started = world.start_in(source, loader.started());
        let answer = world.start_in(source, loader.ask(Echo(2)));
        let reply = world.take_held(source);
        assert_eq!((started.len(), answer.len()), (0, 0));
        reply.send(40);
        world.outcome(&started).unwrap();
        assert_eq!(world.outcome(&answer).unwrap(), 42);
    });
}

#[test]
fn an_async_start_that_fails_or_is_killed_has_no_on_stop() {
    on_both(|world| {
        let source = world.puppet("source", 1);
        let loader = world.spawn_on(0, move || Loader { source, loaded: 0 });
        let started = world.start_in(source, loader.started());
        world.take_held(source).fail("no such file");
        assert_contains(world.outcome(&started).unwrap_err(), "no such file");

        let loader = world.spawn_on(0, move || Loader { source, loaded: 0 });
        world.until_holding(source, 1);
        loader.kill();
        assert_eq!(world.get(loader.stopped()), Exit::Killed);
        let journal = world.journal.clone();
        assert_eq!(world.shutdown().failures().len(), 1);
        assert_eq!(journal.of("source"), ["started", "stopped", "dropped"]);
    });
}

#[test]
fn an_ask_begun_in_a_handler_can_be_awaited_elsewhere() {
    on_threads(|world| {
        let (holder, futures) = (world.puppet("holder", 1), Log::default());
        let log = futures.clone();
        world.get(waiter(&world).ask(Await::new(async move {
            let mut future = Box::pin(holder.ask(Hold).into_future());
            let first = poll_fn(|context| Poll::Ready(future.as_mut().poll(context))).await;
            assert!(first.is_pending());
            log.push(future);
            Ok(0)
        })));
        let future = world.outcome(&futures);
        let elsewhere = thread::spawn(|| pollster::block_on(future));
        world.take_held(holder).send(5);
        assert_eq!(elsewhere.join().unwrap().unwrap(), 5);
        world.until_only_actors(2);
    });
}

#[test]
fn a_handler_can_wait_for_room_in_an_actor_with_a_capacity() {
    on_both(|world| {
        for core in 0..2 {
            let narrow = world
                .reserve_on(core)
                .capacity(2)
                .spawn(world.role("narrow").factory());
            world.get(waiter(&world).ask(Await::new(async move {
                for number in 0..50 {
                    narrow.send_async(Note(number)).await?;
                }
                Ok(0)
            })));
            world.until_written("narrow got 49");
            let got = (0..50).map(|number| format!("got {number}"));
            assert_eq!(world.journal.of("narrow")[1..], Vec::from_iter(got));
            world.journal.take();
        }
    });
}

#[test]
fn a_restart_along_with_a_sibling_cancels_the_handler_and_keeps_what_waits() {
    on_both(|world| {
        let policy = Restart::on_failure().scope(qb_runtime::RestartScope::OneForAll);
        let journal = world.journal.clone();
        let waiter = world.supervise_on(0, policy, move || Waiter(journal.clone()));
        let sibling = world.supervise_on(1, policy, world.role("sibling").factory());
        let _release = occupy(&world, waiter);
        waiter.send(Note(1));
        sibling.send(Fail("planted"));
        world.until_written("waiter got 1");
        assert_eq!(world.journal.of("waiter"), ["began", "stopped", "got 1"]);
    });
}
