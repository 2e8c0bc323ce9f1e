//! The task that takes events to other processes, and takes in theirs.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::inbound::{Hosted, Inbound};
use super::job::Job;
use super::node::Node;
use super::outbound::Outbound;
use super::wire::Message;
use crate::entity::ReplyWaiter;
use crate::outcome::{ActorId, catch};
use crate::scheduler::as_part_of_engine;
use crate::sys::Time;

/// After this many inputs, the thread's other tasks get a turn.
const INPUTS_PER_POLL: usize = 256;

pub enum Command {
    Host(Hosted),
    Send(Job),
    /// Nobody listens where the event with this token was sent.
    Undelivered(u64),
    Receive(Bytes),
    /// With the token of an ask whose request is a stored event, and who stands for its entity in errors.
    ExpectReply(u64, ActorId, Box<dyn ReplyWaiter>),
    /// Some key has a new owner or has opened here, or the node's progress has changed.
    Reroute,
}

struct Courier {
    node: Arc<Node>,
    outbound: Outbound,
    inbound: Inbound,
}

/// Runs until it is dropped.
pub async fn run(node: Arc<Node>, mut commands: mpsc::UnboundedReceiver<Command>) {
    let mut courier = Courier {
        outbound: Outbound::new(node.clone()),
        inbound: Inbound::new(node.clone()),
        node: node.clone(),
    };
    let (mut shutting_down, mut timer) = (
        pin!(Some(node.engine.shared.shutting_down())),
        None::<(Time, _)>,
    );
    poll_fn(|context| {
        if shutting_down
            .as_mut()
            .as_pin_mut()
            .is_some_and(|begun| begun.poll(context).is_ready())
        {
            shutting_down.set(None);
            node.wakeup.set();
        }
        // User code runs here: `Serialize`, `Deserialize` and `Drop`. The panic hook tells of a panic in it.
        let mut step = || {
            let reply = node
                .mailbox
                .take(context.waker())
                .map(|(leaf, reply)| courier.inbound.replied(leaf, reply));
            match commands.poll_recv(context) {
                Poll::Ready(Some(command)) => courier.obey(command),
                _ => return reply.is_none(),
            }
            false
        };
        let is_done =
            as_part_of_engine(|| (0..INPUTS_PER_POLL).any(|_| catch(&mut step).unwrap_or(false)));
        let next = as_part_of_engine(|| {
            catch(|| courier.do_what_is_due()).unwrap_or(Some(Time::default()))
        });
        if !is_done {
            context.waker().wake_by_ref();
        } else if let Some(next) = next.filter(|&next| {
            timer
                .as_ref()
                .is_none_or(|(set, _)| next < *set || *set <= node.now())
        }) {
            timer = Some((next, node.executor.wake_at(next, context.waker().clone())));
        }
        Poll::<()>::Pending
    })
    .await;
}

impl Courier {
    fn obey(&mut self, command: Command) {
        match command {
            Command::Host(hosted) => self.inbound.host(hosted),
            Command::Send(job) => {
                if let Some(job) = self.inbound.turn_away(job) {
                    self.outbound.begin(job);
                }
            }
            Command::Undelivered(token) => self.outbound.undelivered(token),
            Command::Receive(payload) => self.receive(&payload),
            Command::ExpectReply(token, directory, waiter) => {
                self.outbound.expect_reply(token, directory, waiter)
            }
            Command::Reroute => self.outbound.reroute(),
        }
    }

    fn receive(&mut self, payload: &[u8]) {
        match Message::read(payload) {
            Ok((Message::Event(envelope), json)) => self.inbound.receive(&envelope, json),
            Ok((Message::Due { entities, key }, _)) => self.inbound.announce(&entities, &key),
            Ok((Message::Probe(probe), _)) => self.inbound.probed(&probe),
            Ok((Message::Answer(token, verdict), body)) => {
                self.outbound.answered(token, verdict, body)
            }
            Ok((Message::StoredAnswer(token, verdict), body)) => {
                self.outbound.stored_event_answered(token, verdict, body)
            }
            Ok((Message::Alive { from, upto }, _)) => self.outbound.peers.is_alive(&from, upto),
            Ok((Message::Left { from, taken }, _)) => self
                .outbound
                .has_left(&from, taken.get(&*self.node.id).copied()),
            Ok((Message::Working(token), _)) => self.outbound.keep_waiting(token),
            Ok((Message::Changed, _)) => self.node.wakeup.set(),
            Err(error) => {
                let why = format_args!("the message cannot be read: {error}");
                self.node
                    .transport
                    .counters()
                    .add_dropped(1, &self.node.cluster, why);
            }
        }
    }

    /// Returns when there is more.
    fn do_what_is_due(&mut self) -> Option<Time> {
        let now = self.node.now();
        [
            self.outbound.do_what_is_due(now),
            self.inbound.do_what_is_due(now),
        ]
        .into_iter()
        .flatten()
        .min()
    }
}
