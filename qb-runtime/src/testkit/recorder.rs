//! Keeps the latest steps of a simulated run, and who took part in them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::outcome::{ActorId, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Class, Info, Observer, Role, Shared, TraceEvent, VTable};

/// With names of ordinary length, this many fit in the 50,000 characters that Mermaid draws by default.
const MAX_STEPS: usize = 500;
/// How many actors that have ended are still known by name, for the events that reach them late.
const MAX_ENDED: usize = 4096;
const MAX_MESSAGE_CHARS: usize = 120;

pub struct Participant {
    pub id: ActorId,
    pub vtable: &'static VTable,
    pub name: Option<Arc<str>>,
    pub core: usize,
}

#[derive(Clone)]
pub enum Party {
    /// The test itself.
    Outside,
    /// It was never spawned, ended long ago, or belongs to another engine.
    Unknown,
    Actor(Arc<Participant>),
}

pub struct Step {
    pub from: Party,
    pub to: Party,
    pub what: What,
}

pub enum What {
    Spawn,
    Event(&'static Info),
    Stop,
    Answer(Result<&'static str, AskErrorKind>),
    DeadLetter(&'static Info, DeadLetterReason),
    Failure { is_panic: bool, message: String },
    Restart,
    End,
    Note(String),
}

#[derive(Default)]
pub struct Recorder(pub Mutex<Recording>);

#[derive(Default)]
pub struct Recording {
    pub steps: VecDeque<Step>,
    pub left_out: u64,
    known: FxHashMap<ActorId, Arc<Participant>>,
    ended: VecDeque<ActorId>,
}

impl Observer for Recorder {
    fn record(&self, event: TraceEvent<'_>) {
        self.0.lock().note(event);
    }
}

impl Recording {
    fn note(&mut self, event: TraceEvent<'_>) {
        match event {
            TraceEvent::Spawn {
                id,
                by,
                vtable,
                name,
            } => {
                let core = Shared::core_of(id);
                self.known.insert(
                    id,
                    Arc::new(Participant {
                        id,
                        vtable,
                        name,
                        core,
                    }),
                );
                self.add(by, Some(id), What::Spawn);
                // An aggregator ends with its ask, unannounced.
                if vtable.role != Role::Actor {
                    self.mark_ended(id);
                }
            }
            TraceEvent::Delivery(route, info) => {
                let (from, what) = match info.class {
                    Class::Stop => (route.sender, What::Stop),
                    _ if !info.has_event() => return,
                    Class::Event => (route.sender, What::Event(info)),
                    // A notice without a sender is the actor's own timer.
                    Class::Notice => (route.sender.or(Some(route.target)), What::Event(info)),
                    Class::Signal | Class::Control => return,
                };
                if self.known.contains_key(&route.target) {
                    self.add(from, Some(route.target), what);
                }
            }
            TraceEvent::Answer {
                from,
                name,
                to,
                result,
            } => {
                let entity = name
                    .filter(|_| !self.known.contains_key(&from))
                    .and_then(|name| self.latest_named(&name));
                let from = entity.unwrap_or(from);
                self.add(Some(from), to, What::Answer(result))
            }
            TraceEvent::DeadLetter(route, info, reason) => {
                self.add(
                    route.sender,
                    Some(route.target),
                    What::DeadLetter(info, reason),
                );
            }
            TraceEvent::Failure(failure) => {
                let (is_panic, message) = (failure.is_panic(), abridge(failure.message()));
                self.add_about(failure.actor(), What::Failure { is_panic, message });
            }
            TraceEvent::Restart(id) => self.add_about(id, What::Restart),
            TraceEvent::End(id) if self.known.contains_key(&id) => {
                self.add_about(id, What::End);
                self.mark_ended(id);
            }
            TraceEvent::End(_) => {}
            TraceEvent::Note(id, text) => self.add_about(id, What::Note(abridge(&text))),
        }
    }

    fn latest_named(&self, name: &str) -> Option<ActorId> {
        self.steps.iter().rev().find_map(|step| match &step.to {
            Party::Actor(actor) if actor.name.as_deref() == Some(name) => Some(actor.id),
            _ => None,
        })
    }

    fn add_about(&mut self, actor: ActorId, what: What) {
        self.add(Some(actor), Some(actor), what);
    }

    fn add(&mut self, from: Option<ActorId>, to: Option<ActorId>, what: What) {
        if self.steps.len() == MAX_STEPS {
            self.steps.pop_front();
            self.left_out += 1;
        }
        let (from, to) = (self.party(from), self.party(to));
        self.steps.push_back(Step { from, to, what });
    }

    fn party(&self, id: Option<ActorId>) -> Party {
        let Some(id) = id else { return Party::Outside };
        self.known
            .get(&id)
            .cloned()
            .map_or(Party::Unknown, Party::Actor)
    }

    fn mark_ended(&mut self, id: ActorId) {
        self.ended.push_back(id);
        if self.ended.len() > MAX_ENDED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.known.remove(&oldest);
        }
    }
}

fn abridge(message: &str) -> String {
    match message.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}...", &message[..end]),
        None => message.to_owned(),
    }
}
