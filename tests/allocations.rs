//! Once the queues and pools have grown to fit a load, it runs without the heap.

mod isolation;

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use isolation::{isolated, until};
use qb_runtime::Topic;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const IN_FLIGHT: u32 = 64;
const ROUND: u32 = 20_000;
/// A queue grows when the cores happen to interleave in a new way, which no warm-up rules out.
/// An allocation per operation, or per thousand, shows in every round.
const MOST_ROUNDS: usize = 10;

#[event]
struct Ping(Addr<Driver>);

#[event]
struct Pong;

#[event(reply = u32)]
struct Double(u32);

#[event(reply = u32)]
struct Report(Addr<Server>);

#[actor(aggregate)]
struct Parts {
    left: u32,
    right: u32,
}

#[actor]
struct Server;

#[actor]
impl Server {
    #[on]
    fn ping(&self, Ping(driver): Ping) {
        driver.send(Pong);
    }

    #[on]
    fn double(&self, Double(number): Double) -> u32 {
        2 * number
    }

    #[on]
    fn report(&self, Report(helper): Report) -> impl Ask<Reply = u32> {
        Parts::gather()
            .left(helper.ask(Double(1)))
            .right(helper.ask(Double(2)))
            .and_ask(move |parts| helper.ask(Double(parts.left + parts.right)))
            .timeout(Duration::from_secs(3600))
    }
}

/// Starts one operation, at whose end the driver's `completed` is called.
type Operation = fn(&Driver, &mut Ctx<Driver>);

/// Keeps operations in flight, and counts the allocations of the whole process in each round.
#[actor]
struct Driver {
    near: Addr<Server>,
    server: Addr<Server>,
    operation: Operation,
    completions: u32,
    allocations_before: usize,
    rounds: Arc<Rounds>,
}

#[derive(Default)]
struct Rounds {
    ended: AtomicUsize,
    allocations: [AtomicUsize; MOST_ROUNDS],
}

#[actor]
impl Driver {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        (0..IN_FLIGHT).for_each(|_| (self.operation)(self, ctx));
    }

    #[on]
    fn pong(&mut self, _: Pong, ctx: &mut Ctx<Self>) {
        self.completed(ctx);
    }

    fn completed(&mut self, ctx: &mut Ctx<Self>) {
        let round = (self.completions / ROUND) as usize;
        let Some(tally) = self.rounds.allocations.get(round) else {
            return;
        };
        self.completions += 1;
        if self.completions.is_multiple_of(ROUND) {
            let heap = HEAP.stats();
            let allocations = heap.allocations + heap.reallocations;
            tally.store(allocations - self.allocations_before, Ordering::SeqCst);
            self.allocations_before = allocations;
            self.rounds.ended.store(round + 1, Ordering::SeqCst);
        }
        (self.operation)(self, ctx);
    }
}

fn assert_no_allocation(operation: Operation) {
    for server_core in 0..2 {
        let engine = Engine::builder().cores(2).start().unwrap();
        let (near, server) = (
            engine.spawn_on(0, || Server),
            engine.spawn_on(server_core, || Server),
        );
        let rounds = Arc::<Rounds>::default();
        let driver = Driver {
            near,
            server,
            operation,
            completions: 0,
            allocations_before: 0,
            rounds: rounds.clone(),
        };
        let driver = engine.spawn_on(0, || driver);
        let tallies = || rounds.allocations[..rounds.ended.load(Ordering::SeqCst)].iter();
        let has_clean_round = || tallies().any(|tally| tally.load(Ordering::SeqCst) == 0);
        for round in 1..=MOST_ROUNDS {
            until(|| has_clean_round() || tallies().len() >= round);
        }
        assert!(
            has_clean_round(),
            "to core {server_core}, each round allocated: {:?}",
            rounds.allocations
        );
        assert_ne!(
            rounds.allocations[0].load(Ordering::SeqCst),
            0,
            "the counter is not counting"
        );
        driver.stop();
        engine.shutdown().into_result().unwrap();
    }
}

#[test]
fn an_event_allocates_nothing_on_a_core_or_across() {
    isolated(|| assert_no_allocation(|driver, ctx| driver.server.send(Ping(ctx.addr()))));
}

#[test]
fn an_ask_between_actors_allocates_nothing_on_a_core_or_across() {
    isolated(|| {
        assert_no_allocation(|driver, ctx| {
            driver
                .server
                .ask(Double(4))
                .on_reply(ctx, |driver, reply, ctx| {
                    assert_eq!(reply.unwrap(), 8);
                    driver.completed(ctx);
                });
        });
    });
}

#[test]
fn an_aggregated_request_allocates_nothing_on_a_core_or_across() {
    isolated(|| {
        assert_no_allocation(|driver, ctx| {
            driver
                .near
                .ask(Report(driver.server))
                .on_reply(ctx, |driver, reply, ctx| {
                    assert_eq!(reply.unwrap(), 12);
                    driver.completed(ctx);
                });
        });
    });
}

#[event]
#[derive(Clone)]
struct News;

#[event(reply = ())]
struct Churn;

/// Makes topics and pools that last for one handler.
#[actor]
struct Fickle;

#[actor]
impl Fickle {
    #[on]
    fn churn(&self, _: Churn, ctx: &mut Ctx<Self>) {
        for _ in 0..100 {
            let topic = Topic::new();
            ctx.subscribe(&topic);
            topic.publish(News);
            let pool = ctx.pool(2, Restart::never(), |_| Self);
            pool.members().iter().for_each(|member| member.send(Quit));
        }
    }

    #[on]
    fn quit(&self, _: Quit) -> Result<(), &'static str> {
        Err("planted")
    }

    #[on]
    fn news(&self, _: News) {}
}

#[event]
struct Quit;

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn topics_that_are_dropped_and_pools_that_have_ended_leave_nothing_behind() {
    isolated(|| {
        let sim = Sim::from_builder(0, Engine::builder().cores(1).on_failure(|_| ()));
        let fickle = sim.spawn(Fickle);
        let bytes_after_churn = |rounds| {
            for _ in 0..rounds {
                sim.run(fickle.ask(Churn)).unwrap();
                sim.run_until_idle();
            }
            let heap = HEAP.stats();
            heap.bytes_allocated as isize - heap.bytes_deallocated as isize
        };
        let warm = bytes_after_churn(200);
        let growth = bytes_after_churn(300) - warm;
        assert_eq!(sim.stats().handled(), 500 + 50_000 * 3);
        // A bounded table may still double once.
        assert!(growth < 150_000, "30,000 of each left {growth} bytes");
    });
}

#[event(reply = ())]
struct Burst(u32);

#[actor]
struct Burster(Arc<AtomicUsize>);

#[actor]
impl Burster {
    #[on]
    fn burst(&self, Burst(count): Burst, ctx: &mut Ctx<Self>) {
        (0..count).for_each(|_| ctx.addr().send(Pong));
    }

    #[on]
    fn pong(&self, _: Pong) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

#[test]
fn an_idle_core_gives_back_the_memory_of_a_burst_without_being_woken() {
    const EVENTS: u32 = 1_000_000;
    const MIB: usize = 1 << 20;
    isolated(|| {
        let in_use = || {
            let heap = HEAP.stats();
            heap.bytes_allocated.saturating_sub(heap.bytes_deallocated)
        };
        let engine = Engine::builder().cores(1).start().unwrap();
        let handled = Arc::new(AtomicUsize::new(0));
        let burster = engine.spawn(Burster(handled.clone()));
        let (before, allocated) = (in_use(), HEAP.stats().bytes_allocated);
        burster.ask(Burst(EVENTS)).wait().unwrap();
        until(|| handled.load(Ordering::SeqCst) == EVENTS as usize);
        assert!(HEAP.stats().bytes_allocated - allocated > 8 * MIB);
        until(|| in_use() < before + MIB);
        engine.shutdown().into_result().unwrap();
    });
}
