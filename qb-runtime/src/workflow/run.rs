//! One run as its entity has it: its header, its journal, and its steps that have begun.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::body::{Body, History};
use crate::database::Timestamp;
use crate::database::records::{Record, RecordChanges, StoredRecord};
use crate::database::runs::{
    Answered, Entry, Header, Json, Outcome, RunId, RunStatus, Start, StepName, entry_path,
    header_path, place_of, to_json,
};
use crate::sys::Permit;

pub const PAUSE: Duration = Duration::from_secs(300);

pub struct Run {
    pub id: RunId,
    pub header: Header,
    /// `None` until it has been written.
    pub stored_header: Option<Header>,
    pub request: Json,
    pub history: History,
    /// Why its journal cannot be read. Nothing more is added to that.
    pub damage: Option<String>,
    pub begun: BTreeMap<StepName, Box<Begun>>,
    by_number: BTreeMap<u64, StepName>,
    next_number: u64,
    /// Those of `begun` whose start must be written again.
    changed: BTreeSet<StepName>,
    pub records: RecordChanges,
    /// `None` until it has been replayed, and while it is paused.
    pub body: Option<Body>,
    pub agenda: Agenda,
    /// The steps whose try, or wait for a permit, is under way. It goes on through a pause.
    pub running: BTreeSet<StepName>,
    pub permits: BTreeMap<StepName, Permit>,
}

pub struct Begun {
    pub number: u64,
    pub start: Start,
}

/// When to look at a body's steps again.
#[derive(Default)]
pub struct Agenda {
    pub now: VecDeque<StepName>,
    pub timers: BTreeSet<(Timestamp, StepName)>,
    pub untils: BTreeSet<StepName>,
    pub updates: VecDeque<StepName>,
    /// A try was left to the key's next owner, or the next start.
    pub is_put_off: bool,
    pub has_seen_cancel: bool,
}

impl Run {
    fn empty(id: RunId, header: Header, request: Json) -> Self {
        Self {
            id,
            header,
            stored_header: None,
            request,
            history: History::default(),
            damage: None,
            begun: BTreeMap::new(),
            by_number: BTreeMap::new(),
            next_number: 0,
            changed: BTreeSet::new(),
            records: RecordChanges::default(),
            body: None,
            agenda: Agenda::default(),
            running: BTreeSet::new(),
            permits: BTreeMap::new(),
        }
    }

    pub fn new(id: RunId, header: Header, request: Json) -> Self {
        let mut run = Self::empty(id, header, request.clone());
        run.append(&Entry::Request(request));
        run
    }

    /// `records` are all that it has, in order.
    pub fn load(id: RunId, records: &[StoredRecord]) -> Self {
        let mut run = Self::empty(id, Header::default(), Json::default());
        for record in records {
            let number = place_of(&record.path).and_then(|(_, number)| number);
            let read = match number {
                None => serde_json::from_slice(&record.value)
                    .map(|header| run.stored_header = Some(header)),
                Some(number) => {
                    serde_json::from_slice(&record.value).map(|entry| run.restore(number, entry))
                }
            };
            if let Err(error) = read {
                let part = number.map_or("its header".to_owned(), |number| {
                    format!("the entry {number} of its journal")
                });
                run.damage.get_or_insert(format!(
                    "{part} cannot be read, and is left as it is: {error}"
                ));
            }
        }
        if records.len() as u64 != run.next_number + 1 || run.next_number == 0 {
            run.damage
                .get_or_insert("a part of its journal is missing".to_owned());
        }
        run.header = run.stored_header.clone().unwrap_or_default();
        run
    }

    fn restore(&mut self, number: u64, entry: Entry) {
        self.next_number = number + 1;
        match entry {
            Entry::Request(request) => self.request = request,
            Entry::Start(start) => self.note_start(number, start),
            Entry::Answer(answered) => self.note_answer(answered),
            Entry::Added(name) => _ = self.history.added.insert(name),
        }
    }

    fn note_start(&mut self, number: u64, start: Start) {
        self.history.kinds.insert(start.name.clone(), start.kind);
        self.by_number.insert(number, start.name.clone());
        self.begun
            .insert(start.name.clone(), Box::new(Begun { number, start }));
    }

    fn note_answer(&mut self, answered: Answered) {
        self.history
            .kinds
            .insert(answered.name.clone(), answered.kind);
        if let Some(begun) = self.begun.remove(&answered.name) {
            self.by_number.remove(&begun.number);
        }
        self.permits.remove(&answered.name);
        self.history.answers.push(answered);
    }

    fn append(&mut self, entry: &Entry) -> u64 {
        self.records.put(
            entry_path(self.id, self.next_number),
            Record::unranked(to_json(entry)),
        );
        self.next_number += 1;
        self.next_number - 1
    }

    /// The start of a step, to be changed. It is added to the journal if the step has not begun.
    pub fn start_of(&mut self, name: &StepName, kind: crate::database::runs::Kind) -> &mut Begun {
        if self.begun.contains_key(name) {
            self.changed.insert(name.clone());
        } else {
            let start = Start {
                name: name.clone(),
                kind,
                due: None,
                failures: 0,
                sent: None,
                outcome: None,
            };
            let number = self.append(&Entry::Start(start.clone()));
            self.note_start(number, start);
            self.changed.insert(name.clone());
        }
        self.begun.get_mut(name).expect("it has begun")
    }

    pub fn add_answer(&mut self, answered: Answered) {
        self.append(&Entry::Answer(answered.clone()));
        self.note_answer(answered);
    }

    pub fn add_marker(&mut self, name: StepName) {
        self.append(&Entry::Added(name.clone()));
        self.history.added.insert(name);
    }

    /// Keeps the result of a try until the run looks at its step.
    pub fn set_outcome(&mut self, name: &StepName, outcome: Outcome) {
        if let Some(begun) = self.begun.get_mut(name) {
            begun.start.outcome = Some(outcome);
            self.changed.insert(name.clone());
            self.agenda.now.push_back(name.clone());
        }
    }

    pub fn step_at(&self, number: u64) -> Option<StepName> {
        self.by_number.get(&number).cloned()
    }

    /// Whether it has work that only a live value does.
    pub fn is_active(&self) -> bool {
        !self.running.is_empty() || !self.agenda.updates.is_empty() || self.agenda.is_put_off
    }

    /// `since` is when this process took the key.
    pub fn is_pause_over(&self, now: Timestamp, since: Timestamp) -> bool {
        let paused_at = self
            .header
            .stuck
            .as_ref()
            .filter(|_| self.header.status == RunStatus::Paused)
            .map(|stuck| Timestamp(stuck.at));
        paused_at.is_none_or(|time| time < since || time.after(PAUSE) <= now || time > now)
    }

    /// What is to be written of it.
    pub fn take_records(&mut self) -> RecordChanges {
        for name in std::mem::take(&mut self.changed) {
            if let Some(Begun { number, start }) = self.begun.get(&name).map(|begun| &**begun) {
                self.records.put(
                    entry_path(self.id, *number),
                    Record::unranked(to_json(&Entry::Start(start.clone()))),
                );
            }
        }
        let is_header_unreadable = self.damage.is_some() && self.stored_header.is_none();
        if self.stored_header.as_ref() != Some(&self.header) && !is_header_unreadable {
            self.records
                .put(header_path(self.id), record_of(&self.header));
            self.stored_header = Some(self.header.clone());
        }
        std::mem::take(&mut self.records)
    }
}

pub fn record_of(header: &Header) -> Record {
    Record {
        rank: Some(header.status.rank()),
        value: to_json(header),
    }
}
