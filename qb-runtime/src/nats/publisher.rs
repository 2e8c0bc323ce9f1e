//! The task that publishes one import's events, in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_nats::client::traits::Publisher as _;
use async_nats::message::OutboundMessage;
use tokio::time::sleep;

use super::link::{CLOSED, Link};
use super::open_asks::NoAnswer;
use super::outbox::{Outbox, Outgoing};
use super::refusals::Refusals;
use super::window::Window;
use super::wire::{self, Sharing};

/// async-nats announces a reconnection only to a callback, and that is the user's to set.
const RECONNECT_POLL: Duration = Duration::from_millis(20);
/// async-nats bounds its own queue only in messages, and sends it even after an outage. So it is kept to this.
const BYTES_PER_FLUSH: usize = 256 << 10;

pub struct Publisher {
    link: Arc<Link>,
    outbox: Arc<Outbox>,
    sharing: Sharing,
    /// An event has left the outbox and is not published yet.
    holds_event: AtomicBool,
}

impl Publisher {
    pub fn new(link: Arc<Link>, outbox: Arc<Outbox>, sharing: Sharing) -> Self {
        Self {
            link,
            outbox,
            sharing,
            holds_event: AtomicBool::new(false),
        }
    }

    /// Ends when the import has, and its events are sent.
    pub async fn run(self) {
        let refusals = Refusals::new(&self.link, &self.outbox);
        tokio::select! {
            biased;
            () = self.publish_all(&refusals) => {}
            () = refusals.watch() => {}
        }
    }

    async fn publish_all(&self, refusals: &Refusals<'_>) {
        let (link, subject) = (&*self.link, &self.outbox.subject);
        let (mut window, mut unflushed) = (None::<Window<'_>>, 0);
        while let Some(event) = self.outbox.pop().await {
            self.holds_event.store(true, Relaxed);
            let (cost, token) = (wire::cost(event.payload.len()), event.token);
            // An ask needs no window, since an exporter with no room tells its asker.
            if token.is_none() && window.is_none() {
                window = Window::open(link, subject, self.sharing).await;
            }
            let mut window = window.as_mut().filter(|_| token.is_none());
            if let Some(window) = window.as_mut().filter(|window| !window.is_open()) {
                window.wait_until_open().await;
            }
            let published = self.publish(event).await;
            self.holds_event.store(false, Relaxed);
            if let Err(why) = published {
                link.counters.add_dropped(1, subject, &why);
                if let Some(asker) = token.and_then(|token| link.asks.take(token)) {
                    asker.settle(Err(NoAnswer::Refused(why)));
                }
                continue;
            }
            link.counters.add_sent();
            refusals.note_published(token);
            if let Some(window) = window {
                window.add_sent(cost).await;
            }
            unflushed += cost;
            if unflushed >= BYTES_PER_FLUSH {
                unflushed = 0;
                _ = link.client.flush().await;
            }
        }
    }

    async fn publish(&self, event: Outgoing) -> Result<(), String> {
        let link = &*self.link;
        let Outgoing {
            payload,
            token,
            deadline,
            trace,
            connects,
            reservation: _reservation,
        } = event;
        loop {
            let is_connected = link.is_connected();
            let has_seen_outage = !is_connected || link.connects() != connects;
            let is_wanted = |token| match has_seen_outage {
                true => {
                    link.asks.is_awaited(token)
                        && deadline.is_none_or(|deadline| Instant::now() < deadline)
                }
                false => link.asks.is_open(token),
            };
            if !token.is_none_or(is_wanted) {
                // Its asker has had an error already, or is about to.
                if let Some(asker) = token.and_then(|token| link.asks.take(token)) {
                    asker.settle(Err(NoAnswer::Unsent));
                }
                return Err("its ask ended before it could be sent".to_owned());
            } else if is_connected {
                break;
            }
            sleep(RECONNECT_POLL).await;
        }
        let room = || link.client.max_payload().saturating_sub(payload.len());
        let message = OutboundMessage {
            subject: self.outbox.subject.clone(),
            reply: token.map(|token| format!("{}.{token}", link.inbox).into()),
            headers: wire::write_headers(deadline, trace.as_deref(), room),
            payload: payload.into(),
        };
        link.client
            .publish_message(message)
            .await
            .map_err(|error| error.to_string())
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let unsent = self.outbox.discard() as u64 + u64::from(*self.holds_event.get_mut());
        self.link
            .counters
            .add_dropped(unsent, &self.outbox.subject, CLOSED);
    }
}
