//! What is stored of a workflow's runs, and of the requests that are answered exactly once. All of it is JSON.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::clock::Timestamp;
use super::records::{Path, RUNS, digits, number_in, path};
use super::rows::{EntityName, EventRow, Schedule, Status, StoredEvent};
use crate::ask::Backoff;
use crate::entity::Key;
use crate::outcome::{AskError, AskErrorKind};

/// The wire names of the stored events that only entities with workflows handle.
pub const ANSWER: &str = "qb.answer";
pub const WAKE: &str = "qb.wake";
pub const CANCEL: &str = "qb.cancel";

pub type Json = Box<RawValue>;
/// When it began, in microseconds since 1970, or just later if another run of its entity has that number.
pub type RunId = u64;

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is text, numbers and JSON")
}

/// The result of a request or a step.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok(Json),
    Err { kind: AskErrorKind, message: String },
}

impl Outcome {
    pub fn of_error(error: &AskError) -> Self {
        let reason = error
            .source()
            .filter(|_| error.kind() == AskErrorKind::Refused);
        Self::Err {
            kind: error.kind(),
            message: reason.map_or_else(|| error.to_string(), ToString::to_string),
        }
    }

    pub fn into_result(self) -> Result<Json, AskError> {
        match self {
            Self::Ok(json) => Ok(json),
            Self::Err {
                kind: AskErrorKind::Refused,
                message,
            } => Err(AskError::refused(message.into())),
            Self::Err {
                kind: kind @ AskErrorKind::Cancelled,
                message,
            } => Err(AskError::explained(
                kind,
                format!("was cancelled: {message}"),
            )),
            Self::Err { kind, message } => {
                Err(AskError::explained(kind, format!("failed: {message}")))
            }
        }
    }
}

/// The value of a request id's record. It has an outcome, or else a run that is under way.
#[derive(Serialize, Deserialize)]
pub struct Remembered {
    pub wire: String,
    pub request: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
}

/// Where the answer to a step's request goes. The turn that handles the request stores that as an `Answer`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StepAddress {
    pub entities: String,
    pub key: Key,
    pub run: RunId,
    /// The number of the step's `Start`.
    pub step: u64,
    /// In place of the target's own policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Backoff>,
}

impl StepAddress {
    pub fn of(event: &StoredEvent) -> Option<Self> {
        serde_json::from_str(event.asker.as_ref().filter(|_| event.is_step())?).ok()
    }

    /// The entity of the run, and the JSON of the event for it.
    pub fn answer(&self, outcome: Outcome) -> (EntityName, String) {
        let entity = EntityName {
            entities: (*self.entities).into(),
            key: self.key.clone(),
        };
        (
            entity,
            to_json(&Answer {
                run: self.run,
                step: self.step,
                outcome,
            }),
        )
    }
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub run: RunId,
    pub step: u64,
    pub outcome: Outcome,
}

/// What takes the place of a step's request that is discarded, so that its run does not wait for ever.
pub fn discarded(row: &EventRow) -> Option<EventRow> {
    let outcome = Outcome::Err {
        kind: AskErrorKind::Cancelled,
        message: "its request was set aside, and discarded".to_owned(),
    };
    let (entity, json) = StepAddress::of(&row.event)?.answer(outcome);
    let event = StoredEvent {
        sender: None,
        asker: None,
        wire: ANSWER.into(),
        json: json.as_bytes().into(),
        schedule: Schedule {
            status: Status::Timed,
            due: Timestamp::EARLIEST,
            ..Schedule::default()
        },
        ..row.event.clone()
    };
    Some(EventRow {
        entity,
        event,
        cause: None,
    })
}

/// What a run of a workflow is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It has work that ends with the process.
    #[default]
    Active,
    /// A step has failed five times.
    Failing,
    /// It cannot go on with this code.
    Paused,
    /// Only a stored event, or a change of the state, takes it further.
    Waiting,
}

impl RunStatus {
    /// In lower case, as [`RunInfo::status`](crate::RunInfo::status) has it.
    pub fn as_str(self) -> &'static str {
        ["active", "failing", "paused", "waiting"][self as usize]
    }

    pub(crate) fn rank(self) -> Path {
        path(&[RUNS, self.as_str()])
    }
}

/// The ranks of the runs that a new owner must look at.
pub fn to_resume() -> Range<Path> {
    RunStatus::Active.rank()..RunStatus::Waiting.rank()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub workflow: String,
    pub status: RunStatus,
    /// Of its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asker: Option<StepAddress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stuck: Option<Stuck>,
    /// The W3C trace context of its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Arc<str>>,
    /// When its reminder is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<i64>,
    pub has_until: bool,
    pub is_cancelled: bool,
    /// Its entity is forgotten once it has no runs.
    pub forgets: bool,
    /// It has succeeded, and has steps in flight or undos left.
    pub is_answered: bool,
}

/// Why a run is failing or paused.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    pub step: Option<Arc<str>>,
    pub cause: String,
    pub at: i64,
}

/// A step's name, and how often that had occurred before in its run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepName(pub Arc<str>, pub u32);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Step,
    Update,
    Sleep,
    Until,
    Timeout,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        ["step", "update", "sleep", "until", "timeout"][self as usize]
    }
}

/// One entry of a journal. The first is the request.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Request(Json),
    Start(Start),
    Answer(Answered),
    Added(StepName),
}

/// It is rewritten as the step is tried.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub name: StepName,
    pub kind: Kind,
    /// Of a timer, or of the next try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<i64>,
    pub failures: u32,
    /// Its request, while that is stored for another entity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Sent>,
    /// What has come while the run could not go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    pub to: Arc<str>,
    pub wire: String,
    pub is_mapped: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answered {
    pub name: StepName,
    pub kind: Kind,
    pub outcome: Outcome,
}

pub fn header_path(run: RunId) -> Path {
    path(&[RUNS, &digits(run)])
}

pub fn entry_path(run: RunId, number: u64) -> Path {
    path(&[RUNS, &digits(run), "/", &digits(number)])
}

/// The run of a record, with the entry's number unless it is the header.
pub fn place_of(path: &[u8]) -> Option<(RunId, Option<u64>)> {
    let mut numbers = path
        .strip_prefix(RUNS.as_bytes())?
        .split(|&byte| byte == b'/')
        .map(number_in);
    Some((numbers.next()??, numbers.next().flatten()))
}
