//! What a client may order, and the memory of recent orders that makes it safe to send one again.

use std::collections::VecDeque;
use std::num::{NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};

/// How many request ids an account remembers. A retry is recognised until this many newer requests have reached the
/// same account, however long that takes; after that it is carried out as a new order. The ids are written with the
/// state at every change, so a bank with busier accounts would number each client's requests and keep only the last.
const REMEMBERED: usize = 64;
const MAX_NAME_BYTES: usize = 64;

/// Text of 1 to 64 bytes, which bounds what an account stores.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

/// Chosen by the client, and different for each of its orders to one account.
pub type RequestId = Name;

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.len() {
            1..=MAX_NAME_BYTES => Ok(Self(text)),
            bytes => Err(format!(
                "an account's name or a request's id has 1 to {MAX_NAME_BYTES} bytes, and this one has {bytes}"
            )),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Deposit {
    pub amount: NonZeroU32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Payment {
    pub to: Name,
    pub amount: NonZeroU32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StandingOrder {
    #[serde(flatten)]
    pub payment: Payment,
    pub every_ms: NonZeroU64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Deposit(Deposit),
    Pay(Payment),
    SetStanding(StandingOrder),
    CancelStanding,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Receipt {
    /// Counts the orders that the account has carried out, from 1.
    number: u64,
    /// Just after this order.
    balance: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Refusal {
    InsufficientFunds,
    /// The id has been used for a different order.
    IdReused,
}

pub type Answer = Result<Receipt, Refusal>;

/// An account's last orders with their answers, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Recent {
    orders: VecDeque<(RequestId, Order, Answer)>,
    carried_out: u64,
}

impl Recent {
    /// `None` if the id is new.
    pub fn answer_to(&self, id: &RequestId, order: &Order) -> Option<Answer> {
        let (_, first, answer) = self.orders.iter().find(|(known, ..)| known == id)?;
        Some(if first == order {
            *answer
        } else {
            Err(Refusal::IdReused)
        })
    }

    /// A refusal is kept too, so that a late copy of a declined payment is not paid.
    pub fn record(&mut self, id: RequestId, order: Order, balance: Result<u64, Refusal>) -> Answer {
        self.carried_out += u64::from(balance.is_ok());
        let number = self.carried_out;
        let answer = balance.map(|balance| Receipt { number, balance });
        if self.orders.len() == REMEMBERED {
            self.orders.pop_front();
        }
        self.orders.push_back((id, order, answer));
        answer
    }
}
