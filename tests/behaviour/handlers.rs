//! Handlers, hooks and the dispatch table.

use std::cell::Cell;
use std::error::Error;
use std::num::ParseIntError;
use std::rc::Rc;

use qb_runtime::prelude::*;
use qb_runtime::{ActorId, AskErrorKind, BoxError, DeadLetterReason, Exit, Unhandled};

use crate::support::*;

#[event]
#[derive(Clone)]
struct Add(u32);

#[event]
struct AddText(&'static str);

#[event(reply = u32)]
struct Total;

#[event(reply = Result<u32, Declined>)]
struct Withdraw(u32);

#[derive(Debug, PartialEq)]
struct Declined;

#[event(reply = u32)]
struct Relay(BoxAsk);

#[event(reply = u32)]
struct RelayText(&'static str);

type BoxAsk = qb_runtime::BoxAsk<u32>;

#[event(reply = Option<ActorId>)]
struct WhoAsks;

#[actor]
struct Counter(u32);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(amount): Add) {
        self.0 += amount;
    }

    #[on]
    fn add_text(&mut self, AddText(text): AddText) -> Result<(), ParseIntError> {
        self.0 += text.parse::<u32>()?;
        Ok(())
    }

    #[on]
    fn total(&self, _: Total) -> u32 {
        self.0
    }

    #[on]
    fn withdraw(&mut self, Withdraw(amount): Withdraw) -> Result<u32, Declined> {
        self.0 = self.0.checked_sub(amount).ok_or(Declined)?;
        Ok(self.0)
    }

    #[on]
    fn relay(&self, Relay(ask): Relay) -> impl Ask<Reply = u32> {
        ask
    }

    #[on]
    fn relay_text(&self, text: RelayText) -> Result<impl Ask<Reply = u32>, BoxError> {
        Ok(ask::ready(text.0.parse::<u32>()?))
    }

    #[on]
    fn who_asks(&self, _: WhoAsks, ctx: &mut Ctx<Self>) -> Option<ActorId> {
        ctx.sender()
    }
}

#[test]
fn an_actor_keeps_its_state_between_events() {
    on_both(|world| {
        let counter = world.spawn(Counter(1));
        counter.send(Add(2));
        counter.send(AddText("4"));
        assert_eq!(world.get(counter.ask(Total)), 7);
    });
}

#[test]
fn a_refusal_in_the_reply_type_is_no_failure() {
    on_both(|world| {
        let counter = world.spawn(Counter(5));
        assert_eq!(world.get(counter.ask(Withdraw(9))), Err(Declined));
        assert_eq!(world.get(counter.ask(Withdraw(2))), Ok(3));
        world.finish();
    });
}

#[test]
fn an_error_from_a_handler_fails_the_actor_and_is_the_source() {
    on_both(|world| {
        let counter = world.spawn(Counter(0));
        counter.send(AddText("four"));
        let exit = world.get(counter.stopped());
        let failure = exit.failure().unwrap();
        assert_eq!(failure.event(), Some("AddText"));
        assert!(failure.source().unwrap().is::<ParseIntError>());
    });
}

#[test]
fn a_returned_ask_answers_the_asker() {
    on_both(|world| {
        let counter = world.spawn_on(0, || Counter(0));
        let echo = world.puppet("echo", 1).ask(Echo(8)).boxed();
        assert_eq!(world.get(counter.ask(Relay(echo))), 8);
        assert_eq!(world.get(counter.ask(RelayText("9"))), 9);
        assert_eq!(
            world.error(counter.ask(RelayText("nine"))).kind(),
            AskErrorKind::Failed
        );
    });
}

#[test]
fn when_a_returned_ask_fails_the_asker_gets_its_error_and_the_actor_lives() {
    on_both(|world| {
        let counter = world.spawn_on(0, || Counter(3));
        let refuser = world.puppet("refuser", 1);
        let error = world.error(counter.ask(Relay(refuser.ask(Refuse("closed")).boxed())));
        assert_eq!(error.kind(), AskErrorKind::Refused);
        assert_eq!(error.target(), Some(refuser.id()));
        assert_eq!(world.get(counter.ask(Total)), 3);
        world.finish();
    });
}

#[test]
fn a_request_that_is_sent_is_handled_and_its_reply_dropped() {
    on_both(|world| {
        let counter = world.spawn(Counter(5));
        counter.send(Withdraw(2));
        assert_eq!(world.get(counter.ask(Total)), 3);
        let dead_letters = world.dead_letters.clone();
        world.finish();
        assert_eq!(dead_letters.len(), 0);
    });
}

#[test]
fn the_context_names_the_actor_its_core_and_the_sender() {
    on_both(|world| {
        let counter = world.spawn_on(0, || Counter(0));
        assert_eq!(world.get(counter.ask(WhoAsks)), None);
        for core in 0..2 {
            let asker = world.puppet("asker", core);
            let seen = world.inside(asker, |_, ctx| (ctx.addr(), ctx.id(), ctx.core()));
            assert_eq!(seen, (asker, asker.id(), core));
            let sender = world.outcome(&world.start_in(asker, counter.ask(WhoAsks)));
            assert_eq!(sender.unwrap(), Some(asker.id()));
        }
    });
}

#[test]
fn an_actor_built_on_its_core_need_not_be_send() {
    #[actor]
    struct Local(Rc<Cell<u32>>);

    #[actor]
    impl Local {
        #[on]
        fn echo(&self, Echo(number): Echo) -> u32 {
            self.0.replace(number)
        }
    }

    on_both(|world| {
        let local = world.spawn_on(1, || Local(Rc::new(Cell::new(4))));
        assert_eq!(world.get(local.ask(Echo(5))), 4);
        assert_eq!(world.get(local.ask(Echo(6))), 5);
    });
}

#[test]
fn an_untyped_send_finds_the_handler_or_is_an_unhandled_dead_letter() {
    on_both(|world| {
        let counter = world.spawn(Counter(0));
        counter.id().send_dyn(Add(2));
        counter.id().send_dyn(Note(1));
        assert_eq!(world.get(counter.ask(Total)), 2);
        assert_eq!(
            world.take_dead_letters(1),
            [("Note", DeadLetterReason::Unhandled)]
        );
    });
}

#[test]
fn the_default_case_sees_an_event_with_no_handler() {
    #[actor]
    struct Curious(Log<String>);

    #[actor]
    impl Curious {
        #[on_unhandled]
        fn other(&mut self, event: Unhandled) {
            self.0.write(event.name());
        }
    }

    on_both(|world| {
        world
            .spawn(Curious(world.journal.clone()))
            .id()
            .send_dyn(Add(1));
        assert_eq!(
            world.take_dead_letters(1),
            [("Add", DeadLetterReason::Unhandled)]
        );
        assert_eq!(world.finish().entries(), ["Add"]);
    });
}

#[test]
fn a_broadcast_reaches_every_actor_that_handles_it_and_no_other() {
    on_both(|world| {
        let counters: Vec<_> = (0..6).map(|_| world.spawn(Counter(0))).collect();
        world.puppet("bystander", 0);
        world.broadcast(Add(3));
        let totals = world.get(ask::all(counters.iter().map(|counter| counter.ask(Total))));
        assert_eq!(totals, [3; 6]);
        let dead_letters = world.dead_letters.clone();
        world.finish();
        assert_eq!(dead_letters.len(), 0);
    });
}

#[test]
fn a_broadcast_handler_may_spawn_and_stop_actors() {
    #[event]
    #[derive(Clone)]
    struct Split;

    #[actor]
    struct Amoeba(Log<ActorId>);

    #[actor]
    impl Amoeba {
        #[on]
        fn split(&self, _: Split, ctx: &mut Ctx<Self>) {
            self.0.push(ctx.id());
            for _ in 0..2 {
                let log = self.0.clone();
                ctx.engine().spawn_on(ctx.core(), || Amoeba(log));
            }
            ctx.stop();
        }
    }

    on_both(|world| {
        let reached = Log::default();
        let first: Vec<_> = (0..200)
            .map(|_| world.spawn(Amoeba(reached.clone())))
            .collect();
        world.broadcast(Split);
        world.get(ask::all(first.iter().map(|amoeba| amoeba.stopped())));
        world.until_only_actors(400);
        world.finish();
        let mut reached = reached.take();
        let mut expected: Vec<_> = first.iter().map(|amoeba| amoeba.id()).collect();
        reached.sort();
        expected.sort();
        assert_eq!(reached, expected);
    });
}

#[test]
fn hooks_run_once_around_the_events() {
    on_both(|world| {
        let puppet = world.puppet("a", 1);
        puppet.send(Note(1));
        puppet.stop();
        assert_eq!(world.get(puppet.stopped()), Exit::Stopped);
        assert_eq!(
            world.finish().of("a"),
            ["started", "got 1", "stopped", "dropped"]
        );
    });
}

#[test]
fn ticks_come_until_turned_off_and_again_when_turned_on() {
    #[event]
    struct TickUpTo(u32);

    #[actor]
    struct Ticker {
        ticks: Log<()>,
        wanted: u32,
    }

    #[actor]
    impl Ticker {
        #[on_tick]
        fn tick(&mut self, ctx: &mut Ctx<Self>) {
            self.ticks.push(());
            ctx.set_ticking(self.ticks.len() < self.wanted as usize);
        }

        #[on]
        fn resume(&mut self, TickUpTo(wanted): TickUpTo, ctx: &mut Ctx<Self>) {
            self.wanted = wanted;
            ctx.set_ticking(true);
            ctx.set_ticking(true);
        }

        #[on]
        fn total(&self, _: Total) -> u32 {
            self.ticks.len() as u32
        }
    }

    on_both(|world| {
        let ticks = Log::default();
        let ticker = world.spawn(Ticker {
            ticks: ticks.clone(),
            wanted: 50,
        });
        for wanted in [50, 100] {
            world.until(|| ticks.len() >= wanted as usize);
            for _ in 0..3 {
                assert_eq!(world.get(ticker.ask(Total)), wanted);
            }
            ticker.send(TickUpTo(wanted + 50));
        }
    });
}

#[test]
fn a_broadcast_keeps_its_place_among_its_senders_events_and_waits_for_a_restart() {
    on_both(|world| {
        let sender = world.puppet("sender", 0);
        let pause = qb_runtime::Backoff::exponential(ms(2), ms(2));
        for (name, core) in [("near", 0), ("far", 1)] {
            let role = world.role(name).factory();
            let puppet = world.supervise_on(core, Restart::on_failure().backoff(pause), role);
            world.get(puppet.started());
            world.inside(sender, move |_, ctx| {
                puppet.send(Fail("planted"));
                puppet.send(Note(1));
                ctx.engine().broadcast(Note(2));
                puppet.send(Note(3));
            });
            world.until_written(&format!("{name} got 3"));
            assert_eq!(
                world.journal.of(name)[3..],
                ["started", "got 1", "got 2", "got 3"]
            );
        }
    });
}
