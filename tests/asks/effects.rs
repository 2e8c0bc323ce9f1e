//! `may_have_had_effect` is `false` only where no handler has run.

use std::task::{Context, Waker};

use qb_runtime::AskErrorKind::*;
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, Backoff, BoxAsk, Breaker};

use crate::relay::relay;
use crate::support::{
    Echo, Fail, HOUR, Hold, Log, Note, Puppet, Refuse, World, ms, on_both, on_sim,
};

fn verdict(error: AskError) -> (AskErrorKind, bool) {
    (error.kind(), error.may_have_had_effect())
}

fn stopped(world: &World) -> Addr<Puppet> {
    let puppet = world.puppet("gone", 1);
    puppet.stop();
    world.get(puppet.stopped());
    puppet
}

#[actor]
struct Door {
    key: Option<u32>,
}

#[actor(state = self.key)]
impl Door {
    #[call(Some(_))]
    fn open(&self) -> u32 {
        0
    }

    #[call]
    async fn ask_itself(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> AskError {
        ctx.addr().open().await.unwrap_err()
    }
}

#[test]
fn a_request_that_reached_no_handler_had_no_effect() {
    on_both(|world| {
        let (door, puppet) = (world.spawn(Door { key: None }), world.puppet("a", 0));
        let full = world.reserve::<Puppet>().capacity(1);
        full.addr().send(Note(0));
        let failed = world.supervise(Restart::never(), world.role("failed").factory());
        world.error(failed.ask(Fail("planted")));
        let doors = world.entities("doors").start(|_| Door { key: None });
        let breaker = Breaker::new(1, HOUR);
        let guarded = || stopped(&world).ask(Echo(1)).through(&breaker);
        let errors = [
            (world.error(guarded()), Gone),
            (world.error(guarded()), Unavailable),
            (world.error(full.addr().ask(Echo(1))), Overloaded),
            (world.error(failed.ask(Echo(1))), Failed),
            (world.error(door.open()), Unhandled),
            (
                world.error(doors.unwrap().get("k".repeat(2000)).open()),
                Refused,
            ),
            (world.get(door.ask_itself()), WouldDeadlock),
            (
                world.inside(puppet, move |_, _| door.open().wait().unwrap_err()),
                WouldDeadlock,
            ),
            (world.error(ask::any::<BoxAsk<u32>>([])), Gone),
            (world.error(ask::quorum(2, [puppet.ask(Echo(1))])), Gone),
        ];
        for (error, kind) in errors {
            assert_eq!(verdict(error.clone()), (kind, false), "{error}");
        }
    });
}

#[test]
fn an_asker_that_hears_of_an_expired_request_knows_that_it_had_no_effect() {
    on_sim(|world| {
        let late = world.reserve::<Puppet>();
        let mut asked = Box::pin(late.addr().ask(Echo(1)).deadline(ms(1)).into_future());
        let mut poll = || asked.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll().is_pending());
        world.sim().advance(ms(2));
        late.spawn(world.role("late").factory());
        world.sim().run_until_idle();
        assert_eq!(
            poll().map(|result| verdict(result.unwrap_err())),
            (TimedOut, false).into()
        );
    });
}

#[test]
fn a_request_that_a_handler_has_had_may_have_had_an_effect() {
    on_both(|world| {
        let (holder, gone) = (world.puppet("holder", 0), stopped(&world));
        let failing = world.supervise(Restart::never(), world.role("failing").factory());
        let passes_on = relay(&world, 1, move || gone.ask(Echo(1)).boxed());
        let end_held = |end: &dyn Fn(Reply<u32>)| {
            let outcome = world.start_in(holder, holder.ask(Hold));
            end(world.take_held(holder));
            world.outcome(&outcome).unwrap_err()
        };
        let errors = [
            (world.error(holder.ask(Refuse("no"))), Refused),
            (world.error(failing.ask(Fail("planted"))), Failed),
            (world.error(passes_on.ask(Hold)), Gone),
            (
                end_held(&|reply| reply.fail(world.error(gone.ask(Echo(1))))),
                Gone,
            ),
            (end_held(&drop), Dropped),
            (world.error(holder.ask(Hold).timeout(ms(1))), TimedOut),
        ];
        for (error, kind) in errors {
            assert_eq!(verdict(error.clone()), (kind, true), "{error}");
        }

        let killed = world.puppet("killed", 1);
        let outcome = world.start_in(holder, killed.ask(Hold));
        world.until_holding(killed, 1);
        killed.kill();
        assert_eq!(verdict(world.outcome(&outcome).unwrap_err()), (Gone, true));
    });
}

#[actor(aggregate)]
struct Pair {
    first: u32,
    second: u32,
}

#[test]
fn a_combined_ask_had_no_effect_only_if_nothing_else_was_sent() {
    on_both(|world| {
        let (puppet, gone) = (world.puppet("a", 0), stopped(&world));
        let (yes, no) = (
            move || puppet.ask(Echo(1)).boxed(),
            move || gone.ask(Echo(1)).boxed(),
        );
        let refused = move || puppet.ask(Refuse("no")).boxed();
        let pair = |a, b| {
            Pair::gather()
                .first(a)
                .second(b)
                .map(|pair| pair.first + pair.second)
        };
        let retry = |mut attempts: Vec<BoxAsk<u32>>| {
            let backoff = Backoff::fixed(ms(1)).attempts(attempts.len() as u32);
            ask::retry(backoff, move || attempts.remove(0))
        };
        let untouched = [
            world.error(
                no().map(drop)
                    .timeout(HOUR)
                    .deadline(HOUR)
                    .without_deadline(),
            ),
            world.error(no().and_ask(move |_| yes())),
            world.error(ask::sleep(ms(1)).and_ask(move |()| no())),
            world.error(ask::all_limited(1, [no(), yes()])),
            world.error(retry(vec![no()])),
        ];
        for error in untouched {
            assert!(!error.may_have_had_effect(), "{error}");
        }
        let touched = [
            world.error(yes().and_ask(move |_| no())),
            world.error(ask::blocking(|| ()).and_ask(move |()| no())),
            world.error(ask::try_future(no().into_future())),
            world.error(ask::all([no(), yes()])),
            world.error(ask::all_limited(1, [yes(), no()])),
            world.error(ask::any([no(), refused()])),
            world.error(ask::quorum(2, [yes(), no()])),
            world.error(pair(no(), yes())),
            world.error(pair(yes(), no())),
            world.error(retry(vec![refused(), no()])),
        ];
        for error in touched {
            assert!(error.may_have_had_effect(), "{error}");
        }
    });
}

#[test]
fn a_retry_that_ends_at_a_deadlock_remembers_its_earlier_attempts() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        let deadlock = world.inside(puppet, |_, _| ask::ready(()).wait().unwrap_err());
        let mut attempts = vec![
            puppet.ask(Refuse("no")).boxed(),
            ask::fail(deadlock).boxed(),
        ];
        let retry = ask::retry(Backoff::fixed(ms(1)), move || attempts.remove(0));
        assert_eq!(verdict(world.error(retry)), (WouldDeadlock, true));
    });
}

#[test]
fn another_parts_error_does_not_hide_an_uncertain_one_from_a_retry() {
    on_both(|world| {
        let breaker = Breaker::new(1, HOUR);
        world.error(ask::fail::<()>(world.error(stopped(&world).ask(Echo(1)))).through(&breaker));
        let relay = relay(&world, 1, move || ask::ready(0).through(&breaker).boxed());
        let attempts = Log::default();
        let log = attempts.clone();
        let error = world.error(ask::retry(Backoff::fixed(ms(1)).attempts(5), move || {
            log.push(());
            ask::any([ask::fail("not here").boxed(), relay.ask(Hold).boxed()])
        }));
        assert_eq!((verdict(error), attempts.len()), ((Uncertain, true), 1));
    });
}
