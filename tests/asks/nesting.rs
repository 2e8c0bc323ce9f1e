//! Asks that a loop or a recursion has nested very deeply take constant stack, and linear time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, BoxAsk, Breaker};

use crate::heap::assert_linear;
use crate::isolation::isolated;
use crate::relay::{Clock, TimeLeft};
use crate::support::{
    Drops, Echo, HOUR, Hold, Log, Puppet, Refuse, Role, assert_contains, ms, on_both,
};

const DEPTH: u32 = 20_000;
/// A recursion of `DEPTH` calls needs many times this.
const STACK_BYTES: usize = 256 << 10;

/// Runs `test` in a process of its own, on a small stack.
fn with_small_stack(test: fn(&Engine, Addr<Puppet>)) {
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        let puppet = engine.spawn_on(0, Role::new("a", &Log::default()).factory());
        let thread = thread::Builder::new().stack_size(STACK_BYTES);
        thread
            .spawn(move || test(&engine, puppet))
            .unwrap()
            .join()
            .unwrap();
    });
}

#[actor(aggregate)]
struct Whole {
    inner: u32,
}

/// Adds 1 to the answer, by way of one combinator.
type Wrap = fn(BoxAsk<u32>) -> BoxAsk<u32>;

const WRAPS: [(&str, Wrap); 11] = [
    ("and_ask", |ask| ask.and_ask(|n| ask::ready(n + 1)).boxed()),
    ("held by a closure", |ask| {
        ask::ready(()).and_ask(|()| ask).map(|n| n + 1).boxed()
    }),
    ("map", |ask| ask.map(|n| n + 1).boxed()),
    ("timeout", |ask| ask.timeout(HOUR).map(|n| n + 1).boxed()),
    ("deadline", |ask| ask.deadline(HOUR).map(|n| n + 1).boxed()),
    ("through", |ask| {
        ask.through(&Breaker::new(1, HOUR)).map(|n| n + 1).boxed()
    }),
    ("all", |ask| {
        ask::all([ask, ask::ready(1).boxed()])
            .map(|both| both[0] + both[1])
            .boxed()
    }),
    ("any", |ask| ask::any([ask]).map(|n| n + 1).boxed()),
    ("settled", |ask| {
        let add =
            |result: Result<u32, _>| result.map_or_else(ask::fail::<u32>, |n| ask::ready(n + 1));
        ask.settled().and_ask(add).boxed()
    }),
    ("retry", |ask| {
        let mut ask = Some(ask);
        ask::retry(Backoff::fixed(HOUR).attempts(1), move || {
            ask.take().unwrap()
        })
        .map(|n| n + 1)
        .boxed()
    }),
    ("gather", |ask| {
        Whole::gather()
            .inner(ask)
            .map(|whole| whole.inner + 1)
            .boxed()
    }),
];

fn nest(innermost: impl Ask<Reply = u32>, depth: u32, wrap: Wrap) -> BoxAsk<u32> {
    (0..depth).fold(innermost.boxed(), |ask, _| wrap(ask))
}

#[test]
fn a_nested_ask_is_answered() {
    with_small_stack(|_, puppet| {
        for (name, wrap) in WRAPS {
            assert_linear(name, DEPTH, |depth| {
                assert_eq!(
                    nest(puppet.ask(Echo(0)), depth, wrap).wait().unwrap(),
                    depth
                );
            });
        }
    });
}

#[test]
fn a_nested_ask_fails_with_a_short_message_that_has_the_cause() {
    with_small_stack(|_, puppet| {
        for (name, wrap) in WRAPS {
            assert_linear(name, DEPTH / 4, |depth| {
                let error = nest(puppet.ask(Refuse("sold out")), depth, wrap)
                    .wait()
                    .unwrap_err();
                assert!(error.to_string().len() < 2000, "{name}: {error}");
                assert_contains(error, "Refuse to Puppet (core 0) was refused: sold out");
            });
        }
    });
}

#[test]
fn a_nested_ask_is_dropped_whole_when_it_is_never_run_or_times_out() {
    with_small_stack(|_, puppet| {
        for (name, wrap) in WRAPS {
            let drops = Drops::default();
            let innermost = || {
                let token = drops.token();
                puppet.ask(Hold).map(move |n| (n, token).0)
            };
            drop(nest(innermost(), DEPTH / 4, wrap));
            assert_eq!(drops.count(), 1, "{name}");
            let error = nest(innermost(), DEPTH / 4, wrap)
                .timeout(ms(1))
                .wait()
                .unwrap_err();
            assert_eq!(
                (error.target(), drops.count()),
                (Some(puppet.id()), 2),
                "{name}"
            );
        }
    });
}

#[test]
fn a_nested_ask_whose_every_level_runs_out_of_time_names_the_innermost_request() {
    with_small_stack(|_, puppet| {
        let wraps: [Wrap; 2] = [
            |ask| ask.timeout(ms(1)).boxed(),
            |ask| ask.deadline(ms(1)).boxed(),
        ];
        for wrap in wraps {
            assert_linear("expiry", DEPTH, |depth| {
                let error = nest(puppet.ask(Hold), depth, wrap).wait().unwrap_err();
                assert_eq!(
                    (error.kind(), error.target()),
                    (AskErrorKind::TimedOut, Some(puppet.id()))
                );
            });
        }
    });
}

/// How far apart on its stack a thread has been.
struct Spread {
    lowest: AtomicUsize,
    highest: AtomicUsize,
}

impl Spread {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            lowest: usize::MAX.into(),
            highest: 0.into(),
        })
    }

    fn note(&self) {
        let local = 0u8;
        let here = (&raw const local).addr();
        self.lowest.fetch_min(here, Relaxed);
        self.highest.fetch_max(here, Relaxed);
    }

    fn bytes(&self) -> usize {
        self.highest.load(Relaxed) - self.lowest.load(Relaxed)
    }
}

fn pages(from: Option<Addr<Puppet>>, page: u32, last: u32, spread: Arc<Spread>) -> BoxAsk<u32> {
    let fetch = from.map_or_else(
        || ask::ready(page).boxed(),
        |from| from.ask(Echo(page)).boxed(),
    );
    let next = move |page| {
        spread.note();
        if page == last {
            ask::ready(page).boxed()
        } else {
            pages(from, page + 1, last, spread)
        }
    };
    fetch.and_ask(next).boxed()
}

/// An answer that had to pass through the asks of all earlier pages would arrive ever deeper in the stack.
#[test]
fn an_ask_that_returns_itself_gets_each_page_at_the_same_cost() {
    with_small_stack(|_, puppet| {
        for from in [Some(puppet), None] {
            let spreads = Log::default();
            assert_linear("pages", DEPTH, |last| {
                let spread = Spread::new();
                assert_eq!(pages(from, 0, last, spread.clone()).wait().unwrap(), last);
                spreads.push(spread.bytes());
            });
            let spreads = spreads.take();
            assert_eq!(spreads[0], spreads[1]);
        }
    });
}

#[test]
fn on_a_core_deep_steps_run_in_order() {
    on_both(|world| {
        let (asker, puppet, order) = (
            world.puppet("asker", 0),
            world.puppet("a", 0),
            Log::default(),
        );
        let mut ask = ask::ready(0).boxed();
        for _ in 0..3000 {
            let order = order.clone();
            let next = move |n| {
                order.push(n);
                puppet.ask(Echo(n + 1))
            };
            ask = ask.and_ask(next).boxed();
        }
        assert_eq!(world.outcome(&world.start_in(asker, ask)).unwrap(), 3000);
        assert_eq!(order.take(), Vec::from_iter(0..3000));
        world.until_only_actors(2);
    });
}

#[test]
fn depth_does_not_change_the_order_in_which_parts_start() {
    on_both(|world| {
        for depth in [0, 15, 16, 17, 100] {
            let order = Log::default();
            let part = |number: u32, depth| {
                let order = order.clone();
                let start = move |()| {
                    order.push(number);
                    ask::ready(0)
                };
                nest(ask::ready(()).and_ask(start), depth, WRAPS[0].1)
            };
            let all = ask::all([part(0, depth), part(1, 0), part(2, depth)]).map(|_| 0);
            world.get(nest(all, depth, WRAPS[0].1));
            assert_eq!(order.take(), [0, 1, 2], "all, at {depth}");
            let pair = Pair::gather().first(part(0, depth)).second(part(1, 0));
            world.get(nest(
                pair.map(|pair| pair.first + pair.second),
                depth,
                WRAPS[0].1,
            ));
            assert_eq!(order.take(), [0, 1], "an aggregator, at {depth}");
        }
    });
}

#[actor(aggregate)]
struct Pair {
    first: u32,
    second: u32,
}

#[test]
fn a_deadline_reaches_the_innermost_request_and_a_panic_there_fails_the_whole() {
    on_both(|world| {
        let has_deadline = world
            .spawn(Clock)
            .ask(TimeLeft)
            .map(|left| u32::from(left.is_some()));
        assert_eq!(
            world.get(nest(has_deadline, 100, WRAPS[0].1).deadline(HOUR)),
            101
        );
        let panics = ask::ready(()).map(|()| -> u32 { panic!("deep down") });
        let error = world.error(nest(panics, 100, WRAPS[0].1));
        assert_eq!(error.kind(), AskErrorKind::Failed);
        assert_contains(error, "deep down");
    });
}
