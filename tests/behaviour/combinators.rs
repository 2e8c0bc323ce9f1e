//! Asks made from other asks, from values, from futures and from blocking code.

use std::collections::HashSet;
use std::fmt::Debug;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;

use futures_channel::oneshot;
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, Backoff, BoxAsk};

use crate::support::*;

/// The outcome of the ask, which is the same from outside and from each core.
fn everywhere<T>(world: &World, make: impl Fn() -> BoxAsk<T>) -> Result<T, AskErrorKind>
where
    T: Debug + PartialEq + Send + 'static,
{
    let kind = |error: AskError| error.kind();
    let outside = world.run(make()).map_err(kind);
    for core in 0..2 {
        let asker = world.puppet("asker", core);
        assert_eq!(
            world.outcome(&world.start_in(asker, make())).map_err(kind),
            outside
        );
        asker.stop();
        world.get(asker.stopped());
    }
    outside
}

fn sum(total: u32, number: u32) -> ControlFlow<u32, u32> {
    ControlFlow::Continue(total + number)
}

#[test]
fn map_and_and_ask_chain_on_success_and_are_skipped_on_failure() {
    on_both(|world| {
        let (a, b) = (world.puppet("a", 0), world.puppet("b", 1));
        let chain = |first: BoxAsk<u32>| {
            first
                .map(|n| n * 10)
                .and_ask(move |n| b.ask(Echo(n + 1)))
                .boxed()
        };
        assert_eq!(everywhere(&world, || chain(a.ask(Echo(4)).boxed())), Ok(41));
        assert_eq!(everywhere(&world, || chain(ask::ready(5).boxed())), Ok(51));
        assert_eq!(
            everywhere(&world, || chain(a.ask(Refuse("no")).boxed())),
            Err(AskErrorKind::Refused)
        );
        assert_eq!(
            everywhere(&world, || chain(ask::fail("no").boxed())),
            Err(AskErrorKind::Refused)
        );
        world.until_only_actors(2);
    });
}

#[test]
fn a_settled_ask_succeeds_with_the_outcome() {
    on_both(|world| {
        let a = world.puppet("a", 0);
        let settle = |ask: BoxAsk<u32>| {
            ask.settled()
                .map(|result| result.map_err(|error| error.kind()))
                .boxed()
        };
        assert_eq!(
            everywhere(&world, || settle(a.ask(Echo(1)).boxed())),
            Ok(Ok(1))
        );
        let silent = || settle(a.ask(Hold).timeout(ms(2)).boxed());
        assert_eq!(everywhere(&world, silent), Ok(Err(AskErrorKind::TimedOut)));
    });
}

#[test]
fn a_timeout_covers_the_whole_chain_before_it() {
    on_sim(|world| {
        let chain = |limit| {
            ask::sleep(ms(30))
                .and_ask(|()| ask::sleep(ms(30)))
                .timeout(limit)
                .boxed()
        };
        assert_eq!(
            everywhere(&world, || chain(ms(50))),
            Err(AskErrorKind::TimedOut)
        );
        assert_eq!(everywhere(&world, || chain(ms(70))), Ok(()));
        world.until_only_actors(0);
    });
}

#[test]
fn all_keeps_the_input_order_whatever_order_the_replies_come_in() {
    on_both(|world| {
        let holders = [0, 1, 0, 1].map(|core| world.puppet("holder", core));
        let outcome = world.start_in(
            holders[0],
            ask::all(holders.iter().map(|holder| holder.ask(Hold))),
        );
        for index in [2, 0, 3, 1] {
            world.take_held(holders[index]).send(index as u32);
        }
        assert_eq!(world.outcome(&outcome).unwrap(), [0, 1, 2, 3]);
    });
}

#[test]
fn all_and_fold_fail_with_the_first_failure_and_wait_for_no_more() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        let asks = || [a.ask(Hold).boxed(), a.ask(Refuse("no")).boxed()];
        assert_eq!(
            everywhere(&world, || ask::all(asks()).boxed()),
            Err(AskErrorKind::Refused)
        );
        assert_eq!(
            everywhere(&world, || ask::fold(asks(), 0, sum).boxed()),
            Err(AskErrorKind::Refused)
        );
        world.until_only_actors(1);
    });
}

#[test]
fn fold_takes_every_reply_or_finishes_early() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        let whole = || ask::fold((1..=100).map(|n| a.ask(Echo(n))), 0, sum).boxed();
        assert_eq!(everywhere(&world, whole), Ok(5050));
        let asks = || {
            [
                a.ask(Hold).boxed(),
                a.ask(Echo(3)).boxed(),
                a.ask(Echo(4)).boxed(),
            ]
        };
        let early = || ask::fold(asks(), 10, |total, n| ControlFlow::Break(total + n)).boxed();
        assert_eq!(everywhere(&world, early), Ok(13));
        world.until_only_actors(1);
    });
}

#[test]
fn over_no_asks_there_is_one_answer_at_once() {
    on_both(|world| {
        let none = Vec::<BoxAsk<u32>>::new;
        assert_eq!(everywhere(&world, || ask::all(none()).boxed()), Ok(vec![]));
        assert_eq!(
            everywhere(&world, || ask::quorum(0, none()).boxed()),
            Ok(vec![])
        );
        assert_eq!(
            everywhere(&world, || ask::fold(none(), 7, sum).boxed()),
            Ok(7)
        );
        assert!(everywhere(&world, || ask::any(none()).boxed()).is_err());
        assert!(everywhere(&world, || ask::quorum(1, none()).boxed()).is_err());
        world.until_only_actors(0);
    });
}

#[test]
fn over_dead_targets_there_is_one_error_at_once() {
    on_both(|world| {
        let dead = [0, 1, 0].map(|core| world.puppet("dead", core));
        dead.iter().for_each(|puppet| puppet.stop());
        world.get(ask::all(dead.map(|puppet| puppet.stopped())));
        let asks = || dead.map(|puppet| puppet.ask(Echo(1)));
        assert_eq!(
            everywhere(&world, || ask::all(asks()).boxed()),
            Err(AskErrorKind::Gone)
        );
        assert_eq!(
            everywhere(&world, || ask::any(asks()).boxed()),
            Err(AskErrorKind::Gone)
        );
        assert_eq!(
            everywhere(&world, || ask::quorum(2, asks()).boxed()),
            Err(AskErrorKind::Gone)
        );
        world.until_only_actors(0);
    });
}

#[test]
fn a_quorum_larger_than_its_asks_fails_at_once() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        assert!(
            everywhere(&world, || ask::quorum(3, [a.ask(Hold), a.ask(Hold)])
                .boxed())
            .is_err()
        );
    });
}

#[test]
fn with_an_answer_a_failure_and_a_silence_in_any_order_the_outcome_is_the_same() {
    const ORDERS: [[usize; 3]; 6] = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ];
    on_both(|world| {
        let targets = [0, 1, 1].map(|core| world.puppet("target", core));
        for order in ORDERS {
            let asks = || {
                let all = |kind| match kind {
                    0 => targets[0].ask(Echo(7)).boxed(),
                    1 => targets[1].ask(Refuse("no")).boxed(),
                    _ => targets[2].ask(Hold).boxed(),
                };
                order.map(all)
            };
            assert_eq!(everywhere(&world, || ask::any(asks()).boxed()), Ok(7));
            assert_eq!(
                everywhere(&world, || ask::quorum(1, asks()).boxed()),
                Ok(vec![7])
            );
            assert_eq!(
                everywhere(&world, || ask::quorum(3, asks()).boxed()),
                Err(AskErrorKind::Refused)
            );
        }
        world.until_only_actors(3);
    });
}

#[test]
fn a_quorum_waits_while_it_is_within_reach() {
    on_both(|world| {
        let (a, holder) = (world.puppet("a", 0), world.puppet("holder", 1));
        let asks = [
            a.ask(Echo(1)).boxed(),
            a.ask(Refuse("no")).boxed(),
            holder.ask(Hold).boxed(),
        ];
        let outcome = world.start_in(a, ask::quorum(2, asks));
        let reply = world.take_held(holder);
        assert_eq!(outcome.len(), 0);
        reply.send(2);
        assert_eq!(world.outcome(&outcome).unwrap(), [1, 2]);
    });
}

#[test]
fn combinators_nest() {
    on_both(|world| {
        let (a, b) = (world.puppet("a", 0), world.puppet("b", 1));
        let row = move |n| ask::any([a.ask(Refuse("no")).boxed(), b.ask(Echo(n)).boxed()]);
        let nested = || {
            ask::all((1..=3).map(row))
                .and_ask(move |numbers| ask::fold(numbers.into_iter().map(row), 0, sum))
                .timeout(HOUR)
                .boxed()
        };
        assert_eq!(everywhere(&world, nested), Ok(6));
        world.until_only_actors(2);
    });
}

#[test]
fn all_takes_a_great_many_asks() {
    on_threads(|world| {
        let a = world.puppet("a", 1);
        let numbers = everywhere(&world, || {
            ask::all((0..30_000).map(|n| a.ask(Echo(n)))).boxed()
        });
        assert!(numbers.unwrap().into_iter().eq(0..30_000));
    });
}

#[test]
fn a_panic_in_a_closure_fails_that_ask_alone() {
    fn planted<T>() -> T {
        panic!("planted")
    }

    on_both(|world| {
        let a = world.puppet("a", 0);
        let echo = move || a.ask(Echo(1));
        let broken: [&dyn Fn() -> BoxAsk<u32>; 6] = [
            &|| echo().map(|_| planted()).boxed(),
            &|| echo().and_ask(|_| planted::<BoxAsk<u32>>()).boxed(),
            &|| ask::fold([echo()], 0, |_, _| planted()).boxed(),
            &|| ask::future(async { planted() }).boxed(),
            &|| ask::blocking(planted).boxed(),
            &|| {
                ask::retry(
                    Backoff::exponential(ms(1), ms(1)).attempts(2),
                    planted::<BoxAsk<u32>>,
                )
                .boxed()
            },
        ];
        for make in broken {
            assert_eq!(everywhere(&world, make), Err(AskErrorKind::Failed));
        }
        assert_contains(world.error(broken[0]()), "planted");
        assert_eq!(world.get(echo()), 1);
        world.until_only_actors(1);
        world.finish();
    });
}

#[test]
fn a_sleep_takes_its_time() {
    on_both(|world| {
        let clock = world.puppet("clock", 0);
        let before = world.inside(clock, |_, ctx| ctx.now());
        assert_eq!(everywhere(&world, || ask::sleep(ms(10)).boxed()), Ok(()));
        assert!(world.inside(clock, |_, ctx| ctx.now()) - before >= ms(30));
    });
}

#[test]
fn the_output_of_a_future_is_the_reply() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        let asking = || ask::future(async move { a.ask(Echo(2)).await.unwrap() + 1 }).boxed();
        assert_eq!(everywhere(&world, asking), Ok(3));

        let (sender, receiver) = oneshot::channel();
        let outcome = world.start_in(a, ask::future(receiver));
        assert_eq!(world.get(a.ask(Echo(1))), 1);
        sender.send(9).unwrap();
        assert_eq!(world.outcome(&outcome).unwrap(), Ok(9));
    });
}

#[test]
fn a_future_that_times_out_is_dropped() {
    on_both(|world| {
        let drops = Drops::default();
        let endless = || {
            let token = drops.token();
            let future = async move {
                let _token = token;
                std::future::pending::<()>().await;
            };
            ask::future(future).timeout(ms(2)).boxed()
        };
        assert_eq!(everywhere(&world, endless), Err(AskErrorKind::TimedOut));
        world.until(|| drops.count() == 3);
    });
}

#[test]
fn blocking_code_runs_off_the_core_on_a_bounded_pool() {
    on_threads(|world| {
        let asker = world.puppet("asker", 0);
        let gate = Arc::new(RwLock::new(()));
        let closed = gate.write().unwrap();
        let jobs = (0..2000).map(|_| {
            let gate = Arc::clone(&gate);
            ask::blocking(move || gate.read().map(|_| thread::current().id()).unwrap())
        });
        let outcome = world.start_in(asker, ask::all(jobs));
        let core = world.inside(asker, |_, _| thread::current().id());
        drop(closed);
        let helpers: HashSet<_> = world.outcome(&outcome).unwrap().into_iter().collect();
        assert!(!helpers.contains(&core));
        assert!(helpers.len() <= 512, "{} helper threads", helpers.len());
    });
}

/// An ask that fails its first `failures` attempts, and then gives the number of the attempt.
fn flaky(target: Addr<Puppet>, failures: u32, backoff: Backoff) -> (BoxAsk<u32>, Arc<AtomicU32>) {
    let attempts = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&attempts);
    let attempt = move || match counter.fetch_add(1, Ordering::SeqCst) + 1 {
        attempt if attempt <= failures => target.ask(Refuse("not yet")).boxed(),
        attempt => target.ask(Echo(attempt)).boxed(),
    };
    (ask::retry(backoff, attempt).boxed(), attempts)
}

#[test]
fn a_retry_goes_on_until_it_succeeds_or_runs_out_of_attempts() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        let backoff = || Backoff::exponential(ms(1), ms(2));
        assert_eq!(everywhere(&world, || flaky(a, 3, backoff()).0), Ok(4));
        let (bounded, attempts) = flaky(a, 100, backoff().attempts(3));
        let error = world.error(bounded);
        assert_eq!(
            (error.kind(), attempts.load(Ordering::SeqCst)),
            (AskErrorKind::Refused, 3)
        );
        assert_contains(error, "not yet");
        let endless = || flaky(a, u32::MAX, backoff()).0.timeout(ms(10)).boxed();
        assert_eq!(everywhere(&world, endless), Err(AskErrorKind::TimedOut));
        world.until_only_actors(1);
    });
}

#[test]
fn a_backoff_doubles_up_to_its_maximum() {
    on_sim(|world| {
        let a = world.puppet("a", 1);
        let before = world.inside(a, |_, ctx| ctx.now());
        assert_eq!(
            world.get(flaky(a, 100, Backoff::exponential(ms(10), ms(50))).0),
            101
        );
        assert_eq!(
            world.inside(a, |_, ctx| ctx.now()) - before,
            ms(10 + 20 + 40 + 97 * 50)
        );
    });
}

#[test]
fn many_asks_that_each_retry_often_all_get_their_own_answers() {
    on_both(|world| {
        let a = world.puppet("a", 1);
        let backoff = Backoff::exponential(ms(0), ms(0));
        let retries =
            || ask::all([30, 0, 45, 7].map(|failures| flaky(a, failures, backoff).0)).boxed();
        assert_eq!(everywhere(&world, retries), Ok(vec![31, 1, 46, 8]));
        world.until_only_actors(1);
    });
}
