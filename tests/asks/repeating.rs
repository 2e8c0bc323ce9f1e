//! `Unavailable` promises that nothing happened. Where that cannot be promised it is `Uncertain`, which is not retried.

use std::error::Error;
use std::num::ParseIntError;

use qb_runtime::AskErrorKind::{Refused, Unavailable, Uncertain};
use qb_runtime::prelude::*;
use qb_runtime::{Backoff, BoxAsk, Breaker};

use crate::relay::relay;
use crate::support::{Echo, HOUR, Hold, Log, World, assert_contains, ms, on_both, on_sim};

/// Makes asks that an open breaker turns away.
fn unavailable(world: &World) -> impl Fn() -> BoxAsk<u32> + Clone + Send + use<> {
    let breaker = Breaker::new(1, HOUR);
    world.error(ask::sleep(HOUR).timeout(ms(1)).through(&breaker));
    move || ask::ready(0).through(&breaker).boxed()
}

fn after(first: impl Ask, second: BoxAsk<u32>) -> BoxAsk<()> {
    done(first.and_ask(|_| second))
}

fn done(ask: impl Ask) -> BoxAsk<()> {
    ask.map(drop).boxed()
}

#[actor(aggregate)]
struct Pair {
    first: u32,
    second: u32,
}

fn pair(first: BoxAsk<u32>, second: BoxAsk<u32>) -> BoxAsk<()> {
    done(
        Pair::gather()
            .first(first)
            .second(second)
            .map(|pair| pair.first + pair.second),
    )
}

#[test]
fn it_stays_unavailable_while_nothing_was_sent() {
    on_both(|world| {
        let (no, puppet) = (unavailable(&world), world.puppet("a", 0));
        let sent = move || puppet.ask(Hold).boxed();
        let asks = [
            done(no().timeout(HOUR).deadline(HOUR).without_deadline()),
            after(no(), sent()),
            after(ask::ready(()), no()),
            after(ask::sleep(ms(1)), no()),
            after(no().settled(), no()),
            done(ask::all([no(), sent()])),
            done(ask::any([no(), no()])),
            pair(no(), sent()),
            done(ask::retry(Backoff::fixed(ms(1)).attempts(3), no.clone())),
        ];
        for (case, ask) in asks.into_iter().enumerate() {
            assert_eq!(world.error(ask).kind(), Unavailable, "case {case}");
        }
        assert_eq!(world.inside(puppet, |puppet, _| puppet.held.len()), 0);
    });
}

#[test]
fn it_is_uncertain_once_another_part_may_have_acted() {
    on_both(|world| {
        let (no, puppet, gone) = (
            unavailable(&world),
            world.puppet("a", 0),
            world.puppet("b", 1),
        );
        gone.stop();
        world.get(gone.stopped());
        let sent = move || puppet.ask(Echo(1)).boxed();
        let later = || after(ask::sleep(ms(1)), no()).map(|()| 0).boxed();
        let mut attempts = vec![no(), gone.ask(Echo(1)).boxed()];
        let asks = [
            after(sent(), no()),
            after(gone.ask(Echo(1)).settled(), no()),
            after(ask::blocking(|| ()), no()),
            after(ask::future(async {}), no()),
            done(ask::all([sent(), no()])),
            done(ask::all([later(), sent()])),
            done(ask::all_limited(1, [sent(), no()])),
            done(ask::any([no(), gone.ask(Echo(1)).boxed()])),
            done(ask::quorum(2, [sent(), no()])),
            pair(sent(), no()),
            pair(later(), sent()),
            done(ask::retry(Backoff::fixed(ms(1)).attempts(2), move || {
                attempts.pop().unwrap()
            })),
        ];
        for (case, ask) in asks.into_iter().enumerate() {
            let error = world.error(ask);
            assert_eq!(error.kind(), Uncertain, "case {case}");
            assert_contains(&error, "circuit breaker is open");
            assert_contains(&error, "may have had an effect");
        }
    });
}

#[test]
fn it_is_uncertain_once_a_handler_has_passed_it_on() {
    on_both(|world| {
        let (no, holder) = (unavailable(&world), world.puppet("holder", 0));
        let relay = relay(&world, 1, no.clone());
        assert_eq!(world.error(relay.ask(Hold)).kind(), Uncertain);
        assert_eq!(
            world.error(relay.ask(Hold).deadline(HOUR)).kind(),
            Uncertain
        );

        let outcome = world.start_in(holder, holder.ask(Hold));
        world.take_held(holder).fail(world.error(no()));
        assert_eq!(world.outcome(&outcome).unwrap_err().kind(), Uncertain);

        let outcome = world.start_in(holder, holder.ask(Hold));
        let (reply, ask) = (world.take_held(holder), no());
        world.inside(holder, |_, _| ask.reply_to(reply));
        assert_eq!(world.outcome(&outcome).unwrap_err().kind(), Uncertain);

        let own = world.start_in(holder, no());
        assert_eq!(world.outcome(&own).unwrap_err().kind(), Unavailable);
    });
}

#[test]
fn retry_stops_at_uncertain() {
    on_both(|world| {
        let (relay, attempts) = (relay(&world, 1, unavailable(&world)), Log::default());
        let log = attempts.clone();
        let error = world.error(ask::retry(Backoff::fixed(ms(1)).attempts(5), move || {
            log.push(());
            relay.ask(Hold)
        }));
        assert_eq!((error.kind(), attempts.len()), (Uncertain, 1));
    });
}

#[test]
fn retry_waits_out_an_open_breaker() {
    on_sim(|world| {
        let (breaker, puppet) = (Breaker::new(1, ms(100)), world.puppet("a", 0));
        world.error(ask::sleep(HOUR).timeout(ms(1)).through(&breaker));
        let attempt = move || puppet.ask(Echo(7)).through(&breaker);
        assert_eq!(world.get(ask::retry(Backoff::fixed(ms(30)), attempt)), 7);
        assert_eq!(world.sim().elapsed(), ms(121));
    });
}

#[test]
fn the_error_of_a_try_future_is_a_refusal_with_that_source() {
    on_both(|world| {
        let parse = |text: &'static str| ask::try_future(async move { text.parse::<u8>() });
        assert_eq!(world.get(parse("7")), 7);
        let error = world.error(parse("seven"));
        assert_eq!(error.kind(), Refused);
        assert!(error.source().unwrap().is::<ParseIntError>());

        let inner = unavailable(&world)();
        let error = world.error(ask::try_future(inner.into_future()));
        assert_eq!(error.kind(), Uncertain);
    });
}
