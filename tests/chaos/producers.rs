//! Producers that wait for room, and may give up.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake};

use crate::ledger::{Duty, Sender, Stream};
use crate::node::{Note, Stamp};
use crate::world::World;

/// Sends to an actor or a pool once it has room.
pub async fn offer(world: Arc<World>) {
    let pool = world.any_pool().filter(|_| world.one_in(3));
    let to = match &pool {
        Some(pool) => pool.members()[0],
        None => world.somebody_with_little_room(),
    };
    let token = world.ledger.token(Duty::Offer);
    let id = token.id;
    let note = Note(Stamp {
        token,
        from: Sender::Unordered,
        to: to.id(),
        stream: Stream::Plain,
    });
    let sent = match pool {
        Some(pool) => pool.send_async(note).await,
        None => to.send_async(note).await,
    };
    if sent.is_ok() {
        world.ledger.books().note_accepted(id);
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

struct Producer {
    send: Pin<Box<dyn Future<Output = ()>>>,
    woken: Arc<Woken>,
}

impl Producer {
    /// It is polled only when it was woken, so a lost wake-up leaves it waiting for ever.
    fn is_done(&mut self) -> bool {
        let waker = self.woken.clone().into();
        self.woken.0.swap(false, Ordering::SeqCst)
            && (self.send.as_mut().poll(&mut Context::from_waker(&waker))).is_ready()
    }
}

/// Those outside the engine.
#[derive(Default)]
pub struct Producers(Vec<Producer>);

impl Producers {
    pub fn add(&mut self, world: &Arc<World>) {
        let mut producer = Producer {
            send: Box::pin(offer(world.clone())),
            woken: Arc::new(Woken(true.into())),
        };
        if !producer.is_done() {
            self.0.push(producer);
        }
    }

    /// It may have been given a place already.
    pub fn let_one_give_up(&mut self, world: &World) {
        if !self.0.is_empty() {
            self.0.remove(world.roll(0..self.0.len()));
            world.ledger.books().tally.producers_gave_up += 1;
        }
    }

    pub fn poll(&mut self, world: &World) {
        let before = self.0.len();
        self.0.retain_mut(|producer| !producer.is_done());
        world.ledger.books().tally.producers_woken += (before - self.0.len()) as u64;
    }
}
