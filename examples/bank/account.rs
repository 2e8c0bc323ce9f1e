//! An account: a durable entity that takes deposits, pays other accounts, and keeps a standing order.

use std::num::NonZeroU32;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::store::Log;
use qb_runtime::{Entities, Entity};
use serde::{Deserialize, Serialize};

use crate::requests::{InsufficientFunds, Line, Order, Payment, Receipt, StandingOrder};

const REMINDER: &str = "standing order";
const LINES_IN_PAGE: u64 = 50;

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

#[derive(Default, Serialize, Deserialize)]
struct Books {
    statement: Statement,
    #[serde(default)]
    carried_out: u64,
}

#[actor]
pub struct Account {
    books: Books,
    lines: Log<Line>,
    accounts: Entities<Account>,
}

#[actor(durable = self.books, rows = [self.lines])]
impl Account {
    /// An account that has never been used is empty.
    pub fn new(me: Entity<Self>) -> Self {
        Self {
            books: Books::default(),
            lines: Log::new("lines"),
            accounts: me.entities(),
        }
    }

    #[call(wire)]
    pub fn statement(&self) -> Statement {
        self.books.statement.clone()
    }

    #[call(wire, watch)]
    pub fn balance(&self) -> u64 {
        self.books.statement.balance
    }

    /// The lines from this number on.
    #[call(wire)]
    pub fn lines(&self, from: u64) -> impl Ask<Reply = Vec<Line>> {
        self.lines.read(from..from.saturating_add(LINES_IN_PAGE))
    }

    #[call(wire)]
    pub fn submit(
        &mut self,
        order: Order,
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> Result<Receipt, InsufficientFunds> {
        match order {
            Order::Deposit(deposit) => self.credit(Credit(deposit.amount)),
            Order::Pay(payment) => self.pay(&payment)?,
            Order::SetStanding(order) => {
                ctx.remind_every(
                    REMINDER,
                    Duration::from_millis(order.every_ms.get()),
                    StandingOrderDue,
                );
                self.books.statement.standing_order = Some(order);
            }
            Order::CancelStanding => {
                ctx.cancel_reminder(REMINDER);
                self.books.statement.standing_order = None;
            }
        }
        self.books.carried_out += 1;
        Ok(Receipt {
            number: self.books.carried_out,
            balance: self.balance(),
        })
    }

    #[on]
    fn credit(&mut self, Credit(amount): Credit) {
        let statement = &mut self.books.statement;
        statement.paid_in = statement.paid_in.strict_add(amount.get().into());
        statement.balance += u64::from(amount.get());
        self.lines.push(Line {
            amount: amount.get().into(),
            balance: statement.balance,
        });
    }

    /// A payment that the balance does not cover is skipped. After downtime, the order is paid once and not caught up.
    #[on]
    fn pay_standing_order(&mut self, _: StandingOrderDue) {
        if let Some(order) = self.books.statement.standing_order.clone() {
            _ = self.pay(&order.payment);
        }
    }

    /// The credit is stored by the same commit as the charge, so no crash can separate them.
    fn pay(&mut self, payment: &Payment) -> Result<(), InsufficientFunds> {
        let statement = &mut self.books.statement;
        let amount = u64::from(payment.amount.get());
        let rest = statement.balance.checked_sub(amount);
        statement.balance = rest.ok_or(InsufficientFunds)?;
        statement.paid_out += amount;
        self.lines.push(Line {
            amount: -i64::from(payment.amount.get()),
            balance: statement.balance,
        });
        let payee = self.accounts.get(payment.to.as_str());
        payee.send(Credit(payment.amount));
        Ok(())
    }
}
