//! A pool's own queue.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, DeadLetterReason, GiveUp, Pool, SendErrorKind};

use crate::support::*;
use crate::worker::{Crash, Job, Worker, start};

const LIMIT: u32 = 1024;

/// Its members all write as `m`.
fn pool(world: &World, size: usize, policy: Restart) -> Pool<Puppet> {
    let role = world.role("m");
    world.pool(size, policy.give_up(GiveUp::Stop), move |_| role.build())
}

fn notes(journal: &Log<String>) -> Vec<u32> {
    let number = |line: &String| line.strip_prefix("got ")?.parse().ok();
    journal.of("m").iter().filter_map(number).collect()
}

fn assert_each_once(journal: &Log<String>, count: u32) {
    let mut notes = notes(journal);
    notes.sort_unstable();
    assert_eq!(notes, Vec::from_iter(0..count));
}

#[test]
fn a_free_member_takes_the_jobs_in_order_while_another_is_blocked() {
    on_threads(|world| {
        let pool = pool(&world, 2, Restart::never());
        let _blocked = world.block(pool.members()[0]);
        (0..100).for_each(|n| pool.send(Note(n)));
        world.until_written("m got 99");
        assert_eq!(notes(&world.journal), Vec::from_iter(0..100));
    });
}

#[test]
fn a_member_that_fails_or_ends_loses_only_the_job_in_its_hands() {
    let restarts = Restart::on_failure();
    let backs_off = restarts.backoff(Backoff::fixed(HOUR));
    for policy in [Restart::never(), restarts, backs_off] {
        on_both(move |world| {
            let pool = pool(&world, 4, policy);
            for n in 0..200 {
                match n {
                    20 => pool.send(Panic("planned")),
                    40 => pool.send(Run::new(|_, ctx| ctx.addr().stop())),
                    60 => pool.send(Run::new(|_, ctx| ctx.addr().kill())),
                    _ => {}
                }
                pool.send(Note(n));
            }
            let (journal, letters) = (world.journal.clone(), world.dead_letters.clone());
            assert!(world.shutdown().is_complete());
            assert_each_once(&journal, 200);
            assert_eq!(letters.len(), 0);
        });
    }
}

#[test]
fn with_no_member_left_jobs_are_dead_letters() {
    on_both(|world| {
        let pool = pool(&world, 2, Restart::never());
        (0..2).for_each(|_| pool.send(Panic("planned")));
        for _ in 0..2 {
            pool.send(Note(1));
            let letters = world.take_dead_letters(1);
            assert_eq!(letters, [("Note", DeadLetterReason::Failed)]);
        }
    });
}

#[test]
fn a_shutdown_refuses_jobs_from_outside_but_not_from_actors() {
    on_both(|world| {
        let (pool, hold) = (pool(&world, 2, Restart::never()), world.hold());
        let (inside, handle) = (pool.clone(), (*world).clone());
        pool.send(Run::new(move |_, _| {
            handle.begin_shutdown();
            inside.send(Note(0));
        }));
        world.until_written("m got 0");
        pool.send(Note(1));
        let refused = pool.try_send(Note(2)).unwrap_err();
        assert_eq!(refused.kind(), SendErrorKind::Gone);
        let letters = world.take_dead_letters(1);
        assert_eq!(letters, [("Note", DeadLetterReason::Gone)]);
        drop(hold);
        assert_each_once(&world.finish(), 1);
    });
}

fn workers(world: &World, size: usize, policy: Restart) -> Pool<Worker> {
    let journal = world.journal.clone();
    world.pool(size, policy, move |_| Worker("w", journal.clone()))
}

#[test]
fn async_members_take_one_job_at_a_time() {
    on_sim(|world| {
        let pool = workers(&world, 4, Restart::never());
        // This member is idle as far as the queue knows.
        pool.members()[0].send(Job(99, HOUR));
        world.sim().run_until_idle();
        let lengths = [100].into_iter().chain([10; 20]);
        let jobs = (0..).zip(lengths).map(|(n, length)| Job(n, ms(length)));
        let answers = world.get(ask::all(jobs.map(|job| pool.ask(job))));
        assert_eq!(answers, Vec::from_iter(0..21));
        assert_eq!(world.sim().elapsed(), ms(100));
    });
}

#[test]
fn an_ask_outlives_its_pool_and_hears_of_its_own_failure_only() {
    on_both(|world| {
        let pool = pool(&world, 2, Restart::on_failure());
        let asks = (pool.ask(Panic("planned")), pool.ask(Echo(7)));
        drop(pool);
        assert_eq!(world.error(asks.0).kind(), AskErrorKind::Failed);
        assert_eq!(world.get(asks.1), 7);
    });
}

#[test]
fn jobs_wait_for_members_that_are_all_in_their_backoff() {
    on_sim(|world| {
        let policy = Restart::on_failure().backoff(Backoff::fixed(HOUR));
        let pool = workers(&world, 2, policy);
        let crash_all = || {
            (0..2).for_each(|_| pool.send(Crash));
            world.sim().run_until_idle();
            assert_eq!(pool.available(), 0);
        };
        crash_all();
        assert_eq!(world.get(pool.ask(Job(1, ms(0)))), 1);
        assert_eq!(world.sim().elapsed(), HOUR);
        crash_all();
        let answer = start(pool.ask(Job(2, ms(0))));
        assert!(world.shutdown().is_complete());
        assert_eq!(answer().unwrap(), 2);
    });
}

#[test]
fn a_job_whose_deadline_passes_in_the_queue_is_not_handled() {
    on_sim(|world| {
        let pool = workers(&world, 1, Restart::never());
        pool.send(Job(0, ms(50)));
        let error = world.error(pool.ask(Job(1, ms(0))).deadline(ms(10)));
        assert_eq!(error.kind(), AskErrorKind::TimedOut);
        assert_eq!(world.get(pool.ask(Job(2, ms(0))).deadline(HOUR)), 2);
        let letters = world.take_dead_letters(1);
        assert_eq!(letters, [("Job", DeadLetterReason::Expired)]);
        assert_eq!(world.journal.of("w"), ["did 0", "did 2"]);
    });
}

#[test]
fn a_failed_core_leaves_the_queue_to_the_other() {
    on_sim(|world| {
        let pool = pool(&world, 4, Restart::on_failure());
        (0..100).for_each(|n| pool.send(Note(n)));
        world.sim().fail_core(0);
        (100..200).for_each(|n| pool.send(Note(n)));
        world.sim().run_until_idle();
        assert_eq!(pool.available(), 2);
        assert_each_once(&world.journal, 200);
    });
}

#[test]
fn the_request_of_a_dropped_ask_is_handled_with_a_closed_reply() {
    on_sim(|world| {
        let pool = pool(&world, 1, Restart::never());
        drop(start(pool.ask(Hold)));
        assert!(world.take_held(pool.members()[0]).is_closed());
    });
}

/// Is answered with the error that ends its sending.
#[event(reply = SendErrorKind)]
struct Fill(Pool<Diver>);

#[event(reply = Result<u32, AskErrorKind>)]
struct Descend(Pool<Diver>, u32);

#[actor]
struct Diver;

#[actor]
impl Diver {
    #[on]
    async fn fill(&mut self, Fill(pool): Fill) -> SendErrorKind {
        loop {
            if let Err(error) = pool.send_async(Descend(pool.clone(), 0)).await {
                return error.kind();
            }
        }
    }

    #[on]
    async fn descend(&mut self, Descend(pool, depth): Descend) -> Result<u32, AskErrorKind> {
        let Some(depth) = depth.checked_sub(1) else {
            return Ok(0);
        };
        let below = pool.ask(Descend(pool.clone(), depth)).await;
        Ok(below.map_err(|error| error.kind())?? + 1)
    }
}

#[test]
fn a_member_may_await_its_pool_unless_it_is_the_only_one() {
    for (size, expected) in [(1, Err(AskErrorKind::WouldDeadlock)), (2, Ok(1))] {
        on_both(move |world| {
            let pool = world.pool(size, Restart::never(), |_| Diver);
            let first = pool.members()[0];
            assert_eq!(world.get(first.ask(Descend(pool, 1))), expected);
        });
    }
}

#[test]
fn a_member_does_not_wait_for_room_in_its_own_pool() {
    on_both(|world| {
        let pool = world.pool(1, Restart::never(), |_| Diver);
        let refusal = world.get(pool.ask(Fill(pool.clone())));
        assert_eq!(refusal, SendErrorKind::WouldDeadlock);
    });
}

#[test]
fn what_a_shutdown_cuts_off_is_counted() {
    on_sim(|world| {
        let pool = workers(&world, 2, Restart::never());
        let answers = Vec::from_iter((0..10).map(|n| start(pool.ask(Job(n, HOUR)))));
        let unfinished = world.shutdown().unfinished();
        assert_eq!((unfinished.events(), unfinished.asks()), (8, 10));
        for answer in answers {
            assert_eq!(answer().unwrap_err().kind(), AskErrorKind::Gone);
        }
    });
}

#[test]
fn a_producer_that_waits_hears_of_a_shutdown_at_once() {
    on_sim(|world| {
        let pool = workers(&world, 1, Restart::never());
        (0..2 * LIMIT).for_each(|n| pool.send(Job(n, HOUR)));
        world.sim().run_until_idle();
        let (announce, woken) = mpsc::channel();
        let waker = Waker::from(Arc::new(Announce(0, announce)));
        let mut send = pin!(pool.send_async(Crash));
        let mut poll = || send.as_mut().poll(&mut Context::from_waker(&waker));
        assert!(poll().is_pending());
        world.begin_shutdown();
        assert_eq!(woken.try_recv(), Ok(0));
        let refused = poll().map_err(|error| error.kind());
        assert_eq!(refused, Poll::Ready(Err(SendErrorKind::Gone)));
    });
}

#[test]
fn a_job_knows_its_sender() {
    on_both(|world| {
        let (pool, boss) = (pool(&world, 2, Restart::never()), world.puppet("boss", 0));
        let seen = Log::default();
        let log = seen.clone();
        let job = Run::new(move |_, ctx| log.push(ctx.sender()));
        world.inside(boss, move |_, _| pool.send(job));
        assert_eq!(world.outcome(&seen), Some(boss.id()));
    });
}

struct Announce(u32, mpsc::Sender<u32>);

impl Wake for Announce {
    fn wake(self: Arc<Self>) {
        self.1.send(self.0).unwrap();
    }
}

#[test]
fn producers_wait_in_order_and_may_give_up() {
    on_sim(|world| {
        let pool = pool(&world, 1, Restart::never());
        (0..LIMIT).for_each(|n| pool.try_send(Note(n)).unwrap());
        let full = pool.try_send(Note(0)).unwrap_err();
        assert_eq!(full.kind(), SendErrorKind::Overloaded);
        let blocked = pool.send_blocking(Note(0)).unwrap_err();
        assert_eq!(blocked.kind(), SendErrorKind::WouldDeadlock);

        let (announce, woken) = mpsc::channel();
        let mut waiting = Vec::from_iter((0..3).map(|n| {
            let waker = Waker::from(Arc::new(Announce(n, announce.clone())));
            let mut send = Box::pin(pool.send_async(Note(LIMIT + n / 2)));
            let polled = send.as_mut().poll(&mut Context::from_waker(&waker));
            assert!(polled.is_pending());
            send
        }));
        drop(waiting.remove(1));
        world.until(|| notes(&world.journal).len() == LIMIT as usize);
        assert_eq!(Vec::from_iter(woken.try_iter()), [0, 2]);
        for send in waiting {
            let polled = pin!(send).poll(&mut Context::from_waker(Waker::noop()));
            assert_eq!(polled, Poll::Ready(Ok(())));
        }
        world.until(|| notes(&world.journal).len() == LIMIT as usize + 2);
        // No place has leaked.
        (2..LIMIT + 2).for_each(|n| pool.try_send(Note(LIMIT + n)).unwrap());
        assert_each_once(&world.finish(), 2 * LIMIT + 2);
    });
}

#[test]
fn blocked_threads_get_every_job_in() {
    on_threads(|world| {
        let pool = &pool(&world, 2, Restart::never());
        std::thread::scope(|scope| {
            for first in 0..4 {
                let numbers = (first..20_000).step_by(4);
                scope.spawn(move || numbers.for_each(|n| pool.send_blocking(Note(n)).unwrap()));
            }
        });
        assert_each_once(&world.finish(), 20_000);
    });
}
