//! The topic of each channel that has a subscriber.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use qb_runtime::net::bytes::{Bytes, BytesMut};
use qb_runtime::prelude::*;
use qb_runtime::{Handles, Topic};

use super::resp::Output::{Array, Bulk};

const UNPOISONED: &str = "nothing panics while the channels are locked";

/// Encoded once, for all its subscribers.
#[event]
#[derive(Clone)]
pub struct Message(pub Bytes);

/// Shared by the sessions, so that PUBLISH can answer with its count at once.
#[derive(Clone, Default)]
pub struct Channels(Arc<RwLock<HashMap<Vec<u8>, Topic<Message>>>>);

impl Channels {
    pub fn subscribe(&self, channel: &[u8], ctx: &mut Ctx<impl Handles<Message>>) {
        let mut topics = self.0.write().expect(UNPOISONED);
        ctx.subscribe(topics.entry(channel.to_vec()).or_default());
    }

    pub fn unsubscribe<A>(&self, channel: &[u8], ctx: &mut Ctx<A>) {
        let mut topics = self.0.write().expect(UNPOISONED);
        if let Some(topic) = topics.get(channel) {
            ctx.unsubscribe(topic);
            if topic.subscribers() == 0 {
                topics.remove(channel);
            }
        }
    }

    /// Returns how many subscribers get it.
    pub fn publish(&self, channel: &[u8], text: &[u8]) -> usize {
        self.0
            .read()
            .expect(UNPOISONED)
            .get(channel)
            .map_or(0, |topic| {
                let mut encoded = BytesMut::with_capacity(channel.len() + text.len() + 48);
                Array(&[Bulk(b"message"), Bulk(channel), Bulk(text)]).write(&mut encoded);
                topic.publish(Message(encoded.freeze()))
            })
    }
}
