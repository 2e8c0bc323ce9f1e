//! What a shutdown waits for, and what it says of the rest.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, Builder, Unfinished};

use crate::support::{Drivers, HOUR, Log, Run, World, assert_contains, ms, on_sim};
use crate::worker::{Crash, Job, Worker, start};

fn no_timeout(builder: Builder) -> Builder {
    builder.shutdown_timeout(HOUR * 24)
}

type Plan = dyn FnOnce(Reply<u32>, &mut Ctx<Desk>) + Send;

/// Its handler is the closure.
#[event(reply = u32)]
struct Serve(Box<Plan>);

#[event(reply = u32)]
struct ServeAfterAwaiting(Box<Plan>);

#[actor]
#[derive(Default)]
struct Desk {
    kept: Option<Reply<u32>>,
}

#[actor]
impl Desk {
    #[on]
    fn serve(&mut self, Serve(plan): Serve, reply: Reply<u32>, ctx: &mut Ctx<Self>) {
        plan(reply, ctx);
    }

    #[on]
    async fn serve_later(
        &mut self,
        request: ServeAfterAwaiting,
        reply: Reply<u32>,
        ctx: &mut Ctx<Self>,
    ) {
        ask::sleep(ms(1)).await.unwrap();
        request.0(reply, ctx);
    }
}

fn serve(plan: impl FnOnce(Reply<u32>, &mut Ctx<Desk>) + Send + 'static) -> Serve {
    Serve(Box::new(plan))
}

fn keep(reply: Reply<u32>, ctx: &mut Ctx<Desk>) {
    ask::ready(()).on_reply(ctx, |desk, _, _| desk.kept = Some(reply));
}

/// A sleep, then a future, then blocking work, each begun by the callback of the one before.
fn in_three_steps(reply: Reply<u32>, ctx: &mut Ctx<Desk>) {
    ask::sleep(ms(20)).on_reply(ctx, |desk, _, ctx| {
        desk.kept = Some(reply);
        ask::future(ask::sleep(ms(20)).into_future()).on_reply(ctx, |_, _, ctx| {
            ask::blocking(|| 7).on_reply(ctx, |desk, written, _| {
                desk.kept.take().unwrap().send(written.unwrap())
            });
        });
    });
}

#[test]
fn a_shutdown_waits_for_the_work_begun_for_an_unanswered_request() {
    Drivers::Both.run(no_timeout, |world| {
        let desks = [0, 1].map(|core| world.spawn_on(core, Desk::default));
        let plain = start(desks[0].ask(serve(in_three_steps)));
        let awaiting = start(desks[1].ask(ServeAfterAwaiting(Box::new(in_three_steps))));
        assert!(world.shutdown().is_complete());
        assert_eq!((plain().unwrap(), awaiting().unwrap()), (7, 7));
    });
}

#[test]
fn a_write_that_is_still_blocked_when_the_shutdown_begins_is_answered() {
    Drivers::Threads.run(no_timeout, |world| {
        let ((began, has_begun), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let desk = world.spawn(Desk::default());
        let answer = start(desk.ask(serve(move |reply, ctx| {
            let write = move || (began.send(()), released.recv());
            ask::blocking(write).on_reply(ctx, |_, _, _| reply.send(1));
        })));
        has_begun.recv().unwrap();
        world.begin_shutdown();
        // Another engine's whole life is more than this one would need to stop, if it did not wait.
        Engine::builder().cores(2).start().unwrap().shutdown();
        assert_eq!(world.stats().actors(), 1);
        drop(release);
        assert!(world.shutdown().is_complete());
        assert_eq!(answer().unwrap(), 1);
    });
}

#[test]
fn work_after_a_call_to_another_actor_is_still_for_the_request() {
    Drivers::Both.run(no_timeout, |world| {
        let (desk, worker) = (
            world.spawn_on(0, Desk::default),
            world.spawn(Worker("w", Log::default())),
        );
        let answer = start(desk.ask(serve(move |reply, ctx| {
            worker
                .ask(Job(1, ms(5)))
                .on_reply(ctx, |_, _, ctx| in_three_steps(reply, ctx));
        })));
        world.shutdown();
        assert_eq!(answer().unwrap(), 7);
    });
}

#[test]
fn a_shutdown_does_not_wait_for_work_whose_request_is_answered_or_that_has_none() {
    Drivers::Both.run(no_timeout, |world| {
        let desk = world.spawn(Desk::default());
        let journal = world.journal.clone();
        let long_sleep = move |ctx: &mut Ctx<Desk>| {
            let journal = journal.clone();
            ask::sleep(HOUR).on_reply(ctx, move |_, _, _| journal.write("slept"));
        };
        let [before, after, elsewhere, unasked] = [(); 4].map(|()| long_sleep.clone());
        world.get(desk.ask(serve(move |reply, ctx| (before(ctx), reply.send(1)).0)));
        world.get(desk.ask(serve(move |reply, ctx| (reply.send(1), after(ctx)).0)));
        let (hand_over, take_over) = mpsc::channel();
        let on_a_thread = start(desk.ask(serve(move |reply, ctx| {
            (elsewhere(ctx), hand_over.send(reply)).0
        })));
        let kept = start(desk.ask(serve(keep)));
        desk.send(serve(move |_, ctx| unasked(ctx)));
        world.get(desk.ask(serve(|reply, _| reply.send(0))));
        take_over.recv().unwrap().send(2);

        assert_eq!(world.finish().count("slept"), 0);
        assert_eq!(on_a_thread().unwrap(), 2);
        assert_eq!(kept().unwrap_err().kind(), AskErrorKind::Gone);
    });
}

#[test]
fn a_hold_keeps_a_shutdown_draining_until_it_is_dropped() {
    Drivers::Sim.run(no_timeout, |world| {
        let worker = world.spawn(Worker("w", world.journal.clone()));
        let hold = world.hold();
        world.begin_shutdown();
        world.sim().advance(HOUR);
        assert_eq!(world.journal.count("w stopped"), 0);
        assert!(worker.try_send(Crash).is_err());
        drop(hold);
        world.sim().run_until_idle();
        assert_eq!(world.journal.count("w stopped"), 1);
        assert!(world.shutdown().is_complete());
    });
}

#[test]
fn a_reply_on_a_thread_of_the_users_reaches_its_asker_under_a_hold() {
    Drivers::Threads.run(no_timeout, |world| {
        let (desk, asker) = (world.spawn_on(0, Desk::default), world.puppet("asker", 1));
        let outcome = world.start_in(
            asker,
            desk.ask(serve(move |reply, ctx| {
                let hold = ctx.engine().hold();
                thread::spawn(move || {
                    while asker.try_send(crate::support::Note(0)).is_ok() {
                        thread::yield_now();
                    }
                    reply.send(3);
                    drop(hold);
                });
            })),
        );
        assert!(world.shutdown().is_complete());
        assert_eq!(outcome.take().pop().unwrap().unwrap(), 3);
    });
}

#[test]
fn a_hold_that_outlasts_the_timeout_makes_the_shutdown_incomplete() {
    on_sim(|world| {
        let _hold = world.hold();
        let report = world.shutdown();
        assert!(!report.is_complete() && report.has_error());
        assert_eq!(report.unfinished(), Unfinished::default());
        assert_contains(report.into_result().unwrap_err(), "the work of a `Hold`");
    });
}

#[test]
fn the_report_counts_what_the_timeout_cut_off() {
    on_sim(|world| {
        let worker = world.spawn(Worker("w", world.journal.clone()));
        world.puppet("idle", 0);
        (0..97).for_each(|number| worker.send(Job(number, ms(350))));
        let asks = [(); 3].map(|()| start(worker.ask(Job(0, ms(350)))));
        let (journal, dead_letters) = (world.journal.clone(), world.dead_letters.clone());
        let report = world.shutdown();

        // Five seconds and one of grace fit 17 jobs, and the 18th is cancelled.
        assert_eq!(journal.of("w").len(), 17 + 1);
        let unfinished = report.unfinished();
        assert_eq!(
            (unfinished.events(), unfinished.asks(), unfinished.actors()),
            (82, 3, 1)
        );
        assert_eq!(dead_letters.len(), 82);
        assert!(!report.is_complete() && report.has_error());
        assert_contains(&report, "cut off 82 events, 3 asks and 1 actor");
        let error = report.into_result().unwrap_err();
        assert_contains(&error, "cut off 82 events, 3 asks and 1 actor");
        assert_contains(&error, "Builder::shutdown_timeout");
        assert!(
            asks.into_iter()
                .all(|ask| ask().unwrap_err().kind() == AskErrorKind::Gone)
        );
    });
}

#[test]
fn a_request_in_progress_at_the_timeout_is_counted() {
    Drivers::Both.run(
        |builder| builder.shutdown_timeout(ms(50)),
        |world| {
            let in_handler = start(world.spawn(Worker("w", Log::default())).ask(Job(0, HOUR)));
            let in_callback = start(world.spawn(Desk::default()).ask(serve(|reply, ctx| {
                ask::sleep(HOUR).on_reply(ctx, |_, _, _| reply.send(0));
            })));
            world.until(|| world.stats().handled() == 2);
            let report = world.shutdown();
            assert_eq!(
                (report.unfinished().events(), report.unfinished().asks()),
                (0, 2)
            );
            assert!(in_handler().is_err() && in_callback().is_err());
        },
    );
}

#[test]
fn an_actor_in_its_backoff_restarts_at_once_for_the_events_that_wait() {
    Drivers::Both.run(no_timeout, |world| {
        let policy = Restart::on_failure().backoff(Backoff::fixed(Duration::MAX));
        let journal = world.journal.clone();
        let worker = world.supervise(policy, move || Worker("w", journal.clone()));
        worker.send(Crash);
        worker.send(Job(1, ms(1)));
        worker.send(Crash);
        worker.send(Job(2, ms(1)));
        assert_eq!(
            world.finish().of("w"),
            ["failed", "did 1", "failed", "did 2", "stopped"]
        );
    });
}

#[actor]
struct Sleeper;

#[actor]
impl Sleeper {
    #[call]
    async fn nap(&mut self, length: Duration) {
        ask::sleep(length).await.unwrap();
    }
}

#[test]
fn a_late_shutdown_is_an_error_only_if_it_cut_work_off() {
    for (length, is_cut_off) in [(ms(5500), false), (HOUR, true)] {
        on_sim(move |world| {
            world.spawn(Sleeper).nap(length);
            let report = world.shutdown();
            assert!(!report.is_complete());
            assert_eq!(report.unfinished().actors(), u64::from(is_cut_off));
            assert_eq!(report.has_error(), is_cut_off);
            assert_eq!(report.into_result().is_err(), is_cut_off);
        });
    }
}

/// Has a plain event begin blocking work, which goes on until the result is dropped.
fn begin_write(world: &World) -> mpsc::Sender<()> {
    let ((began, has_begun), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    world.puppet("a", 0).send(Run::new(move |_, ctx| {
        let write = move || (began.send(()), released.recv());
        ask::blocking(write).on_reply(ctx, |puppet, _, _| puppet.write("wrote"));
    }));
    has_begun.recv().unwrap();
    release
}

#[test]
fn a_shutdown_waits_for_blocking_work_that_no_request_waits_for() {
    Drivers::Threads.run(no_timeout, |world| {
        let release = begin_write(&world);
        world.begin_shutdown();
        // Another engine's whole life is more than this one would need to stop, if it did not wait.
        Engine::builder().cores(2).start().unwrap().shutdown();
        drop(release);
        world.finish().assert_order(&["a wrote", "a stopped"]);
    });
}

#[test]
fn blocking_work_that_outlasts_the_timeout_is_an_error() {
    Drivers::Threads.run(
        |builder| builder.shutdown_timeout(ms(50)),
        |world| {
            let _release = begin_write(&world);
            assert_contains(world.shutdown().into_result().unwrap_err(), "blocking work");
        },
    );
}

/// A hundred of these take longer to drop than a core may stand still.
#[event]
struct SlowToDrop(Log<()>);

impl Drop for SlowToDrop {
    fn drop(&mut self) {
        thread::sleep(ms(15));
        self.0.push(());
    }
}

#[actor]
struct Hoarder;

#[actor]
impl Hoarder {
    #[on]
    fn fire(&self, _: SlowToDrop) {}

    #[call]
    async fn hoard(&mut self, are_timers: bool, dropped: Log<()>, #[ctx] ctx: &mut Ctx<Self>) {
        for slow in (0..100).map(|_| SlowToDrop(dropped.clone())) {
            if are_timers {
                ctx.after(HOUR, slow);
            } else {
                ask::sleep(HOUR).on_reply(ctx, |_, _, _| drop(slow));
            }
        }
        std::future::pending().await
    }
}

#[test]
fn a_core_that_is_slowly_ending_an_actors_timers_or_asks_is_not_stuck() {
    for are_timers in [true, false] {
        Drivers::Threads.run(
            |builder| builder.shutdown_timeout(ms(1)),
            move |world| {
                let dropped = Log::default();
                world.spawn(Hoarder).hoard(are_timers, dropped.clone());
                world.until(|| world.stats().timers() == 100);
                let report = world.shutdown();
                assert!(report.failures().is_empty(), "{report}");
                assert_eq!(dropped.len(), 100);
            },
        );
    }
}
