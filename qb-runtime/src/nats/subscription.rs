//! What the bridge needs of a subscription and async-nats does not offer.

use std::time::Duration;

use async_nats::{Client, Message, Subscriber};
use futures_util::{FutureExt, StreamExt};

use crate::outcome::BoxError;

/// A message that has arrived already. Tokio's budget is off, so `None` means that there is none.
pub fn try_next(subscriber: &mut Subscriber) -> Option<Message> {
    tokio::task::unconstrained(subscriber.next()).now_or_never()?
}

/// Ends the subscription at the server, and returns when all that was routed to it can be read from `subscriber`.
///
/// async-nats's `unsubscribe` and `drain` both discard messages that are under way. nats-server reads a count of more
/// than nine digits as none and unsubscribes at once, while the client goes on listening.
pub async fn leave(client: &Client, subscriber: &mut Subscriber) -> Result<(), BoxError> {
    subscriber.unsubscribe_after(u64::MAX).await?;
    round_trip(client).await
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
        Ok(None) => Err("the connection has closed".into()),
        Err(_) => Err(format!("the server did not confirm within {limit:?}; it is away, or this user may not use inboxes").into()),
    }
}
