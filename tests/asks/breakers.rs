//! When a breaker opens, and when it closes again.

use std::thread;
use std::time::Duration;

use qb_runtime::AskErrorKind::{self, Dropped, Refused, TimedOut, Unavailable};
use qb_runtime::prelude::*;
use qb_runtime::{BoxAsk, Breaker};

use crate::relay::relay;
use crate::support::{Echo, HOUR, Hold, Refuse, World, ms, on_both, on_sim, on_threads};

static_assertions::assert_impl_all!(Breaker: Clone, Send, Sync);

const PAUSE: Duration = ms(1000);

fn failing() -> BoxAsk<u32> {
    ask::sleep(HOUR).map(|()| 0).timeout(ms(1)).boxed()
}

fn passing() -> BoxAsk<u32> {
    ask::ready(0).boxed()
}

fn refused() -> BoxAsk<u32> {
    ask::fail("no").boxed()
}

/// Runs the asks through the breaker one after another, and gives the kinds of their errors.
fn kinds<const N: usize>(
    world: &World,
    breaker: &Breaker,
    asks: [fn() -> BoxAsk<u32>; N],
) -> [Option<AskErrorKind>; N] {
    asks.map(|ask| {
        world
            .run(ask().through(breaker))
            .err()
            .map(|error| error.kind())
    })
}

fn opened(world: &World) -> Breaker {
    let breaker = Breaker::new(1, PAUSE);
    assert_eq!(kinds(world, &breaker, [failing]), [Some(TimedOut)]);
    breaker
}

#[test]
fn it_opens_after_failures_in_a_row_and_then_nothing_is_sent() {
    on_both(|world| {
        let (breaker, late) = (Breaker::new(2, HOUR), Some(TimedOut));
        assert_eq!(
            kinds(
                &world,
                &breaker,
                [failing, passing, failing, failing, passing]
            ),
            [late, None, late, late, Some(Unavailable)]
        );
        let holder = world.puppet("holder", 0);
        let error = world.error(holder.ask(Hold).timeout(HOUR).through(&breaker.clone()));
        assert_eq!(
            error.to_string(),
            "Hold to Puppet (core 0) was not sent: its circuit breaker is open, since failures in a row reached 2"
        );
        assert_eq!(error.target(), Some(holder.id()));
        assert_eq!(world.inside(holder, |puppet, _| puppet.held.len()), 0);
    });
}

#[test]
fn a_refusal_neither_counts_nor_resets_the_count() {
    on_both(|world| {
        let (breaker, refuser) = (Breaker::new(2, HOUR), world.puppet("refuser", 1));
        for _ in 0..3 {
            let error = world.error(refuser.ask(Refuse("no")).through(&breaker));
            assert_eq!(error.kind(), Refused);
        }
        assert_eq!(
            kinds(&world, &breaker, [failing, refused, failing, passing]),
            [TimedOut, Refused, TimedOut, Unavailable].map(Some)
        );
    });
}

#[test]
fn after_the_pause_one_ask_decides() {
    on_sim(|world| {
        let (breaker, holder) = (opened(&world), world.puppet("holder", 0));
        for recovers in [false, true] {
            world.sim().advance(PAUSE - ms(1));
            assert_eq!(kinds(&world, &breaker, [passing]), [Some(Unavailable)]);
            world.sim().advance(ms(1));
            let trial = world.start_in(holder, holder.ask(Hold).through(&breaker));
            assert_eq!(kinds(&world, &breaker, [passing]), [Some(Unavailable)]);
            let reply = world.take_held(holder);
            if recovers {
                reply.send(7);
            } else {
                drop(reply);
            }
            world.sim().run_until_idle();
            let result = world.outcome(&trial).map_err(|error| error.kind());
            assert_eq!(result, if recovers { Ok(7) } else { Err(Dropped) });
        }
        assert_eq!(kinds(&world, &breaker, [passing, passing]), [None, None]);
    });
}

#[test]
fn a_trial_that_is_cancelled_leaves_its_place_to_the_next() {
    on_sim(|world| {
        let (breaker, holder) = (opened(&world), world.puppet("holder", 0));
        world.sim().advance(PAUSE);
        let asker = world.puppet("asker", 1);
        world.start_in(asker, holder.ask(Hold).through(&breaker));
        asker.stop();
        world.until_only_actors(1);
        assert_eq!(kinds(&world, &breaker, [passing]), [None]);
    });
}

#[test]
fn a_late_answer_from_before_it_opened_does_not_close_it() {
    on_both(|world| {
        let (breaker, holder) = (Breaker::new(1, HOUR), world.puppet("holder", 0));
        let early = world.start_in(holder, holder.ask(Hold).through(&breaker));
        assert_eq!(kinds(&world, &breaker, [failing]), [Some(TimedOut)]);
        world.take_held(holder).send(1);
        assert_eq!(world.outcome(&early).unwrap(), 1);
        assert_eq!(kinds(&world, &breaker, [passing]), [Some(Unavailable)]);
    });
}

#[test]
fn a_timeout_or_a_deadline_around_it_counts_and_losing_a_race_does_not() {
    on_sim(|world| {
        let (breaker, holder) = (Breaker::new(3, HOUR), world.puppet("holder", 0));
        let shared = breaker.clone();
        let hold = move || holder.ask(Hold).through(&shared);
        for _ in 0..3 {
            world.get(ask::any([hold().boxed(), holder.ask(Echo(1)).boxed()]));
        }
        let relay = relay(&world, 1, hold.clone());
        for ask in [
            hold().timeout(ms(5)).boxed(),
            hold().deadline(ms(5)).boxed(),
            relay.ask(Hold).deadline(ms(5)).boxed(),
        ] {
            assert_eq!(world.error(ask).kind(), TimedOut);
        }
        world.until_only_actors(2);
        assert_eq!(kinds(&world, &breaker, [passing]), [Some(Unavailable)]);
    });
}

#[test]
fn of_many_threads_only_one_gets_the_trial() {
    on_threads(|world| {
        let (breaker, holder) = (Breaker::new(1, Duration::ZERO), world.puppet("holder", 0));
        assert_eq!(kinds(&world, &breaker, [failing]), [Some(TimedOut)]);
        thread::scope(|scope| {
            let askers =
                [(); 8].map(|()| scope.spawn(|| holder.ask(Hold).through(&breaker).wait()));
            world.until(|| askers.iter().filter(|asker| asker.is_finished()).count() == 7);
            world.take_held(holder).send(1);
            let answered = askers
                .into_iter()
                .filter_map(|asker| asker.join().unwrap().ok());
            assert_eq!(answered.count(), 1);
        });
    });
}

#[test]
#[should_panic = "give at least 1"]
fn a_breaker_for_no_failures_is_refused() {
    let _ = Breaker::new(0, PAUSE);
}
