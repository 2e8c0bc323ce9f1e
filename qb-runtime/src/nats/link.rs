//! The way out for imports, and the way back for their replies.

use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::open_asks::{OpenAsks, Settle};
use crate::outcome::BoxError;

pub const CLOSED: &str = "the bridge has closed";
pub const BUFFER_MIB: usize = 32;
/// What an entry of the buffer counts for beside its payload.
const ENTRY_BYTES: usize = 256;
/// async-nats announces a reconnection only to a callback, and that is the user's to set.
const RECONNECT_POLL: Duration = Duration::from_millis(20);

pub struct Link {
    pub client: Client,
    pub asks: OpenAsks,
    /// A reply's subject is this, a dot and the ask's token.
    inbox: String,
    /// One permit per free byte of the buffer.
    room: Arc<Semaphore>,
}

/// An event on its way to the server.
pub struct Outgoing {
    subject: Subject,
    payload: Vec<u8>,
    token: Option<u64>,
    room: Arc<OwnedSemaphorePermit>,
}

impl Link {
    pub fn new(client: Client) -> Self {
        Self {
            asks: OpenAsks::new(client.timeout()),
            inbox: client.new_inbox(),
            room: Arc::new(Semaphore::new(BUFFER_MIB << 20)),
            client,
        }
    }

    pub fn reply_subjects(&self) -> String {
        format!("{}.*", self.inbox)
    }

    pub fn is_connected(&self) -> bool {
        !self.room.is_closed() && self.client.connection_state() == State::Connected
    }

    /// Takes room in the buffer for `payload`, if there is any.
    pub fn admit(&self, subject: &Subject, payload: Vec<u8>) -> Option<Outgoing> {
        let bytes = u32::try_from(payload.len() + ENTRY_BYTES).ok()?;
        let room = Arc::clone(&self.room).try_acquire_many_owned(bytes).ok()?;
        Some(Outgoing {
            subject: subject.clone(),
            payload,
            token: None,
            room: Arc::new(room),
        })
    }

    /// Makes an ask of `event`. It keeps its room until it ends.
    pub fn expect_reply(&self, event: &mut Outgoing, settle: impl Settle) {
        let room = Arc::clone(&event.room);
        event.token = Some(self.asks.open(move |reply| {
            drop(room);
            settle(reply);
        }));
    }

    /// Publishes in order, until the outbox has no sender left.
    pub async fn publish(&self, outbox: &mut mpsc::UnboundedReceiver<Outgoing>) {
        while let Some(Outgoing {
            subject,
            payload,
            token,
            room: _held,
        }) = outbox.recv().await
        {
            // An ask that times out during an outage must not be delivered after it.
            let is_wanted = || token.is_none_or(|token| self.asks.is_open(token));
            while !self.is_connected() && is_wanted() {
                tokio::time::sleep(RECONNECT_POLL).await;
            }
            let published = match token {
                _ if !is_wanted() => continue,
                None => self.client.publish(subject.clone(), payload.into()).await,
                Some(token) => {
                    let reply = format!("{}.{token}", self.inbox);
                    self.client
                        .publish_with_reply(subject.clone(), reply, payload.into())
                        .await
                }
            };
            if let Err(error) = published {
                tracing::warn!(target: "qb", %subject, %error, "an event for NATS is lost");
            }
        }
    }

    /// Hands each reply to its ask, until the connection has closed for good.
    pub async fn receive(&self, mut replies: Subscriber) {
        while let Some(reply) = replies.next().await {
            if let Some(token) = reply
                .subject
                .rsplit('.')
                .next()
                .and_then(|token| token.parse().ok())
            {
                self.asks.answer(token, reply);
            }
        }
    }

    pub fn close(&self) {
        self.room.close();
        self.asks.close();
    }

    pub fn is_closed(&self) -> bool {
        self.room.is_closed()
    }
}

/// Returns once the server has acted on all that `client` sent before. `Client::flush` only empties the socket's buffer.
pub async fn round_trip(client: &Client) -> Result<(), BoxError> {
    let inbox = client.new_inbox();
    let mut echoes = client.subscribe(inbox.clone()).await?;
    // Under `no_echo`, what comes back is the server's word that nobody listens.
    client
        .publish_with_reply(inbox.clone(), inbox, Default::default())
        .await?;
    let limit = client.timeout().unwrap_or(Duration::MAX);
    match tokio::time::timeout(limit, echoes.next()).await {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(CLOSED.into()),
        Err(_) => Err(format!("the server did not confirm within {limit:?}; it is away, or this user may not use inboxes").into()),
    }
}
