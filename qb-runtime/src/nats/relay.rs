//! Publishes what arrives under a subject on a local topic.

use std::future;

use futures_util::future::join;
use serde::de::DeserializeOwned;

use super::intake::{Intake, Subscriptions};
use super::link::CLOSED;
use super::pace::{self, Pace};
use super::wire;
use crate::actor::Event;
use crate::group::Topic;
use crate::outcome::catch;
use crate::scheduler::Demand;

/// Runs until a shutdown begins or the bridge closes, and then publishes what it has received.
pub async fn run<E: Event + Clone + DeserializeOwned>(
    intake: Intake,
    subscriptions: Subscriptions,
    topic: Topic<E>,
) {
    let counters = &intake.link.counters;
    let publish_all = async {
        let mut pace = Pace::default();
        while let Some(message) = intake.pop().await {
            let cores = topic.core_entries();
            let room = async {
                pace.keep(&cores, message.payload.len()).await;
                for &target in cores.iter() {
                    // If the engine is closed, the publication becomes a dead letter.
                    _ = pace::admit(Demand {
                        sink: target.into(),
                        needs_capacity: false,
                    })
                    .await;
                }
            };
            let published = intake
                .link
                .unless_flushing(room)
                .await
                .ok_or_else(|| CLOSED.to_owned())
                .and_then(|()| {
                    let event = wire::decode::<E>(&message.payload)
                        .map_err(|why| format!("the payload {why}"))?;
                    // The event's `Clone` and `Drop` may run here.
                    catch(|| intake.in_trace(message.trace.as_deref(), || topic.publish(event)))
                        .map_err(|panic| panic.to_string())
                });
            match published {
                Ok(_) => counters.add_received(),
                Err(why) => counters.add_dropped(1, &intake.subject, why),
            }
        }
    };
    join(intake.fill(subscriptions, future::pending()), publish_all).await;
}
