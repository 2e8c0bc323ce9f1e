//! Finds out whether the server lets this user subscribe or publish to a subject.
//!
//! async-nats tells of a refusal only through its event callback, and the bridge's connection keeps the user's.
//! So each check makes a short connection of its own. If that fails, nothing is known, and the subject is used as it is.

use std::iter;

use async_nats::{Client, Event, Message, ServerError, Subject};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::connect::Connector;
use super::link::GRACE;
use super::subscription::{leave, round_trip, try_next};

/// The server checks the subject, and then refuses this reply subject, so it delivers nothing.
const RESERVED_REPLY: &str = "_R_.qb-permission-check";

/// The server's refusal, or else the messages that the trial subscription took from its queue group.
pub async fn check_subscribe(
    connector: &Connector,
    subject: &Subject,
    group: Option<&str>,
) -> Result<Vec<Message>, String> {
    let Some((client, errors)) = connect(connector).await else {
        return Ok(Vec::new());
    };
    let subscribed = match group {
        Some(group) => {
            client
                .queue_subscribe(subject.clone(), group.to_owned())
                .await
        }
        None => client.subscribe(subject.clone()).await,
    };
    let Ok(mut trial) = subscribed else {
        return Ok(Vec::new());
    };
    _ = tokio::time::timeout(GRACE, leave(&client, &mut trial)).await;
    let taken = iter::from_fn(|| try_next(&mut trial)).collect();
    drop((trial, client));
    refusal(
        errors,
        &format!("for Subscription to {:?}", subject.as_str()),
    )
    .await?;
    Ok(if group.is_some() { taken } else { Vec::new() })
}

/// The server's refusal, if there is one.
pub async fn check_publish(connector: &Connector, subject: &Subject) -> Result<(), String> {
    let Some((client, errors)) = connect(connector).await else {
        return Ok(());
    };
    _ = client
        .publish_with_reply(subject.clone(), RESERVED_REPLY, "not an event".into())
        .await;
    _ = tokio::time::timeout(GRACE, round_trip(&client)).await;
    drop(client);
    refusal(errors, &format!("for Publish to {:?}", subject.as_str())).await
}

async fn connect(connector: &Connector) -> Option<(Client, UnboundedReceiver<String>)> {
    let (sender, errors) = unbounded_channel();
    let connecting = connector.connect(|options| {
        options.max_reconnects(1).event_callback(move |event| {
            if let Event::ServerError(ServerError::Other(error)) = event {
                _ = sender.send(error);
            }
            async {}
        })
    });
    Some((
        tokio::time::timeout(GRACE, connecting).await.ok()?.ok()?,
        errors,
    ))
}

/// The channel ends with the connection, so the client must have been dropped.
async fn refusal(mut errors: UnboundedReceiver<String>, marker: &str) -> Result<(), String> {
    while let Ok(Some(error)) = tokio::time::timeout(GRACE, errors.recv()).await {
        if error.contains(marker) {
            return Err(format!(
                "this user has no permission, says the server: {error}"
            ));
        }
    }
    Ok(())
}
