//! The commands that change the store, and the backup.

use qb_runtime::prelude::*;
use qb_runtime::{AskError, SetAside, Store};
use serde_json::json;

use crate::console::{Console, progress_bar};
use crate::error::Error;
use crate::target::{Target, each_set_aside};

const WHEN: &str =
    "A running program does that within seconds, and a stopped one at its next start.";

/// The ids of the target's events that are set aside, in order.
fn choose(target: &Target, only: Option<u64>) -> Result<Vec<i64>, Error> {
    let mut ids = Vec::new();
    each_set_aside(&target.store, target.filter(), |event| {
        ids.extend(Some(event.id()).filter(|id| only.is_none_or(|only| only == id.unsigned_abs())));
        Ok(())
    })?;
    let what = only.map_or("no event".to_owned(), |id| format!("no event {id}"));
    match ids[..] {
        [] => Err(Error::NotFound(format!("{what} is set aside for {target}"))),
        _ => Ok(ids),
    }
}

/// An event that was set aside after `ids` were chosen is left alone. Returns how many were still there.
fn settle(
    target: &Target,
    ids: &[i64],
    act: fn(&SetAside) -> Result<bool, AskError>,
) -> Result<usize, Error> {
    let (bar, mut count) = (progress_bar(ids.len()), 0);
    each_set_aside(&target.store, target.filter(), |event| {
        if ids.binary_search(&event.id()).is_ok() {
            count += usize::from(act(event)?);
            bar.inc(1);
        }
        Ok(())
    })?;
    Ok(count)
}

pub fn retry(console: &Console, target: &Target, only: Option<u64>) -> Result<(), Error> {
    let count = settle(target, &choose(target, only)?, |event| event.retry().wait())?;
    console.tell(
        &json!({"retried": count}),
        &format!("Events to be tried again: {count}. {WHEN}"),
    )
}

pub fn discard(console: &Console, target: &Target, only: Option<u64>) -> Result<(), Error> {
    let ids = choose(target, only)?;
    console.confirm(&format!(
        "Delete {} of the stored events for {target}, which then never take effect?",
        ids.len()
    ))?;
    let count = settle(target, &ids, |event| event.discard().wait())?;
    console.tell(
        &json!({"discarded": count}),
        &format!("Events discarded: {count}."),
    )
}

pub fn cancel(console: &Console, target: &Target, only: Option<u64>) -> Result<(), Error> {
    let (key, mut info) = target.inspect()?;
    info.runs
        .retain(|run| only.is_none_or(|only| only == run.id));
    if info.runs.is_empty() {
        return Err(Error::NotFound(format!("{target} has no such run")));
    }
    console.confirm(&format!(
        "Cancel and undo {} of the runs of {target}?",
        info.runs.len()
    ))?;
    let mut count = 0;
    for run in &info.runs {
        count += usize::from(target.store.cancel_run(&target.name, key, run.id).wait()?);
    }
    let is_paused = info.runs.iter().any(|run| run.status == "paused");
    let when = if is_paused {
        "A paused run is undone only by a program that can replay it."
    } else {
        WHEN
    };
    console.tell(
        &json!({"cancelled": count}),
        &format!("Runs to be undone: {count}. {when}"),
    )
}

pub fn erase(console: &Console, target: &Target, is_offline: bool) -> Result<(), Error> {
    let (key, _) = target.inspect()?;
    console.confirm(&format!(
        "Erase the state, rows, reminders and runs of {target} for good?"
    ))?;
    let sentence = if is_offline {
        target.store.forget_offline(&target.name, key).wait()?;
        format!("{target} is erased.")
    } else {
        target.store.forget(&target.name, key).wait()?;
        format!("{target} is to be erased. {WHEN}")
    };
    console.tell(&json!({"is_erased": is_offline}), &sentence)
}

pub fn back_up(console: &Console, store: &Store, file: &str) -> Result<(), Error> {
    let bar = progress_bar(100);
    store.back_up(file, |share| bar.set_position((share * 100.0) as u64))?;
    drop(bar);
    let bytes = std::fs::metadata(file)?.len();
    console.tell(
        &json!({"file": file, "bytes": bytes}),
        &format!("{file} has the backup, in {bytes} bytes."),
    )
}
