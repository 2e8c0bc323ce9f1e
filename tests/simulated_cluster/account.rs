//! An account that keeps its whole history, and has a call for each way of being busy.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};
use serde::{Deserialize, Serialize};

/// Every payment whose id this divides sets a reminder.
pub const REMINDED: u64 = 4;

/// Orders what happens on all hosts, whatever their clocks say.
#[derive(Clone, Default)]
pub struct Moments(Arc<AtomicU64>);

impl Moments {
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Books {
    pub payments: Vec<Payment>,
    /// These three hold ids.
    pub credits: Vec<u64>,
    pub reminders: Vec<u64>,
    pub notes: Vec<u64>,
    cover: Cover,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Cover {
    #[default]
    Blank,
    Signed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payment {
    pub id: u64,
    pub to: u64,
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub payments: usize,
    pub last_id: Option<u64>,
    pub at: u64,
}

#[event(wire = "reminder")]
#[derive(Serialize, Deserialize)]
struct Reminder(u64);

/// Is answered by the next credit.
#[event(wire = "poll", reply = u64)]
#[derive(Serialize, Deserialize)]
pub struct NextCredit;

/// Takes a note, and has the account `via` send a credit back, which answers it.
#[event(wire = "round trip", reply = u64)]
#[derive(Serialize, Deserialize)]
pub struct RoundTrip {
    pub id: u64,
    pub via: u64,
}

/// Takes a note, and is answered by a child after this long.
#[event(wire = "delegate", reply = u64)]
#[derive(Serialize, Deserialize)]
pub struct Delegate(pub u64, pub Duration);

#[actor]
struct Worker(Option<Reply<u64>>, u64, Duration);

#[actor]
impl Worker {
    #[on_start]
    async fn work(&mut self, ctx: &mut Ctx<Self>) {
        ask::sleep(self.2).await.unwrap();
        self.0.take().unwrap().send(self.1);
        ctx.stop();
    }
}

#[actor]
pub struct Account {
    books: Books,
    me: Entity<Account>,
    host: String,
    moments: Moments,
    polls: Vec<Reply<u64>>,
}

#[actor(durable = self.books, state = self.books.cover)]
impl Account {
    pub fn new(me: Entity<Self>, host: &str, moments: &Moments) -> Self {
        Self {
            books: Books::default(),
            me,
            host: host.to_owned(),
            moments: moments.clone(),
            polls: Vec::new(),
        }
    }

    fn all(&self) -> Entities<Self> {
        self.me.entities()
    }

    /// Answers with the number of payments.
    #[call(wire)]
    pub fn pay(&mut self, id: u64, to: u64, #[ctx] ctx: &mut Ctx<Self>) -> usize {
        self.all().get(to).credit(id);
        if id.is_multiple_of(REMINDED) {
            ctx.remind(&id.to_string(), Duration::from_millis(300), Reminder(id));
        }
        self.books.payments.push(Payment {
            id,
            to,
            at: self.moments.next(),
        });
        self.books.payments.len()
    }

    #[call(wire)]
    pub fn credit(&mut self, id: u64) {
        self.books.credits.push(id);
        self.polls.drain(..).for_each(|poll| poll.send(id));
    }

    #[on]
    fn remind(&mut self, Reminder(id): Reminder) {
        self.books.reminders.push(id);
    }

    #[on]
    fn poll(&mut self, _: NextCredit, reply: Reply<u64>) {
        self.polls.push(reply);
    }

    #[on]
    fn round_trip(&mut self, RoundTrip { id, via }: RoundTrip, reply: Reply<u64>) {
        self.books.notes.push(id);
        self.polls.push(reply);
        self.all()
            .get(via)
            .credit_slowly(id, self.me.key().as_str().parse().unwrap());
    }

    #[call(wire)]
    pub async fn credit_slowly(&mut self, id: u64, to: u64) {
        ask::sleep(Duration::from_millis(300)).await.unwrap();
        self.all().get(to).credit(id);
    }

    #[on]
    fn delegate(&mut self, Delegate(id, time): Delegate, reply: Reply<u64>, ctx: &mut Ctx<Self>) {
        self.books.notes.push(id);
        ctx.spawn_on(id as usize % 2, move || Worker(Some(reply), id, time));
    }

    #[call(wire)]
    pub async fn note_slowly(&mut self, id: u64, time: Duration) -> u64 {
        ask::sleep(time).await.unwrap();
        self.books.notes.push(id);
        id
    }

    #[call(wire)]
    pub fn note(&mut self, id: u64) -> u64 {
        self.books.notes.push(id);
        id
    }

    #[call(Cover::Signed, else = postpone, wire)]
    pub fn note_when_signed(&mut self, id: u64) -> u64 {
        self.note(id)
    }

    /// Stores `note_when_signed` for another account.
    #[call(wire)]
    pub fn have_note(&mut self, id: u64, to: u64) -> () {
        self.all().get(to).send(AccountNoteWhenSigned { id });
    }

    /// These two ask for a write, which is stored.
    #[call(wire)]
    pub fn poll_of(&self, other: u64) -> impl Ask<Reply = u64> {
        self.all().get(other).ask(NextCredit)
    }

    #[call(wire)]
    pub fn signed_note_of(&self, other: u64) -> impl Ask<Reply = u64> {
        self.all().get(other).note_when_signed(other)
    }

    #[call(wire)]
    pub fn sign(&mut self) -> () {
        self.books.cover = Cover::Signed;
    }

    #[call(wire)]
    pub fn read(&self) -> Reading {
        let payments = &self.books.payments;
        Reading {
            payments: payments.len(),
            last_id: payments.last().map(|payment| payment.id),
            at: self.moments.next(),
        }
    }

    #[call(wire)]
    pub fn books(&self) -> Books {
        self.books.clone()
    }

    /// Its host and its core.
    #[call(wire)]
    pub fn place(&self, #[ctx] ctx: &mut Ctx<Self>) -> (String, usize) {
        (self.host.clone(), ctx.core())
    }
}
