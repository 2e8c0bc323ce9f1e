//! Where a cluster plugs in: it says which keys are this process's, and takes the events for the others.
#![cfg_attr(not(all(feature = "nats", feature = "postgres")), allow(dead_code))]

use std::time::Duration;

use super::key::Key;
use crate::actor::Order;
use crate::outcome::{AskError, BoxError};
use crate::scheduler::{Promise, Rejection, ReplyTo};

/// What a commit must find in the store for a write to be applied.
#[derive(Clone, Copy)]
pub struct Fence {
    pub shard: i32,
    pub epoch: i64,
    /// The commit may hold up the shard's next owner for only a part of this.
    pub lease: Duration,
}

pub trait Router: Send + Sync {
    /// Whether new events for the key are handled here.
    fn accepts(&self, key: &Key) -> bool;

    /// Whether the key is still this process's, as far as it has heard. It may be on its way to another.
    fn holds(&self, key: &Key) -> bool;

    /// Whether it is certain that no other process serves the key now.
    fn has_lease(&self, key: &Key) -> bool;

    fn fence(&self, key: &Key) -> Fence;

    /// `core` is the key's home. It calls the user's `Serialize`.
    fn forward(&self, core: usize, event: Box<dyn Outgoing>);

    /// Has the next scan look for everything, as after a takeover.
    fn scan_again(&self);

    /// Whether this process still takes events from others, as it does during the handover of a shutdown.
    fn is_serving(&self) -> bool;

    /// Whether the asker is another process, which has kept its request.
    fn can_send_again(&self, asker: &ReplyTo) -> bool;

    /// Has such an asker take its request to the key's next owner.
    fn turn_away(&self, asker: ReplyTo);

    /// Tells the key's owner that it has stored events.
    fn announce_due(&self, key: Key);
    /// For how long the key has been this process's.
    fn held_for(&self, key: &Key) -> Duration;
    /// Returns an address, by which any host can `reply` to `waiter`.
    fn expect_reply(&self, waiter: Box<dyn ReplyWaiter>) -> String;
    /// Tells that waiter that a reply will come. Returns `false` if its process is gone.
    fn keep_waiting(&self, address: &str) -> bool;
    /// `reply` is JSON.
    fn reply(&self, address: &str, reply: Result<String, AskError>);
}

/// An ask that waits for the reply to a stored event.
pub trait ReplyWaiter: Send {
    fn is_waiting(&self) -> bool;
    /// A handler has its event.
    fn give_sign(&self);
    /// Whether its event has been seen since the last call, in the store or with a handler.
    fn take_sign(&self) -> bool;
    /// `reply` is JSON.
    fn answer(self: Box<Self>, reply: Result<&[u8], AskError>);
}

/// An event or a request that has not been handled, without its type.
pub trait Outgoing: Send {
    fn key(&self) -> &Key;

    fn reply(&self) -> &Promise;
    fn order(&self) -> Option<&Order>;

    /// Its wire name and its JSON.
    fn encode(&self) -> Result<(&'static str, String), BoxError>;

    /// Gives it to the key's directory again.
    fn send_here(self: Box<Self>);

    /// It surely was not handled, and is a dead letter.
    fn reject(self: Box<Self>, why: &Rejection);

    /// `reply` is JSON.
    fn answer(self: Box<Self>, reply: Result<&[u8], AskError>);
}
