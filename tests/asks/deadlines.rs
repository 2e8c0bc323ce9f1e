//! Deadlines: how they travel, what they end, and whom their error names.

use std::thread;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, AskErrorKind, Backoff, DeadLetterReason, Pool, Unhandled};

use crate::heap::cost;
use crate::isolation::isolated;
use crate::relay::{Clock, TimeLeft, relay};
use crate::support::{
    Drivers, Echo, HOUR, Hold, Log, Refuse, assert_contains, ms, on_both, on_sim, on_threads,
};

#[test]
fn a_handler_sees_the_time_left_of_a_deadline_and_none_of_a_timeout() {
    on_both(|world| {
        let clock = world.spawn(Clock);
        for ask in [
            clock.ask(TimeLeft).boxed(),
            clock.recipient().ask(TimeLeft).boxed(),
        ] {
            let left = world.get(ask.deadline(HOUR)).unwrap();
            assert!(left <= HOUR && left > HOUR / 2, "{left:?}");
        }
        assert_eq!(world.get(clock.ask(TimeLeft)), None);
        assert_eq!(world.get(clock.ask(TimeLeft).timeout(HOUR)), None);
        let endless = world.get(clock.ask(TimeLeft).deadline(Duration::MAX));
        assert!(endless.is_none_or(|left| left > 24 * HOUR), "{endless:?}");
        world.until_only_actors(1);
    });
}

#[test]
fn of_two_deadlines_the_earlier_holds_and_time_passes_between_steps() {
    on_sim(|world| {
        let clock = world.spawn(Clock);
        for (inner, outer) in [(ms(50), HOUR), (HOUR, ms(50))] {
            let later = ask::sleep(ms(20)).and_ask(move |()| clock.ask(TimeLeft));
            assert_eq!(
                world.get(later.deadline(inner).deadline(outer)),
                Some(ms(30))
            );
        }
    });
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Returned,
    ReplyTo,
    ReplyToAfterAnAwait,
    Exempt,
    Awaited,
    Callback,
}

#[actor]
struct Forwarder {
    next: Recipient<TimeLeft>,
    way: Way,
}

#[actor(state = self.way)]
impl Forwarder {
    #[on(Way::Returned)]
    fn returned(&self, request: TimeLeft) -> impl Ask<Reply = Option<Duration>> {
        self.next.ask(request)
    }

    #[on(Way::ReplyTo)]
    fn reply_to(&self, request: TimeLeft, reply: Reply<Option<Duration>>) {
        self.next.ask(request).reply_to(reply);
    }

    #[on(Way::ReplyToAfterAnAwait)]
    async fn later(&mut self, request: TimeLeft, reply: Reply<Option<Duration>>) {
        ask::sleep(ms(1)).await.unwrap();
        self.next.ask(request).reply_to(reply);
    }

    #[on(Way::Exempt)]
    fn exempt(&self, request: TimeLeft) -> impl Ask<Reply = Option<Duration>> {
        self.next.ask(request).without_deadline()
    }

    #[on(Way::Awaited)]
    async fn awaited(&mut self, request: TimeLeft) -> Result<Option<Duration>, AskError> {
        self.next.ask(request).await
    }

    #[on(Way::Callback)]
    fn callback(&self, request: TimeLeft, reply: Reply<Option<Duration>>, ctx: &mut Ctx<Self>) {
        self.next.ask(request).on_reply(ctx, |_, left, ctx| {
            reply.send(left.unwrap().or(ctx.time_left()));
        });
    }
}

#[test]
fn only_an_ask_that_answers_the_request_inherits_its_deadline() {
    on_both(|world| {
        let next = world.spawn_on(0, || Clock).recipient();
        for (way, inherits) in [
            (Way::Returned, true),
            (Way::ReplyTo, true),
            (Way::ReplyToAfterAnAwait, true),
            (Way::Exempt, false),
            (Way::Awaited, false),
            (Way::Callback, false),
        ] {
            let forwarder = world.spawn_on(1, move || Forwarder { next, way });
            let left = world.get(forwarder.ask(TimeLeft).deadline(HOUR));
            assert_eq!(left.is_some(), inherits, "{way:?}");
            assert_eq!(world.get(forwarder.ask(TimeLeft)), None, "{way:?}");
        }
        world.until_only_actors(7);
    });
}

#[test]
fn a_reply_that_was_moved_to_a_thread_still_passes_its_deadline_on() {
    on_threads(|world| {
        let (holder, clock) = (world.puppet("holder", 0), world.spawn(Clock));
        let outcome = world.start_in(holder, holder.ask(Hold).deadline(HOUR));
        let reply = world.take_held(holder);
        let has_deadline = clock.ask(TimeLeft).map(|left| u32::from(left.is_some()));
        thread::spawn(|| has_deadline.reply_to(reply));
        assert_eq!(world.outcome(&outcome).unwrap(), 1);
    });
}

#[test]
fn a_deadline_reaches_a_member_of_a_pool() {
    on_both(|world| {
        let pool: Pool<Clock> = world.pool(2, Restart::on_failure(), |_| Clock);
        assert!(
            world
                .get(pool.next().ask(TimeLeft).deadline(HOUR))
                .is_some()
        );
    });
}

/// Takes 30 ms for each `Echo`, and logs its number and the time left at its end.
#[actor]
struct Slow(Log<(u32, Option<Duration>)>);

#[actor]
impl Slow {
    #[on]
    async fn echo(&mut self, Echo(number): Echo, ctx: &mut Ctx<Self>) -> u32 {
        ask::sleep(ms(30)).await.unwrap();
        self.0.push((number, ctx.time_left()));
        number
    }
}

#[test]
fn a_request_that_expires_in_a_queue_is_a_dead_letter_and_a_running_handler_goes_on() {
    on_sim(|world| {
        let log = Log::default();
        let slow = Slow(log.clone());
        let slow = world.reserve().capacity(4).spawn(|| slow);
        // In the second round, the places of the expired requests must be free again.
        for _ in 0..2 {
            let ask = |number| match number % 2 {
                0 => slow.ask(Echo(number)).boxed(),
                _ => slow.recipient().ask(Echo(number)).boxed(),
            };
            let asks = (0..4).map(|number| ask(number).deadline(ms(50)).settled());
            let results = world.get(ask::all(asks));
            let kinds: Vec<_> = results
                .iter()
                .map(|r| r.as_ref().map_err(AskError::kind))
                .collect();
            let late = Err(AskErrorKind::TimedOut);
            assert_eq!(kinds, [Ok(&0), late, late, late]);
            assert_eq!(
                world.take_dead_letters(2),
                [("Echo", DeadLetterReason::Expired); 2]
            );
            assert_eq!(log.take(), [(0, Some(ms(20))), (1, Some(Duration::ZERO))]);
        }
    });
}

#[test]
fn a_request_that_expires_behind_a_blocked_core_is_not_handled() {
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        let blocked = world.block(puppet);
        let error = world.error(puppet.ask(Echo(7)).deadline(ms(1)));
        assert_eq!(
            error.to_string(),
            "Echo to Puppet (core 0) timed out after 1ms"
        );
        drop(blocked);
        let letter = world.outcome(&world.dead_letters);
        assert_eq!(letter.reason(), DeadLetterReason::Expired);
        assert_eq!(letter.downcast::<Echo>().unwrap().0, 7);
    });
}

#[event]
struct Open;

#[derive(Debug)]
enum Door {
    Shut,
    Open,
}

#[actor]
struct Gate(Door);

#[actor(state = self.0)]
impl Gate {
    #[on]
    fn open(&mut self, _: Open) {
        self.0 = Door::Open;
    }

    #[on(Door::Open, else = postpone)]
    fn echo(&self, Echo(number): Echo) -> u32 {
        number
    }

    #[on(Door::Open)]
    fn time_left(&self, _: TimeLeft, ctx: &mut Ctx<Self>) -> Option<Duration> {
        ctx.time_left()
    }

    #[on_unhandled]
    fn unhandled(&mut self, event: Unhandled) {
        event.postpone();
    }
}

#[test]
fn a_postponed_request_keeps_its_deadline() {
    on_sim(|world| {
        let (asker, gate) = (world.puppet("asker", 0), world.spawn(Gate(Door::Shut)));
        let in_time = world.start_in(asker, gate.ask(TimeLeft).deadline(ms(100)));
        world.error(gate.ask(Echo(1)).deadline(ms(10)));
        world.error(gate.ask(TimeLeft).deadline(ms(10)));
        gate.send(Open);
        assert_eq!(world.outcome(&in_time).unwrap(), Some(ms(80)));
        let expired = DeadLetterReason::Expired;
        assert_eq!(
            world.take_dead_letters(2),
            [("Echo", expired), ("TimeLeft", expired)]
        );
    });
}

#[test]
fn behind_two_forwarding_actors_the_error_names_the_slow_one() {
    Sim::explore(32, |sim| {
        let slow = sim.probe::<Hold>();
        let mut front = slow.recipient();
        for _ in 0..2 {
            let next = front;
            front = sim.spawn(Passer(next)).recipient();
        }
        let error = sim.run(front.ask(Hold).deadline(ms(50))).unwrap_err();
        assert_eq!(
            (error.kind(), sim.elapsed()),
            (AskErrorKind::TimedOut, ms(50))
        );
        assert_eq!(error.target(), Some(slow.recipient().id()));
        assert!(
            error.to_string().starts_with("Hold to Probe (core "),
            "{error}"
        );
        assert!(
            error.to_string().ends_with(") timed out after 50ms"),
            "{error}"
        );
    });
}

#[actor]
struct Passer(Recipient<Hold>);

#[actor]
impl Passer {
    #[on]
    fn hold(&self, request: Hold) -> impl Ask<Reply = u32> {
        self.0.ask(request)
    }
}

#[actor(aggregate)]
struct Pair {
    quick: u32,
    slow: u32,
}

#[test]
fn the_error_names_the_field_and_the_actor_that_were_missing_far_away() {
    on_both(|world| {
        let (quick, slow) = (world.puppet("quick", 0), world.puppet("slow", 1));
        let inner = relay(&world, 0, move || {
            let pair = Pair::gather()
                .quick(quick.ask(Echo(1)))
                .slow(slow.ask(Hold));
            pair.map(|pair| pair.quick + pair.slow)
        });
        let outer = relay(&world, 1, move || inner.ask(Hold));
        // On threads, a busy machine may let a short deadline pass before the request has come that far.
        let mut limits = (0..14).map(|doublings| ms(5 << doublings));
        let error = limits.find_map(|limit| {
            let error = world.error(outer.ask(Hold).deadline(limit));
            assert_eq!(error.kind(), AskErrorKind::TimedOut);
            (error.parts() == ["slow"]).then_some(error)
        });
        let error = error.unwrap();
        assert_eq!(error.target(), Some(slow.id()));
        assert_contains(error, "Pair.slow: Hold to Puppet (core 1) timed out after ");
        world.until_only_actors(4);
    });
}

#[test]
fn a_returned_retry_ends_with_the_deadline() {
    on_sim(|world| {
        let (refuser, attempts) = (world.puppet("refuser", 0), Log::default());
        let log = attempts.clone();
        let retrier = relay(&world, 1, move || {
            let log = log.clone();
            ask::retry(Backoff::fixed(ms(10)), move || {
                log.push(());
                refuser.ask(Refuse("not yet"))
            })
        });
        let error = world.error(retrier.ask(Hold).deadline(ms(35)));
        assert_eq!(error.kind(), AskErrorKind::TimedOut);
        world.sim().advance(ms(1000));
        assert_eq!(attempts.len(), 4);
        world.until_only_actors(2);
    });
}

#[test]
fn an_exempt_ask_runs_to_its_end_although_the_asker_times_out() {
    on_sim(|world| {
        let (worker, steps) = (world.puppet("worker", 0), Log::default());
        let log = steps.clone();
        let relay = relay(&world, 1, move || {
            let (first, second) = (log.clone(), log.clone());
            ask::sleep(ms(100))
                .and_ask(move |()| worker.ask(Echo(1)))
                .map(move |number| first.push(number))
                .without_deadline()
                .and_ask(move |()| worker.ask(Echo(2)))
                .map(move |number| {
                    second.push(number);
                    number
                })
        });
        let error = world.error(relay.ask(Hold).deadline(ms(10)));
        assert_eq!(
            (error.kind(), world.sim().elapsed()),
            (AskErrorKind::TimedOut, ms(10))
        );
        world.until_only_actors(2);
        assert_eq!(steps.take(), [1]);
    });
}

#[test]
fn a_failure_before_the_deadline_comes_through_as_it_is() {
    on_both(|world| {
        let refuser = world.puppet("refuser", 0);
        let relay = relay(&world, 1, move || refuser.ask(Refuse("sold out")));
        let error = world.error(relay.ask(Hold).deadline(HOUR));
        assert_eq!(
            error.to_string(),
            "Refuse to Puppet (core 0) was refused: sold out"
        );
        refuser.stop();
        world.get(refuser.stopped());
        assert_eq!(
            world.error(relay.ask(Hold).deadline(HOUR)).kind(),
            AskErrorKind::Gone
        );
        world.until_only_actors(1);
    });
}

#[test]
fn a_reply_is_closed_once_its_deadline_has_passed_even_behind_a_relay() {
    on_sim(|world| {
        let holder = world.puppet("holder", 0);
        let relay = relay(&world, 1, move || holder.ask(Hold));
        let outcome = world.start_in(holder, relay.ask(Hold).deadline(ms(100)));
        let reply = world.take_held(holder);
        assert!(!reply.is_closed());
        world.sim().advance(ms(100));
        assert!(reply.is_closed());
        reply.send(1);
        assert_eq!(
            world.outcome(&outcome).unwrap_err().kind(),
            AskErrorKind::TimedOut
        );
    });
}

#[test]
fn a_reply_is_closed_once_its_asker_has_ended_before_the_deadline() {
    on_both(|world| {
        let (holder, asker) = (world.puppet("holder", 0), world.puppet("asker", 1));
        world.start_in(asker, holder.ask(Hold).deadline(HOUR));
        let reply = world.take_held(holder);
        assert!(!reply.is_closed());
        asker.stop();
        world.until(|| reply.is_closed());
    });
}

#[test]
fn a_shutdown_waits_for_a_returned_retry_only_until_its_deadline() {
    Drivers::Sim.run(
        |builder| builder.shutdown_timeout(HOUR),
        |world| {
            let asker = world.puppet("asker", 0);
            let endless = || ask::retry(Backoff::fixed(ms(10)), || ask::fail("not yet"));
            world.start_in(asker, relay(&world, 1, endless).ask(Hold).deadline(ms(500)));
            assert!(world.shutdown().is_complete());
        },
    );
}

#[test]
fn a_deadline_passes_through_ten_thousand_actors() {
    let sim = Sim::new(0);
    let slow = sim.probe::<Hold>();
    let front = (0..10_000).fold(slow.recipient(), |next, _| {
        sim.spawn(Passer(next)).recipient()
    });
    let error = sim.run(front.ask(Hold).deadline(ms(50))).unwrap_err();
    assert_eq!(error.target(), Some(slow.recipient().id()));
    sim.run_until_idle();
    assert_eq!(sim.stats().pending_asks(), 0);
}

/// Asks `Hold` this many times in a row.
#[event(reply = ())]
struct Repeat(u32);

#[actor]
struct Repeater(Recipient<Hold>);

#[actor]
impl Repeater {
    #[on]
    async fn repeat(&mut self, Repeat(times): Repeat) {
        for _ in 0..times {
            self.0.ask(Hold).await.unwrap();
        }
    }
}

#[actor]
struct Answerer;

#[actor]
impl Answerer {
    #[on]
    fn hold(&self, _: Hold) -> u32 {
        0
    }
}

#[test]
fn a_forwarded_request_without_a_deadline_allocates_nothing() {
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        let passer = engine.spawn(Passer(engine.spawn(Answerer).recipient()));
        let repeater = engine.spawn(Repeater(passer.recipient()));
        let repeat = || repeater.ask(Repeat(10_000)).wait().unwrap();
        repeat();
        let [allocations, _] = cost(repeat);
        assert!(allocations < 100, "{allocations}");
    });
}
