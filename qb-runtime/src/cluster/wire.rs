//! A cluster's subjects and messages. Replies and errors are as the bridge has them.

use std::borrow::Cow;

use async_nats::{HeaderMap, Message, StatusCode, Subject};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::entity::stable_hash;

const NOT_OWNER_HEADER: &str = "Qb-Not-Owner";

pub fn changes_subject(cluster: &str) -> Subject {
    format!("qb.{cluster}.changes").into()
}

/// A shard and its epoch follow. The name of entities may be any text, so its hash stands for it.
pub fn host_prefix(cluster: &str, host: &str, entities: &str) -> String {
    format!(
        "qb.{cluster}.{host}.{:016x}",
        stable_hash(entities.as_bytes())
    )
}

pub fn shard_subject(host_prefix: &str, shard: usize, epoch: i64) -> Subject {
    format!("{host_prefix}.{shard}.{epoch}").into()
}

pub fn epoch_in(subject: &str) -> Option<i64> {
    subject.rsplit_once('.')?.1.parse().ok()
}

/// The first line of a message. The event's JSON follows it.
#[derive(Serialize, Deserialize)]
pub struct Head<'a> {
    #[serde(borrow)]
    pub key: Cow<'a, str>,
    /// The wire name. Without one, the message only says that the key has stored events.
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Cow<'a, str>>,
    /// A request is answered by its handler, and any other event when it has arrived.
    #[serde(default)]
    pub is_asked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_left_ms: Option<u64>,
    /// The durable entity that sent it, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<(Cow<'a, str>, i64)>,
}

impl<'a> Head<'a> {
    pub fn write(&self, json: &str) -> Bytes {
        let mut payload = Vec::with_capacity(128 + json.len());
        serde_json::to_writer(&mut payload, self).expect("it is text and numbers");
        payload.push(b'\n');
        payload.extend_from_slice(json.as_bytes());
        payload.into()
    }

    pub fn read(payload: &'a [u8]) -> serde_json::Result<(Self, &'a [u8])> {
        let end = payload.iter().position(|&byte| byte == b'\n');
        let (head, json) = payload.split_at(end.unwrap_or(payload.len()));
        Ok((serde_json::from_slice(head)?, json))
    }
}

pub fn not_owner() -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(NOT_OWNER_HEADER, "1");
    headers
}

/// Only these two answers mean that a message was not handled, and may be sent again.
pub fn was_turned_away(reply: &Message) -> bool {
    reply.status == Some(StatusCode::NO_RESPONDERS)
        || reply
            .headers
            .as_ref()
            .is_some_and(|headers| headers.get(NOT_OWNER_HEADER).is_some())
}
