//! One ask: the ways to run it, and the ways it can end.

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Waker};
use std::{io, thread};

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, OnPanic};

use crate::support::*;

#[test]
fn an_ask_is_sent_only_when_it_is_run() {
    on_both(|world| {
        let puppet = world.puppet("a", 0);
        let asked = |what| puppet.ask(Run::new(move |puppet, _| puppet.write(what)));
        let (first, second, never) = (asked("first"), asked("second"), asked("never"));
        world.get(second);
        world.get(first);
        drop(never);
        assert_eq!(
            world.finish().of("a"),
            ["started", "second", "first", "stopped", "dropped"]
        );
    });
}

#[test]
fn an_ask_can_be_awaited_on_any_executor_and_thread() {
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        let sum =
            async move { puppet.ask(Echo(1)).await.unwrap() + puppet.ask(Echo(2)).await.unwrap() };
        assert_eq!(thread::spawn(|| pollster::block_on(sum)).join().unwrap(), 3);
    });
}

#[test]
fn dropping_the_future_of_an_ask_frees_what_it_held() {
    on_threads(|world| {
        let holder = world.puppet("holder", 0);
        {
            let held = ask::all([holder.ask(Hold), holder.ask(Hold)]).timeout(HOUR);
            let future = pin!(held.into_future());
            assert!(
                future
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            world.until_holding(holder, 2);
        }
        world.until_only_actors(1);
    });
}

#[test]
fn a_reply_callback_gets_the_actor_and_its_context() {
    on_both(|world| {
        let (asker, echo) = (world.puppet("asker", 0), world.puppet("echo", 1));
        world.inside(asker, move |_, ctx| {
            echo.ask(Echo(4)).on_reply(ctx, |asker, result, ctx| {
                asker.write(result.unwrap());
                ctx.stop();
            });
        });
        world.get(asker.stopped());
        assert_eq!(
            world.journal.of("asker"),
            ["started", "4", "stopped", "dropped"]
        );
    });
}

#[test]
fn an_outcome_can_be_sent_on_as_an_event() {
    on_both(|world| {
        let (echo, listener) = (world.puppet("echo", 0), world.puppet("listener", 1));
        let start = move |number| {
            echo.ask(Echo(number))
                .send_to(listener, |result| Note(result.unwrap()));
            let recipient: Recipient<Note> = listener.recipient();
            echo.ask(Refuse("no"))
                .send_to(recipient, move |result| Note(result.unwrap_or(number + 1)));
        };
        start(10);
        world.inside(world.puppet("asker", 1), move |_, _| start(20));
        for number in [10, 11, 20, 21] {
            world.until_written(&format!("listener got {number}"));
        }
    });
}

#[test]
fn an_outcome_can_be_passed_to_another_reply() {
    on_both(|world| {
        let [asker, holder, echo] = [0, 1, 0].map(|core| world.puppet("a", core));
        let outcome = world.start_in(asker, holder.ask(Hold));
        echo.ask(Echo(6)).reply_to(world.take_held(holder));
        assert_eq!(world.outcome(&outcome).unwrap(), 6);
    });
}

#[test]
fn a_reply_can_come_later_from_any_thread() {
    on_threads(|world| {
        let holder = world.puppet("holder", 0);
        let from_outside = thread::spawn(move || holder.ask(Hold).wait());
        let reply = world.take_held(holder);
        thread::spawn(|| reply.send(1));
        assert_eq!(from_outside.join().unwrap().unwrap(), 1);

        let from_a_core = world.start_in(world.puppet("asker", 0), holder.ask(Hold));
        let reply = world.take_held(holder);
        thread::spawn(|| reply.fail(io::Error::other("disk full")));
        let error = world.outcome(&from_a_core).unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Refused);
        assert!(error.source().unwrap().is::<io::Error>());
    });
}

#[test]
fn a_refusal_names_the_request_the_target_and_the_reason() {
    on_both(|world| {
        let puppet = world.puppet("a", 1);
        let error = world.error(puppet.ask(Refuse("out of stock")));
        assert_eq!(error.kind(), AskErrorKind::Refused);
        assert_eq!(
            (error.request(), error.target()),
            (Some("Refuse"), Some(puppet.id()))
        );
        assert!(error.parts().is_empty() && error.failure().is_none());
        assert_eq!(
            error.to_string(),
            "Refuse to Puppet (core 1) was refused: out of stock"
        );
        world.finish();
    });
}

#[test]
fn the_asker_learns_at_once_what_became_of_a_kept_reply() {
    type End = fn(Addr<Puppet>);
    let endings: [(End, AskErrorKind); 5] = [
        (
            |holder| holder.send(Run::new(|holder, _| holder.held.clear())),
            AskErrorKind::Dropped,
        ),
        (|holder| holder.stop(), AskErrorKind::Gone),
        (|holder| holder.kill(), AskErrorKind::Gone),
        (|holder| holder.send(Panic("planted")), AskErrorKind::Failed),
        (|holder| holder.send(Fail("planted")), AskErrorKind::Failed),
    ];
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopActor),
        move |world| {
            for (end, kind) in endings {
                let holder = world.puppet("holder", 0);
                let on_cores = [0, 1]
                    .map(|core| world.start_in(world.puppet("asker", core), holder.ask(Hold)));
                let outside = Log::default();
                let log = outside.clone();
                holder
                    .ask(Hold)
                    .send_to(world.puppet("listener", 1), |result| {
                        Run::new(move |_, _| log.push(result))
                    });
                world.until_holding(holder, 3);
                end(holder);
                for outcome in on_cores.iter().chain([&outside]) {
                    let error = world.outcome(outcome).unwrap_err();
                    assert_eq!((error.kind(), error.target()), (kind, Some(holder.id())));
                    let cause = error.failure().map(|failure| failure.message());
                    assert_eq!(cause, (kind == AskErrorKind::Failed).then_some("planted"));
                }
            }
        },
    );
}

#[test]
fn waiting_on_a_core_would_deadlock() {
    on_both(|world| {
        let (asker, echo) = (world.puppet("asker", 0), world.puppet("echo", 1));
        let error = world
            .inside(asker, move |_, _| echo.ask(Echo(1)).wait())
            .unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
        assert_contains(error, "on_reply");
    });
}

#[test]
fn an_ask_has_no_timeout_unless_it_is_given_one() {
    on_sim(|world| {
        let holder = world.puppet("holder", 1);
        let outcome = world.start_in(world.puppet("asker", 0), holder.ask(Hold));
        world.sim().advance(1000 * HOUR);
        world.take_held(holder).send(1);
        assert_eq!(world.outcome(&outcome).unwrap(), 1);
    });
}

#[test]
fn a_reply_after_the_timeout_is_dropped_and_counted() {
    on_both(|world| {
        let (asker, holder) = (world.puppet("asker", 0), world.puppet("holder", 1));
        let outcome = world.start_in(asker, holder.ask(Hold).timeout(ms(5)));
        let error = world.outcome(&outcome).unwrap_err();
        assert_eq!(
            (error.kind(), error.request()),
            (AskErrorKind::TimedOut, Some("Hold"))
        );

        let next = world.start_in(asker, holder.ask(Hold));
        world.take_held(holder).send(1);
        world.take_held(holder).send(2);
        assert_eq!(world.outcome(&next).unwrap(), 2);
        world.until(|| world.stats().late_replies() == 1);
        assert_eq!(outcome.len(), 0);
        world.until_only_actors(2);
    });
}

#[test]
fn an_answer_in_time_frees_the_timer() {
    on_both(|world| {
        let (asker, holder) = (world.puppet("asker", 0), world.puppet("holder", 1));
        let outcome = world.start_in(asker, holder.ask(Hold).timeout(std::time::Duration::MAX));
        world.until(|| (world.stats().pending_asks(), world.stats().timers()) == (1, 1));
        world.take_held(holder).send(1);
        assert_eq!(world.outcome(&outcome).unwrap(), 1);
        world.until_only_actors(2);
    });
}

#[test]
fn a_blocked_core_cannot_delay_the_timeout_of_an_outside_asker() {
    on_threads(|world| {
        let blocked = world.puppet("blocked", 0);
        let _release = world.block(blocked);
        let single = || blocked.ask(Echo(1)).timeout(ms(5));
        let gathered = || ask::all([blocked.ask(Echo(1))]).timeout(ms(5));
        let errors = [
            single().wait().unwrap_err(),
            gathered().wait().unwrap_err(),
            pollster::block_on(single().into_future()).unwrap_err(),
            pollster::block_on(gathered().into_future()).unwrap_err(),
        ];
        assert_eq!(
            errors.map(|error| error.kind()),
            [AskErrorKind::TimedOut; 4]
        );
    });
}

#[test]
fn an_ask_ends_with_the_actor_value_that_made_it() {
    on_both(|world| {
        let holder = world.puppet("holder", 1);
        let asker = world.supervise_on(0, Restart::on_failure(), world.role("asker").factory());
        let ends: [fn(Addr<Puppet>); 2] =
            [|asker| asker.send(Fail("planted")), |asker| asker.stop()];
        for (end, actors_left) in ends.into_iter().zip([2, 1]) {
            let outcome = world.start_in(asker, ask::all([holder.ask(Hold)]).timeout(HOUR));
            world.until(|| world.stats().timers() == 1);
            end(asker);
            world.until_only_actors(actors_left);
            world.take_held(holder).send(1);
            world.until(|| world.stats().late_replies() == 3 - actors_left as u64);
            assert_eq!(outcome.len(), 0);
        }
    });
}

#[event(reply = u32)]
struct Forward {
    number: u32,
    route: Vec<Addr<Forwarder>>,
}

#[actor]
struct Forwarder;

#[actor]
impl Forwarder {
    #[on]
    fn forward(&self, Forward { number, mut route }: Forward, reply: Reply<u32>) {
        match route.pop() {
            Some(next) => next.ask(Forward { number, route }).reply_to(reply),
            None => reply.send(number),
        }
    }
}

#[test]
fn when_every_core_asks_and_forwards_at_once_each_reply_reaches_its_own_asker() {
    Drivers::Both.run(
        |builder| builder.cores(4),
        |world| {
            let forwarders: Vec<_> = (0..4)
                .map(|core| world.spawn_on(core, || Forwarder))
                .collect();
            let answers = Log::default();
            for core in 0..4 {
                let (forwarders, answers) = (forwarders.clone(), answers.clone());
                world.puppet("asker", core).send(Run::new(move |_, ctx| {
                    let mut random = fastrand::Rng::with_seed(core as u64);
                    for number in (0..500).map(|n| n * 4 + core as u32) {
                        let route = (0..number % 5)
                            .map(|_| forwarders[random.usize(..4)])
                            .collect();
                        let answers = answers.clone();
                        forwarders[random.usize(..4)]
                            .ask(Forward { number, route })
                            .on_reply(ctx, move |_, result, _| answers.push((number, result.ok())));
                    }
                }));
            }
            world.until(|| answers.len() == 2000);
            assert!(
                answers
                    .take()
                    .into_iter()
                    .all(|(asked, answer)| answer == Some(asked))
            );
            world.until_only_actors(8);
        },
    );
}

#[test]
fn an_ask_that_its_asker_forwarded_fails_when_the_forwarder_ends() {
    on_both(|world| {
        let [asker, middle, holder] = [0, 1, 0].map(|core| world.puppet("a", core));
        let outcome = world.start_in(asker, middle.ask(Hold));
        world.until_holding(middle, 1);
        world.inside(middle, move |middle, _| {
            holder
                .ask(Hold)
                .map(|number| number + 1)
                .reply_to(middle.held.remove(0));
        });
        world.until_holding(holder, 1);
        middle.stop();
        assert_eq!(
            world.outcome(&outcome).unwrap_err().kind(),
            AskErrorKind::Gone
        );
    });
}
