//! `#[call]`: methods on the address, and the events behind them.

use qb_runtime::prelude::*;
use qb_runtime::{ActorId, AskErrorKind, DeadLetterReason};

use super::table;
use crate::support::*;

#[derive(Debug, PartialEq)]
struct Overdrawn(u64);

#[event]
struct Double;

#[actor]
struct Account(u64);

#[actor]
impl Account {
    #[call]
    fn add(&mut self, amount: u64) {
        self.0 += amount;
    }

    #[call]
    fn get(&self) -> u64 {
        self.0
    }

    #[call]
    fn clear(&mut self) -> () {
        self.0 = 0;
    }

    #[call]
    fn take(&mut self, amount: u64, fee: u64) -> Result<u64, Overdrawn> {
        self.0 = self.0.checked_sub(amount + fee).ok_or(Overdrawn(amount))?;
        Ok(self.0)
    }

    #[call]
    fn sum_with(&self, other: Addr<Self>) -> impl Ask<Reply = u64> {
        let own = self.0;
        other.get().map(move |theirs| own + theirs)
    }

    #[call]
    async fn copy_from(&mut self, other: Addr<Self>, #[ctx] ctx: &mut Ctx<Self>) -> ActorId {
        self.0 = other.get().await.unwrap();
        ctx.id()
    }

    #[call]
    fn close(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.stop();
    }

    #[call]
    fn crash(&self) -> u64 {
        panic!("the books do not balance")
    }

    #[on]
    fn double(&mut self, _: Double) {
        self.0 *= 2;
    }
}

fn account(world: &World, core: usize, balance: u64) -> Addr<Account> {
    world.spawn_on(core, move || Account(balance))
}

#[test]
fn calls_and_events_are_handled_in_the_order_they_were_sent() {
    on_both(|world| {
        let account = account(&world, 0, 0);
        account.add(1);
        account.send(Double);
        account.send(AccountAdd { amount: 3 });
        account.send(Double);
        assert_eq!(world.get(account.get()), 10);
        assert_eq!(world.get(account.ask(AccountGet)), 10);
    });
}

#[test]
fn a_call_that_returns_unit_is_an_ask_and_does_nothing_until_it_is_run() {
    on_both(|world| {
        let account = account(&world, 0, 5);
        let clear = account.clear();
        assert_eq!(world.get(account.get()), 5);
        world.get(clear);
        assert_eq!(world.get(account.get()), 0);
    });
}

#[test]
fn a_result_is_the_reply_and_no_failure() {
    on_both(|world| {
        let account = account(&world, 0, 10);
        assert_eq!(world.get(account.take(20, 1)), Err(Overdrawn(20)));
        assert_eq!(world.get(account.take(6, 1)), Ok(3));
        assert_eq!(world.failures.len(), 0);
    });
}

#[test]
fn a_returned_ask_gives_its_reply_or_its_error() {
    on_both(|world| {
        let (first, second) = (account(&world, 0, 1), account(&world, 1, 2));
        assert_eq!(world.get(first.sum_with(second)), 3);
        // It is not awaited, so the actor is free to answer itself.
        assert_eq!(world.get(first.sum_with(first)), 2);
        second.close();
        world.get(second.stopped());
        let error = world.error(first.sum_with(second));
        assert_eq!(error.kind(), AskErrorKind::Gone);
        assert_contains(error, "AccountGet");
    });
}

#[test]
fn an_async_call_has_the_actor_and_its_context_until_it_ends() {
    on_both(|world| {
        let (first, second) = (account(&world, 0, 1), account(&world, 1, 7));
        first.send(AccountCopyFrom { other: second });
        first.add(1);
        assert_eq!(world.get(first.get()), 8);
        assert_eq!(world.get(second.copy_from(first)), second.id());
        assert_eq!(world.get(second.get()), 8);
    });
}

#[test]
fn a_panic_fails_the_call_and_later_calls_are_dead_letters() {
    on_both(|world| {
        let account = account(&world, 0, 0);
        assert_eq!(world.error(account.crash()).kind(), AskErrorKind::Failed);
        account.add(1);
        assert_eq!(world.take_dead_letters(1)[0].0, "AccountAdd");
    });
}

#[test]
fn the_event_of_a_call_goes_to_any_recipient() {
    on_sim(|world| {
        let real: Recipient<AccountTake> = account(&world, 0, 5).recipient();
        assert_eq!(
            world.get(real.ask(AccountTake { amount: 2, fee: 1 })),
            Ok(2)
        );

        let probe = world.sim().probe::<AccountAdd>();
        probe.recipient().send(AccountAdd { amount: 4 });
        let mut received = None;
        world.until(|| {
            received = received.take().or_else(|| probe.take());
            received.is_some()
        });
        assert_eq!(received.unwrap().amount, 4);
    });
}

/// Has calls with the names of `Account`'s.
#[actor]
struct Stack<T>(Vec<T>);

#[actor]
impl<T: Clone> Stack<T> {
    #[call]
    fn add(&mut self, item: T) {
        self.0.push(item);
    }

    #[call]
    fn get(&self, index: usize) -> Option<T> {
        self.0.get(index).cloned()
    }
}

#[test]
fn each_actor_and_each_choice_of_its_types_has_its_own_calls() {
    on_both(|world| {
        let account = account(&world, 0, 0);
        let words = world.spawn_on(0, || Stack(vec!["one"]));
        let numbers = world.spawn_on(1, || Stack(vec![1]));
        account.add(2);
        words.add("two");
        numbers.send(StackAdd { item: 2 });
        assert_eq!(world.get(account.get()), 2);
        assert_eq!(world.get(words.get(1)), Some("two"));
        assert_eq!(world.get(numbers.ask(StackGet::new(1))), Some(2));
    });
}

enum Position {
    Shut,
    Open,
}

#[actor]
struct Gate {
    position: Position,
    passed: Vec<u8>,
}

#[actor(state = self.position)]
impl Gate {
    #[call(Position::Shut)]
    fn open(&mut self) {
        self.position = Position::Open;
    }

    #[call(Position::Open, else = postpone)]
    fn pass(&mut self, who: u8) {
        self.passed.push(who);
    }

    #[call(Position::Open)]
    fn passed(&self) -> Vec<u8> {
        self.passed.clone()
    }

    #[call(Position::Open)]
    fn sign(&self) -> &'static str {
        "come in"
    }

    #[on]
    fn sign_otherwise(&self, _: GateSign) -> &'static str {
        "keep out"
    }
}

fn gate(world: &World) -> Addr<Gate> {
    world.spawn_on(0, || Gate {
        position: Position::Shut,
        passed: Vec::new(),
    })
}

#[test]
fn in_another_state_a_call_is_unhandled_or_goes_to_a_handler_of_its_event() {
    on_both(|world| {
        let gate = gate(&world);
        assert_eq!(world.error(gate.passed()).kind(), AskErrorKind::Unhandled);
        assert_eq!(
            world.take_dead_letters(1),
            [("GatePassed", DeadLetterReason::Unhandled)]
        );
        assert_eq!(world.get(gate.sign()), "keep out");
        gate.open();
        assert_eq!(world.get(gate.sign()), "come in");
    });
}

#[test]
fn a_postponed_call_runs_once_its_state_has_come() {
    on_both(|world| {
        let gate = gate(&world);
        gate.pass(1);
        gate.pass(2);
        gate.open();
        gate.pass(3);
        assert_eq!(world.get(gate.passed()), [1, 2, 3]);
    });
}

#[actor]
struct Configured;

#[actor]
impl Configured {
    #[cfg(not(test))]
    #[call]
    fn build(&self, missing: NoSuchType) -> NoSuchType {
        missing
    }

    #[cfg_attr(test, call)]
    fn build(
        &self,
        #[cfg(not(test))] missing: NoSuchType,
        #[cfg(test)] number: u8,
        #[cfg_attr(test, ctx)] ctx: &Ctx<Self>,
    ) -> (u8, usize) {
        (number, ctx.core())
    }
}

#[test]
fn cfg_chooses_among_calls_and_their_parameters() {
    assert_eq!(table::<Configured>(), ["ConfiguredBuild"]);
    on_both(|world| {
        let actor = world.spawn_on(1, || Configured);
        assert_eq!(world.get(actor.build(7)), (7, 1));
    });
}
