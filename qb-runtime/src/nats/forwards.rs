//! Exports that send what they receive straight back to NATS, so that one which would close a circle is refused.

use std::collections::HashMap;
use std::sync::{Arc, Weak, mpsc};

use async_nats::Client;
use parking_lot::Mutex;

use super::link::Link;
use super::subject;
use super::subscription::{round_trip, try_next};
use super::worker::BridgeThread;
use crate::outcome::{ActorId, BoxError};

/// What stands for a subject in this process.
#[derive(PartialEq, Eq, Hash)]
pub enum Imported {
    Recipient(ActorId),
    /// By its address, which is not reused while its bridge is open.
    Topic(usize),
}

/// A subject on one bridge.
#[derive(Clone)]
pub struct Endpoint {
    link: Weak<Link>,
    subject: String,
}

impl Endpoint {
    pub fn new(link: &Arc<Link>, subject: &str) -> Self {
        Self {
            link: Arc::downgrade(link),
            subject: subject.to_owned(),
        }
    }

    fn open_link(&self) -> Option<Arc<Link>> {
        self.link.upgrade().filter(|link| !link.is_closed())
    }

    /// Whether a subscription here gets what is published at `source`. It may block, to ask the servers.
    fn receives(&self, source: &Self, worker: &BridgeThread) -> bool {
        let links = self.open_link().zip(source.open_link());
        let Some((listener, speaker)) =
            links.filter(|_| subject::matches(&self.subject, &source.subject))
        else {
            return false;
        };
        if Arc::ptr_eq(&listener, &speaker) {
            return true;
        }
        let (tell, told) = mpsc::channel();
        worker.spawn_receiver(async move {
            _ = tell.send(hears(&listener.client, &speaker.client).await);
        });
        matches!(told.recv(), Ok(Ok(true)))
    }
}

/// Only a trial tells: two servers may be one cluster, and one server may keep two accounts apart.
async fn hears(listener: &Client, speaker: &Client) -> Result<bool, BoxError> {
    let inbox = listener.new_inbox();
    let mut heard = listener.subscribe(inbox.clone()).await?;
    round_trip(listener).await?;
    speaker.publish(inbox, Default::default()).await?;
    round_trip(speaker).await?;
    round_trip(listener).await?;
    Ok(try_next(&mut heard).is_some())
}

/// It counts for as long as its export holds it.
pub struct Forward {
    pub from: Endpoint,
    pub to: Endpoint,
}

/// Of all the bridges of one engine.
#[derive(Default)]
pub struct Forwards {
    imported: Mutex<HashMap<Imported, Endpoint>>,
    forwards: Mutex<Vec<Weak<Forward>>>,
}

impl Forwards {
    pub fn add_import(&self, imported: Imported, place: Endpoint) {
        self.imported.lock().insert(imported, place);
    }

    pub fn place_of(&self, imported: Imported) -> Option<Endpoint> {
        self.imported.lock().get(&imported).cloned()
    }

    pub fn forget_closed_bridges(&self) {
        let mut imported = self.imported.lock();
        imported.retain(|_, place| place.link.strong_count() > 0);
    }

    /// Fails if what `new` publishes would come back to it.
    pub fn add(&self, new: Forward, worker: &BridgeThread) -> Result<Arc<Forward>, BoxError> {
        let mut forwards = self.forwards.lock();
        forwards.retain(|forward| forward.strong_count() > 0);
        let mut unvisited: Vec<_> = forwards.iter().filter_map(Weak::upgrade).collect();
        let new = Arc::new(new);
        let mut reached = vec![new.clone()];
        while let Some(last) = reached.pop() {
            if new.from.receives(&last.to, worker) {
                return Err(format!(
                    "what arrives as {:?} would be sent on as {:?} and arrive again, for ever; use another subject for one of the two",
                    new.from.subject, last.to.subject
                )
                .into());
            }
            reached.extend(unvisited.extract_if(.., |next| next.from.receives(&last.to, worker)));
        }
        forwards.push(Arc::downgrade(&new));
        Ok(new)
    }
}
