//! What a client may order, and what it is told.

use std::num::{NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 64;

/// Text of 1 to 64 bytes, which bounds what an account stores.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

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
                "an account's name has 1 to {MAX_NAME_BYTES} bytes, and this one has {bytes}"
            )),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Deposit {
    pub amount: NonZeroU32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Payment {
    pub to: Name,
    pub amount: NonZeroU32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StandingOrder {
    #[serde(flatten)]
    pub payment: Payment,
    pub every_ms: NonZeroU64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Deposit(Deposit),
    Pay(Payment),
    SetStanding(StandingOrder),
    CancelStanding,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Receipt {
    /// Counts the orders that the account has carried out, from 1.
    pub number: u64,
    /// Just after this order.
    pub balance: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct InsufficientFunds;

/// One line of a statement.
#[derive(Serialize, Deserialize)]
pub struct Line {
    /// Negative for a payment.
    pub amount: i64,
    pub balance: u64,
}
