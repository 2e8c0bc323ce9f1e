//! An account that keeps its whole history, so that a test can check it.

use std::time::{Duration, SystemTime};

use qb_runtime::prelude::*;
use qb_runtime::{AskError, Entities, Entity};
use serde::{Deserialize, Serialize};

/// Every payment whose id this divides sets a reminder.
pub const REMINDED: u64 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Books {
    pub balance: i64,
    pub payments: Vec<Payment>,
    /// These three hold ids.
    pub credits: Vec<u64>,
    pub reminders: Vec<u64>,
    pub notes: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payment {
    pub id: u64,
    pub to: String,
    pub at: u64,
}

/// What a read has found, and when.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reading {
    pub payments: usize,
    pub last_id: Option<u64>,
    pub at: u64,
}

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

#[event(wire = "reminder")]
#[derive(Serialize, Deserialize)]
struct Reminder(u64);

#[event(wire = "note")]
#[derive(Serialize, Deserialize)]
pub struct Note(pub u64, pub String);

#[event(wire = "next_note", reply = u64)]
#[derive(Serialize, Deserialize)]
pub struct NextNote;

#[actor]
pub struct Account {
    books: Books,
    accounts: Entities<Account>,
    host: String,
    kept: Option<Reply<u64>>,
}

fn amount_of(id: u64) -> i64 {
    (id % 97 + 1) as i64
}

/// All hosts are on one machine, so they share this clock.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

#[actor(durable = self.books)]
impl Account {
    pub fn new(me: &Entity<Self>, host: &str) -> Self {
        Self {
            books: Books::default(),
            accounts: me.entities(),
            host: host.to_owned(),
            kept: None,
        }
    }

    /// Answers with the number of payments.
    #[call(wire)]
    pub fn pay(&mut self, id: u64, to: String, #[ctx] ctx: &mut Ctx<Self>) -> usize {
        self.books.balance -= amount_of(id);
        ctx.send_durably(&self.accounts.get(&to), Credit(id));
        if id.is_multiple_of(REMINDED) {
            ctx.remind(&id.to_string(), Duration::from_millis(300), Reminder(id));
        }
        self.books.payments.push(Payment { id, to, at: now() });
        self.books.payments.len()
    }

    #[on]
    fn credit(&mut self, Credit(id): Credit) {
        self.books.balance += amount_of(id);
        self.books.credits.push(id);
    }

    #[on]
    fn remind(&mut self, Reminder(id): Reminder) {
        self.books.reminders.push(id);
    }

    /// It also answers a `NextNote`.
    #[on]
    fn note(&mut self, Note(id, _): Note) {
        self.books.notes.push(id);
        if let Some(reply) = self.kept.take() {
            reply.send(id);
        }
    }

    #[on]
    fn next_note(&mut self, _: NextNote, reply: Reply<u64>) {
        self.kept = Some(reply);
    }

    /// Answers with the other account's number of payments.
    #[call(wire)]
    pub fn have_pay(&mut self, other: String, id: u64) -> impl Ask<Reply = usize> {
        self.books.notes.push(id);
        self.accounts.get(other).pay(id, "payee".to_owned())
    }

    #[call(wire)]
    pub fn note_and_read(&mut self, other: String, id: u64) -> impl Ask<Reply = Books> {
        self.books.notes.push(id);
        let other = self.accounts.get(other);
        other.send(Note(id, String::new()));
        other.books()
    }

    #[call(wire)]
    pub fn is_waiting(&self) -> bool {
        self.kept.is_some()
    }

    #[call(wire)]
    pub fn read(&self) -> Reading {
        let payments = &self.books.payments;
        Reading {
            payments: payments.len(),
            last_id: payments.last().map(|payment| payment.id),
            at: now(),
        }
    }

    #[call(wire)]
    pub fn books(&self) -> Books {
        self.books.clone()
    }

    #[call(wire)]
    pub fn host(&self) -> String {
        self.host.clone()
    }

    #[call(wire)]
    pub async fn host_of(&self, other: String) -> Result<String, String> {
        self.accounts
            .get(other)
            .host()
            .await
            .map_err(|error: AskError| error.to_string())
    }

    #[call(wire)]
    pub fn core(&self, #[ctx] ctx: &mut Ctx<Self>) -> usize {
        ctx.core()
    }

    #[call(wire)]
    pub fn time_left(&self, #[ctx] ctx: &mut Ctx<Self>) -> Option<Duration> {
        ctx.time_left()
    }

    #[call(wire)]
    pub fn fill(&self, bytes: usize) -> String {
        "x".repeat(bytes)
    }

    #[call(wire)]
    pub fn explode(&mut self) -> () {
        self.books.balance = 1;
        panic!("as planned");
    }

    #[call]
    pub fn nameless(&self) -> u64 {
        7
    }
}
