//! An account: a durable entity that takes deposits, pays other accounts, and keeps a standing order.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};
use serde::{Deserialize, Serialize};

use crate::requests::{Answer, Order, Payment, Recent, Refusal, RequestId, StandingOrder};

const REMINDER: &str = "standing order";

/// Money from another account. Its handler never declines, since the payer has already been charged.
#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
struct Credit(NonZeroU32);

#[event(wire = "standing_order_due")]
#[derive(Serialize, Deserialize)]
struct StandingOrderDue;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    balance: u64,
    paid_in: u64,
    paid_out: u64,
    standing_order: Option<StandingOrder>,
}

/// One commit stores an order's effect and its id, so a retry finds both or neither.
#[derive(Default, Serialize, Deserialize)]
struct Books {
    statement: Statement,
    recent: Recent,
}

#[actor]
pub struct Account {
    books: Books,
    accounts: Entities<Account>,
}

#[actor(durable = self.books)]
impl Account {
    /// An account that has never been used is empty.
    pub fn new(me: Entity<Self>) -> Self {
        Self {
            books: Books::default(),
            accounts: me.entities(),
        }
    }

    #[call(wire)]
    pub fn statement(&self) -> Statement {
        self.books.statement.clone()
    }

    /// Carries out the order, or gives the answer that its id has had already.
    #[call(wire)]
    pub fn submit(&mut self, id: RequestId, order: Order, #[ctx] ctx: &mut Ctx<Self>) -> Answer {
        if let Some(answer) = self.books.recent.answer_to(&id, &order) {
            return answer;
        }
        let balance = self.carry_out(&order, ctx);
        self.books.recent.record(id, order, balance)
    }

    #[on]
    fn credit(&mut self, Credit(amount): Credit) {
        let statement = &mut self.books.statement;
        statement.paid_in = statement.paid_in.strict_add(amount.get().into());
        statement.balance += u64::from(amount.get());
    }

    /// A payment that the balance does not cover is skipped. After downtime, the order is paid once and not caught up.
    #[on]
    fn pay_standing_order(&mut self, _: StandingOrderDue, ctx: &mut Ctx<Self>) {
        if let Some(order) = self.books.statement.standing_order.clone() {
            _ = self.pay(&order.payment);
            Self::pay_after(order.every_ms, ctx);
        }
    }

    /// Returns the new balance.
    fn carry_out(&mut self, order: &Order, ctx: &mut Ctx<Self>) -> Result<u64, Refusal> {
        match order {
            Order::Deposit(deposit) => self.credit(Credit(deposit.amount)),
            Order::Pay(payment) => self.pay(payment)?,
            Order::SetStanding(order) => {
                Self::pay_after(order.every_ms, ctx);
                self.books.statement.standing_order = Some(order.clone());
            }
            Order::CancelStanding => {
                ctx.cancel_reminder(REMINDER);
                self.books.statement.standing_order = None;
            }
        }
        Ok(self.books.statement.balance)
    }

    /// The credit is stored by the same commit as the charge, so no crash can separate them.
    fn pay(&mut self, payment: &Payment) -> Result<(), Refusal> {
        let statement = &mut self.books.statement;
        let amount = u64::from(payment.amount.get());
        let rest = statement.balance.checked_sub(amount);
        statement.balance = rest.ok_or(Refusal::InsufficientFunds)?;
        statement.paid_out += amount;
        let payee = self.accounts.get(payment.to.as_str());
        payee.send(Credit(payment.amount));
        Ok(())
    }

    fn pay_after(ms: NonZeroU64, ctx: &mut Ctx<Self>) {
        ctx.remind(REMINDER, Duration::from_millis(ms.get()), StandingOrderDue);
    }
}
