//! Takes in what other processes send to this host, and answers it.
//!
//! It remembers what became of each event until a probe shows that the sender knows. So it handles none twice, and can
//! repeat an answer that was lost.

use std::any::Any;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::watch;

use super::job::Job;
use super::node::{Name, Node, Progress};
use super::wire::{Answer, Envelope, MAX_ANSWER_LINE, Message, Probe, Verdict};
use crate::actor::{Order, WireHandler};
use crate::database::{EntityName, Store};
use crate::entity::{EntitySet, Key};
use crate::nats::{GRACE, WireError, time_to_answer};
use crate::outcome::{AskError, AskErrorKind, BoxError, catch};
use crate::scheduler::{Demand, Port, ReplyTo, Signal, Sink, in_span, trace_context};
use crate::sys::Time;

const ROOM_POLL: Duration = Duration::from_millis(5);
/// Of the replies that are kept in case they were lost.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// A sender probes while it waits, so one that is silent for so long has probably died.
const AWAITED_FOR: Duration = Duration::from_secs(60);
/// A sender that has been silent for so long has given up all that it had sent.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// The reply of an entity that is moving, to a request that can go to its next owner.
pub struct TurnedAway;

/// The entities of one name on this host.
pub struct Hosted {
    pub name: Arc<Name>,
    pub set: Arc<EntitySet>,
    pub store: Store,
    pub format: crate::durable::Format,
    /// The bridge and the shutdown wait for these.
    pub _awaited: (watch::Receiver<()>, watch::Receiver<Progress>),
}

#[derive(Default)]
struct Sender {
    events: BTreeMap<u64, Fate>,
    last_taken: u64,
    /// An event up to this token that comes now has been turned away or given up.
    probed: u64,
    heard_at: Time,
}

enum Fate {
    /// With its leaf, if it is a request.
    Open(Option<u32>),
    Answered(Answer),
    /// Its reply was too much to keep, or its sender had gone silent.
    Forgotten,
}

struct Request {
    sender: Arc<str>,
    token: u64,
    handler: &'static WireHandler,
}

pub struct Inbound {
    node: Arc<Node>,
    hosted: BTreeMap<Arc<str>, Hosted>,
    senders: BTreeMap<Arc<str>, Sender>,
    kept_bytes: usize,
    /// By leaf.
    requests: FxHashMap<u32, Request>,
    last_leaf: u32,
    /// Events that have been passed on to a key without room. Their senders hear later, which holds them back.
    unacknowledged: Vec<(Sink, Arc<str>, u64)>,
    next_room_poll: Time,
    next_sweep: Time,
    ending_since: Option<Time>,
}

fn has_room(sink: Sink) -> bool {
    let demand = Demand {
        sink,
        needs_capacity: false,
    };
    Port::of(sink.actor).inbox.try_admit(demand, false) != Ok(None)
}

/// The outer error is the ask's own, and the inner says why the reply has no JSON form.
pub fn answer_of(reply: Result<Result<String, BoxError>, AskError>, node: &Node) -> Answer {
    let (limit, is_ending) = (node.transport.max_payload(), node.is_ending());
    let why = match reply {
        Ok(Ok(json)) if json.len() + MAX_ANSWER_LINE <= limit => {
            return Answer(Verdict::Replied, json.into_bytes());
        }
        // Its entity has ended with the request's `Reply` in hand.
        Err(error)
            if error.kind() == AskErrorKind::Gone && error.may_have_had_effect() && is_ending =>
        {
            let why = format!(
                "its host shut down after the request was handled, and before it was answered: {error}"
            );
            return Answer::failed(&WireError::new(AskErrorKind::Uncertain, &why), limit);
        }
        Err(error) => return Answer::failed(&error.into(), limit),
        Ok(Ok(json)) => format!(
            "has {} bytes as JSON, over the NATS server's limit of {limit}",
            json.len()
        ),
        Ok(Err(error)) => format!("has no JSON form: {error}"),
    };
    // The turn has been stored, so the asker must not take this for a failure that changed nothing.
    Answer::failed(
        &WireError::new(
            AskErrorKind::Uncertain,
            &format!("it was handled, but the reply {why}"),
        ),
        limit,
    )
}

impl Inbound {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            node,
            hosted: BTreeMap::new(),
            senders: BTreeMap::new(),
            kept_bytes: 0,
            requests: FxHashMap::default(),
            last_leaf: 0,
            unacknowledged: Vec::new(),
            next_room_poll: Time::default(),
            next_sweep: Time::default(),
            ending_since: None,
        }
    }

    pub fn host(&mut self, hosted: Hosted) {
        self.hosted.insert(hosted.set.name.clone(), hosted);
    }

    fn sender(&mut self, id: &str) -> (Arc<str>, &mut Sender) {
        let id = self
            .senders
            .get_key_value(id)
            .map_or_else(|| id.into(), |(id, _)| id.clone());
        let sender = self.senders.entry(id.clone()).or_default();
        sender.heard_at = self.node.now();
        (id, sender)
    }

    pub fn announce(&self, entities: &str, key: &str) {
        let key = Key::from(key);
        if let Some(hosted) = self
            .hosted
            .get(entities)
            .filter(|hosted| !key.is_too_long() && hosted.name.holdings.has_lease(&key))
        {
            hosted.store.announce(&EntityName {
                entities: hosted.set.name.clone(),
                key,
            });
        }
    }

    pub fn receive(&mut self, envelope: &Envelope<'_>, json: &[u8]) {
        let (token, (id, sender)) = (envelope.token, self.sender(&envelope.from));
        if token <= sender.probed || sender.events.contains_key(&token) {
            return;
        }
        match self.pass_on(&id, envelope, json) {
            Ok((sink, leaf)) => {
                self.node.transport.counters().add_received();
                let sender = self.sender(&id).1;
                sender.last_taken = sender.last_taken.max(token);
                sender.events.insert(token, Fate::Open(leaf));
                match leaf {
                    Some(_) => {}
                    None if has_room(sink) => {
                        self.answer(&id, token, Answer::bare(Verdict::Accepted))
                    }
                    None => self.unacknowledged.push((sink, id, token)),
                }
            }
            Err(refusal) => self.answer(&id, token, refusal),
        }
    }

    /// Returns where the event waits now, and the leaf of a request.
    fn pass_on(
        &mut self,
        sender: &Arc<str>,
        envelope: &Envelope<'_>,
        json: &[u8],
    ) -> Result<(Sink, Option<u32>), Answer> {
        let (node, key) = (&self.node, Key::from(&*envelope.key));
        // A shutdown must not find the engine quiet between the check and the event's arrival.
        let _hold = node.engine.hold();
        let Some(hosted) = self
            .hosted
            .get(&*envelope.entities)
            .filter(|hosted| hosted.name.holdings.has_lease(&key))
        else {
            return Err(Answer::bare(Verdict::TurnedAway));
        };
        if node.progress() != Progress::Serving || !hosted.name.holdings.accepts(&key) {
            return Err(Answer::bare(Verdict::Moving));
        }
        let refuse = |kind, why: String| {
            node.transport
                .counters()
                .add_dropped(1, &envelope.entities, &why);
            Answer::failed(
                &WireError::new(kind, &why).without_effect(),
                node.transport.max_payload(),
            )
        };
        let Envelope {
            entities,
            wire,
            token,
            ..
        } = envelope;
        let handler = hosted.format.handler(wire).ok_or_else(|| {
            refuse(AskErrorKind::Unhandled, format!("its {entities:?} have no handler for the wire name {wire:?}; it may run another version"))
        })?;
        let leaf = envelope.is_asked.then(|| {
            loop {
                self.last_leaf = self.last_leaf.wrapping_add(1);
                if !self.requests.contains_key(&self.last_leaf) {
                    break self.last_leaf;
                }
            }
        });
        let reply = leaf.map_or(ReplyTo::Nowhere, |leaf| {
            let (reply, clock) = (
                ReplyTo::Mailbox {
                    mailbox: node.mailbox.clone(),
                    leaf,
                },
                &node.engine.shared.clock,
            );
            match envelope.time_left_ms {
                Some(left) => {
                    reply.with_deadline(clock.clone(), clock.now().after(time_to_answer(left)))
                }
                None => reply,
            }
        });
        let order = envelope.order.as_ref().map(|(sender, sent)| {
            Box::new(Order {
                sender: (**sender).into(),
                sent: *sent,
                _in_transit: None,
            })
        });
        let directory = hosted.set.directories[hosted.set.home_of(&key)];
        let span =
            trace_context::resume(envelope.trace.as_deref(), format_args!("{entities} {wire}"));
        let receive = || (handler.receive)(directory, key.as_str(), json, reply, order);
        catch(|| in_span(span.as_ref(), receive))
            .unwrap_or_else(|panic| Err(panic.to_string().into()))
            .map_err(|error| {
                refuse(
                    AskErrorKind::Refused,
                    format!("it cannot read the event {wire:?}: {error}"),
                )
            })?;
        self.requests.extend(leaf.map(|leaf| {
            (
                leaf,
                Request {
                    sender: sender.clone(),
                    token: *token,
                    handler,
                },
            )
        }));
        Ok((key.sink(directory), leaf))
    }

    fn answer(&mut self, id: &Arc<str>, token: u64, answer: Answer) {
        let counters = self.node.transport.counters();
        counters.add_sent();
        counters.add_progress();
        self.node.send(
            Some(id.clone()),
            &Message::Answer(token, answer.0),
            &answer.1,
        );
        let fate = if self.kept_bytes + answer.1.len() <= MAX_KEPT_BYTES {
            Fate::Answered(answer)
        } else {
            Fate::Forgotten
        };
        self.kept_bytes += fate.bytes();
        self.sender(id).1.events.insert(token, fate);
    }

    pub fn replied(&mut self, leaf: u32, mut reply: Box<dyn Any + Send>) {
        let Some(Request {
            sender,
            token,
            handler,
        }) = self.requests.remove(&leaf)
        else {
            return;
        };
        let answer = if reply.is::<Option<Result<TurnedAway, AskError>>>() {
            Answer::bare(Verdict::Moving)
        } else {
            let encoded = catch(move || {
                (handler.encode_reply)(Signal {
                    leaf,
                    value: &mut *reply,
                })
            });
            answer_of(
                encoded.unwrap_or_else(|panic| Ok(Err(panic.to_string().into()))),
                &self.node,
            )
        };
        self.answer(&sender, token, answer);
    }

    /// A request of another process that cannot be handled here goes back, so that this one need not stay for its answer.
    pub fn turn_away(&mut self, mut job: Job) -> Option<Job> {
        let leaf = job.event().reply().reply_to().leaf_in(&self.node.mailbox);
        let Some(Request { sender, token, .. }) = leaf.and_then(|leaf| self.requests.remove(&leaf))
        else {
            return Some(job);
        };
        self.answer(&sender, token, Answer::bare(Verdict::Moving));
        job.take_event()
            .answer(Err(AskError::new(AskErrorKind::Unavailable)));
        None
    }

    pub fn probed(&mut self, probe: &Probe) {
        let (node, (id, sender)) = (self.node.clone(), self.sender(&probe.from));
        sender.probed = sender.probed.max(probe.upto);
        let is_needed = |token: &u64| {
            probe
                .open
                .binary_search_by_key(token, |open| open.0)
                .is_ok()
        };
        let range = probe.after.saturating_add(1)..=probe.upto;
        let unneeded = match range.is_empty() {
            true => Vec::new(),
            false => Vec::from_iter(
                sender
                    .events
                    .extract_if(range, |token, _| !is_needed(token)),
            ),
        };
        let (mut answers, mut unawaited) = (Vec::new(), Vec::new());
        for &(token, has_left) in &probe.open {
            match sender.events.get(&token) {
                Some(Fate::Open(Some(leaf))) if has_left => {
                    unawaited.push(*leaf);
                    answers.push((token, Answer::bare(Verdict::Accepted)));
                }
                Some(Fate::Open(_)) => {}
                Some(Fate::Answered(Answer(verdict, body))) => {
                    node.send(Some(id.clone()), &Message::Answer(token, *verdict), body)
                }
                Some(Fate::Forgotten) => {
                    let error = WireError::new(
                        AskErrorKind::Uncertain,
                        "it was answered, but the answer was lost",
                    );
                    answers.push((token, Answer::failed(&error, node.transport.max_payload())));
                }
                None => answers.push((token, Answer::bare(Verdict::TurnedAway))),
            }
        }
        for (_, fate) in unneeded {
            self.kept_bytes -= fate.bytes();
            if let Fate::Open(leaf) = fate {
                unawaited.extend(leaf);
            }
        }
        unawaited.into_iter().for_each(|leaf| self.cancel(leaf));
        for (token, answer) in answers {
            self.answer(&id, token, answer);
        }
        node.send(
            Some(id),
            &Message::Alive {
                from: node.id.to_string(),
                upto: probe.upto,
            },
            &[],
        );
    }

    /// From now on this host answers for the request, as for an event that was sent.
    fn cancel(&mut self, leaf: u32) {
        if self.requests.remove(&leaf).is_some() {
            ReplyTo::Mailbox {
                mailbox: self.node.mailbox.clone(),
                leaf,
            }
            .cancel();
        }
    }

    /// Lets go of what is kept for senders that have gone silent.
    fn sweep(&mut self, now: Time) {
        let silent = self
            .senders
            .values_mut()
            .filter(|sender| now.since(sender.heard_at) >= AWAITED_FOR);
        let fates = silent.flat_map(|sender| sender.events.values_mut());
        for fate in Vec::from_iter(fates.map(|fate| mem::replace(fate, Fate::Forgotten))) {
            self.kept_bytes -= fate.bytes();
            if let Fate::Open(Some(leaf)) = fate {
                self.cancel(leaf);
            }
        }
        self.senders
            .retain(|_, sender| now.since(sender.heard_at) < REMEMBERED_FOR);
    }

    /// Returns when there is more to do.
    pub fn do_what_is_due(&mut self, now: Time) -> Option<Time> {
        if now >= self.next_sweep {
            self.next_sweep = now.after(AWAITED_FOR / 2);
            self.sweep(now);
        }
        let is_ending = !self.hosted.is_empty() && self.node.progress() == Progress::Ending;
        if !self.unacknowledged.is_empty() && (is_ending || now >= self.next_room_poll) {
            self.next_room_poll = now.after(ROOM_POLL);
            let mut rooms = FxHashMap::default();
            let due = self.unacknowledged.extract_if(.., |(sink, ..)| {
                is_ending || *rooms.entry(*sink).or_insert_with(|| has_room(*sink))
            });
            for (_, id, token) in Vec::from_iter(due) {
                self.answer(&id, token, Answer::bare(Verdict::Accepted));
            }
        }
        if !is_ending {
            let room_poll = (!self.unacknowledged.is_empty()).then_some(self.next_room_poll);
            return room_poll.or((!self.senders.is_empty()).then_some(self.next_sweep));
        }
        let deadline = self.ending_since.get_or_insert(now).after(GRACE);
        if !self.requests.is_empty() && now < deadline {
            return Some(deadline);
        }
        // What is on its way here now will get no answer, so its senders must know that it was not taken.
        let taken = self
            .senders
            .iter()
            .map(|(id, sender)| (id.to_string(), sender.last_taken))
            .collect();
        self.node.send(
            None,
            &Message::Left {
                from: self.node.id.to_string(),
                taken,
            },
            &[],
        );
        self.node
            .transport
            .flush(Box::new(mem::take(&mut self.hosted)));
        None
    }
}

impl Fate {
    fn bytes(&self) -> usize {
        match self {
            Self::Answered(Answer(_, body)) => body.len(),
            Self::Open(_) | Self::Forgotten => 0,
        }
    }
}
