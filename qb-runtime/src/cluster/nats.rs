//! A cluster's transport on a bridge's connection and thread.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_nats::{StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::courier::Command;
use super::node::Node;
use super::transport::{Packet, Transport};
use crate::nats::{
    Bridge, Buffer, CLOSED, Counters, Link, Phase, Spawner, check_publish, check_subscribe,
    round_trip,
};
use crate::outcome::BoxError;

enum Item {
    Packet(Packet),
    Flush(Box<dyn Send>),
}

pub struct Nats {
    pub link: Arc<Link>,
    pub spawner: Spawner,
    pub process: Arc<str>,
    /// `qb.<cluster>`.
    prefix: String,
    /// The senders' buffers bound it.
    items: UnboundedSender<Item>,
}

impl Nats {
    /// Returns once the server has the subscriptions, so "no responders" cannot come from a host that has a shard.
    pub fn open(
        bridge: &Bridge,
        cluster: &str,
        lease: Duration,
    ) -> Result<(Arc<Self>, [Subscriber; 2]), BoxError> {
        let ((link, spawner), (items, queue)) = (bridge.share(), unbounded_channel());
        if link.is_closed() {
            return Err(CLOSED.into());
        }
        link.liveness.watch(lease / 2);
        let inbox = link.client.new_inbox();
        let process = inbox.rsplit('.').next().unwrap_or(&inbox).into();
        let this = Arc::new(Self {
            link,
            spawner,
            process,
            prefix: format!("qb.{cluster}"),
            items,
        });
        let ((tell, subscribed), own) = (mpsc::channel(), this.clone());
        this.spawner.runtime.spawn(async move {
            let outcome = own.subscribe().await;
            let has_subscribed = outcome.is_ok();
            _ = tell.send(outcome);
            if has_subscribed {
                own.publish_all(queue).await;
            }
        });
        let subscriptions = subscribed.recv().unwrap_or_else(|_| Err(CLOSED.into()))?;
        Ok((this, subscriptions))
    }

    fn subject(&self, to: Option<&str>) -> Subject {
        match to {
            Some(process) => format!("{}.{process}.in", self.prefix).into(),
            None => format!("{}.all", self.prefix).into(),
        }
    }

    /// The server drops what a user may not send or hear, and tells no asker. Each ask would end as `Uncertain`.
    async fn subscribe(&self) -> Result<[Subscriber; 2], BoxError> {
        let Link {
            client,
            connector,
            inbox,
            ..
        } = &*self.link;
        let (all, to_self) = (self.subject(None), self.subject(Some(&self.process)));
        let own = format!("{}.{}.*", self.prefix, self.process).into();
        let (ping, replies) = (format!("{inbox}.0").into(), self.link.reply_subjects());
        let checked = tokio::try_join!(
            check_publish(connector, &to_self),
            check_publish(connector, &all),
            check_publish(connector, &ping),
            check_subscribe(connector, &own, None),
            check_subscribe(connector, &all, None),
            check_subscribe(connector, &replies, None),
        );
        checked.map_err(|why| {
            format!(
                "{why}; allow it to publish and subscribe to `{}.>` and to its inboxes",
                self.prefix
            )
        })?;
        let subscriptions = [client.subscribe(own).await?, client.subscribe(all).await?];
        round_trip(client).await?;
        Ok(subscriptions)
    }

    async fn publish_all(&self, mut queue: UnboundedReceiver<Item>) {
        let client = &self.link.client;
        while let Some(item) = queue.recv().await {
            match item {
                Item::Flush(_guard) => self.link.flush().await,
                // async-nats would keep it through an outage, and send it when its asker has given up.
                Item::Packet(_) if !self.link.is_connected() => {}
                // What fails here is lost like any other packet, and a probe finds that out.
                Item::Packet(Packet { to, token, payload }) => {
                    let subject = self.subject(to.as_deref());
                    _ = match token {
                        Some(token) => {
                            let reply = format!("{}.{}.{token}", self.prefix, self.process);
                            client.publish_with_reply(subject, reply, payload).await
                        }
                        None => client.publish(subject, payload).await,
                    };
                }
            }
        }
    }

    /// Runs until the bridge's thread ends.
    pub async fn receive_all(self: Arc<Self>, node: Arc<Node>, [own, all]: [Subscriber; 2]) {
        let receive = async {
            // A host's farewell must not overtake its replies.
            let mut messages = futures_util::stream::select_with_strategy(own, all, |()| {
                futures_util::stream::PollNext::Left
            });
            while let Some(message) = tokio::task::unconstrained(messages.next()).await {
                let token = || message.subject.rsplit('.').next()?.parse().ok();
                match message.status {
                    Some(StatusCode::NO_RESPONDERS) => token()
                        .into_iter()
                        .for_each(|token| node.command(Command::Undelivered(token))),
                    _ => node.command(Command::Receive(message.payload)),
                }
            }
        };
        let closing = async {
            self.link.reached(Phase::Closing).await;
            node.wakeup.set();
        };
        tokio::join!(receive, closing);
    }
}

impl Transport for Nats {
    fn send(&self, packet: Packet) {
        _ = self.items.send(Item::Packet(packet));
    }

    fn flush(&self, guard: Box<dyn Send>) {
        _ = self.items.send(Item::Flush(guard));
    }

    fn is_connected(&self) -> bool {
        self.link.is_connected()
    }

    fn silence(&self) -> Duration {
        self.link.liveness.silence()
    }

    fn is_closing(&self) -> bool {
        self.link.is_closing() || self.link.is_closed()
    }

    fn delay_closing(&self) -> watch::Receiver<()> {
        self.spawner.delay_closing()
    }

    fn max_payload(&self) -> usize {
        self.link.client.max_payload()
    }

    fn request_timeout(&self) -> Option<Duration> {
        self.link.client.timeout()
    }

    fn buffer(&self) -> &Buffer {
        &self.link.buffer
    }

    fn counters(&self) -> &Counters {
        &self.link.counters
    }
}
