//! From an entity's records to a description of its runs.

use std::collections::HashMap;

use super::cut;
use crate::database::clock::Timestamp;
use crate::database::error::StoreError;
use crate::database::handle::Store;
use crate::database::records::{RUNS, StoredRecord, starting_with};
use crate::database::rows::EntityName;
use crate::database::runs::{
    Entry, Header, Kind, Outcome, RunId, RunStatus, StepName, Stuck, place_of,
};
use crate::inspect::{RunInfo, StepInfo};

/// Of one entity's journals, an operator is shown no more.
pub const MAX_JOURNAL_BYTES: usize = 64 << 20;

impl Store {
    /// It reads one page of records, and more until it has `max_bytes`.
    pub(super) fn runs_of(
        &self,
        entity: &EntityName,
        max_bytes: usize,
    ) -> Result<Vec<RunInfo>, StoreError> {
        let (records, now) = (
            self.read_records(entity, starting_with(RUNS), max_bytes)?,
            self.now(),
        );
        let run_of = |record: &StoredRecord| place_of(&record.path).map(|(run, _)| run);
        let runs = records.chunk_by(|one, other| run_of(one) == run_of(other));
        Ok(runs
            .filter_map(|records| Some(describe(entity, run_of(&records[0])?, records, now)))
            .collect())
    }
}

/// The first record is the header.
fn describe(entity: &EntityName, id: RunId, records: &[StoredRecord], now: Timestamp) -> RunInfo {
    let header = serde_json::from_slice(&records[0].value).unwrap_or_else(|error| Header {
        status: RunStatus::Paused,
        stuck: Some(Stuck {
            step: None,
            cause: format!("its header cannot be read: {error}"),
            at: 0,
        }),
        ..Header::default()
    });
    let steps = steps(&records[1..]);
    // A timeout only stands beside the step that it limits.
    let is_open = |step: &&StepInfo| {
        step.answer.is_none() && step.error.is_none() && step.kind != Kind::Timeout.as_str()
    };
    let stuck_at = header
        .stuck
        .as_ref()
        .and_then(|stuck| stuck.step.as_deref());
    RunInfo {
        key: entity.key.to_string(),
        id,
        status: header.status.as_str().to_owned(),
        age_seconds: now.since(Timestamp(id as i64)).as_secs_f64(),
        is_cancelled: header.is_cancelled,
        step: stuck_at
            .or_else(|| Some(&*steps.iter().find(is_open)?.name))
            .map(cut),
        cause: header.stuck.as_ref().map(|stuck| cut(&stuck.cause)),
        workflow: header.workflow,
        steps,
    }
}

/// An entry that cannot be read is left out. The run's own cause tells of it.
fn steps(entries: &[StoredRecord]) -> Vec<StepInfo> {
    let (mut steps, mut places) = (Vec::new(), HashMap::new());
    for entry in entries
        .iter()
        .filter_map(|entry| serde_json::from_slice(&entry.value).ok())
    {
        let mut place_of = |name: &StepName, kind: Kind| {
            *places.entry(name.clone()).or_insert_with(|| {
                steps.push(StepInfo {
                    name: name.0.to_string(),
                    kind: kind.as_str().to_owned(),
                    failures: 0,
                    waits_for: None,
                    answer: None,
                    error: None,
                });
                steps.len() - 1
            })
        };
        match entry {
            Entry::Start(start) => {
                let place = place_of(&start.name, start.kind);
                steps[place].failures = start.failures;
                steps[place].waits_for = start.sent.map(|sent| sent.to.to_string());
            }
            Entry::Answer(answered) => {
                let place = place_of(&answered.name, answered.kind);
                steps[place].waits_for = None;
                match answered.outcome {
                    Outcome::Ok(json) => steps[place].answer = Some(cut(json.get())),
                    Outcome::Err { message, .. } => steps[place].error = Some(cut(&message)),
                }
            }
            Entry::Request(_) | Entry::Added(_) => {}
        }
    }
    steps
}
