//! The commands that only read.

use qb_runtime::prelude::*;
use qb_runtime::{EntitiesInfo, EventInfo, RunInfo, RunStatus, SetAsideFilter, Store};
use qb_top::durable::{ENTITIES, RUNS, entities_row, run_row, troubles};
use qb_top::table::Column::{Number, Text as Words};
use qb_top::table::{Cell, Column, time};
use qb_top::{Text, escape};
use serde_json::json;

use crate::console::{Console, escaped, table};
use crate::error::Error;
use crate::target::{Target, each_set_aside};

#[rustfmt::skip]
const EVENTS: &[Column] = &[Number("ID"), Words("EVENT"), Words("STATUS"), Words("FROM"), Number("TRIES"), Words("JSON"), Words("CAUSE")];
const REMINDERS: &[Column] = &[
    Words("REMINDER"),
    Words("DUE"),
    Words("EVENT"),
    Words("CAUSE"),
];
const STEPS: &[Column] = &[
    Words("STEP"),
    Words("KIND"),
    Number("FAILURES"),
    Words("RESULT"),
];
const SET_ASIDE: &[Column] = &[
    Number("ID"),
    Words("SET ASIDE FOR"),
    Words("EVENT"),
    Words("FROM"),
    Words("CAUSE"),
];

pub fn overview(console: &Console, store: &Store) -> Result<(), Error> {
    let all = store.overview().wait()?;
    console.show(&all, || {
        let all: Vec<EntitiesInfo<Text>> = escaped(&all);
        let nothing = all
            .is_empty()
            .then(|| "The store has no entities.".to_owned());
        vec![
            all.iter().flat_map(troubles).chain(nothing).collect(),
            table(ENTITIES, all.iter().map(entities_row)),
        ]
    })
}

/// One line for each, so that any number of them can be piped on.
pub fn keys(console: &Console, target: &Target) -> Result<(), Error> {
    if target.key.is_some() {
        return Err(Error::Failed(
            "`list` takes a name without a key: use `show` for one entity".to_owned(),
        ));
    }
    let mut page = target.store.keys(&target.name, None).wait()?;
    while let Some(last) = page.last() {
        page.iter()
            .try_for_each(|key| console.tell(key, key.as_str()))?;
        page = target
            .store
            .keys(&target.name, Some(last.as_str()))
            .wait()?;
    }
    Ok(())
}

pub fn entity(console: &Console, target: &Target) -> Result<(), Error> {
    let (_, info) = target.inspect()?;
    console.show(&info, || {
        let state = info.state.as_ref().zip(info.version);
        let state = state.map_or("no state".to_owned(), |(json, version)| {
            format!("state, version {version}: {json}")
        });
        let maps = info
            .maps
            .iter()
            .map(|(name, rows)| format!("map {name}: {rows} rows"));
        let logs = info
            .logs
            .iter()
            .map(|(name, entries)| format!("log {name}: {entries} entries"));
        let ids = (info.request_ids > 0).then(|| format!("request ids: {}", info.request_ids));
        let head = [target.to_string(), state]
            .into_iter()
            .chain(maps)
            .chain(logs)
            .chain(ids);
        let [reminders, events]: [Vec<EventInfo<Text>>; 2] =
            escaped(&[&info.reminders, &info.events]);
        let mut paragraphs = vec![
            head.map(|line| escape(&line)).collect(),
            table(REMINDERS, reminders.iter().map(reminder_row)),
            table(EVENTS, events.iter().map(event_row)),
            Vec::from_iter(
                info.has_more_events
                    .then(|| "It has more events than these.".to_owned()),
            ),
        ];
        paragraphs.extend(info.runs.iter().map(|run| run_lines(&escaped(run))));
        paragraphs
    })
}

fn reminder_row(event: &EventInfo<Text>) -> Vec<Cell> {
    let due = match event.due_in_seconds {
        Some(seconds @ 0.0..) => format!("in {}", time(seconds)),
        Some(seconds) => format!("{} ago", time(-seconds)),
        None => event.status.to_string(),
    };
    vec![
        Cell::optional(event.reminder.as_ref()),
        Cell::text(due),
        Cell::text(&event.event),
        Cell::optional(event.cause.as_ref()),
    ]
}

fn event_row(event: &EventInfo<Text>) -> Vec<Cell> {
    vec![
        Cell::text(event.id),
        Cell::text(&event.event),
        Cell::text(&event.status),
        Cell::optional(event.sender.as_ref()),
        Cell::count(u64::from(event.tries)),
        Cell::text(qb_top::table::cut(&event.json, 60)),
        Cell::optional(event.cause.as_ref()),
    ]
}

fn run_lines(run: &RunInfo<Text>) -> Vec<String> {
    let cancelled = if run.is_cancelled { ", cancelled" } else { "" };
    let step = run
        .step
        .as_ref()
        .map_or(String::new(), |step| format!(" at \"{step}\""));
    let cause = run
        .cause
        .as_ref()
        .map_or(String::new(), |cause| format!(": {cause}"));
    let head = format!(
        "run {} of {}, begun {} ago{cancelled}, is {}{step}{cause}",
        run.id,
        run.workflow,
        time(run.age_seconds),
        run.status
    );
    let steps = run.steps.iter().map(|step| {
        let result = match (&step.answer, &step.error, &step.waits_for) {
            (Some(answer), ..) => format!("done: {answer}"),
            (_, Some(error), _) => format!("failed: {error}"),
            (.., Some(entity)) => format!("waits for {entity}"),
            _ => "under way".to_owned(),
        };
        vec![
            Cell::text(&step.name),
            Cell::text(&step.kind),
            Cell::count(u64::from(step.failures)),
            Cell::text(result),
        ]
    });
    [vec![head], table(STEPS, steps)].concat()
}

pub fn stuck(console: &Console, store: &Store, only: Option<&Target>) -> Result<(), Error> {
    let mut all = store.overview().wait()?;
    all.retain(|of| only.is_none_or(|only| only.name == of.name));
    let (mut runs, key) = (Vec::new(), only.and_then(|only| only.key.as_ref()));
    for (of, status) in all
        .iter()
        .flat_map(|of| [RunStatus::Paused, RunStatus::Failing].map(|status| (of, status)))
    {
        let mut page = store.runs(&of.name, status, None).wait()?;
        while let Some(last) = page.last() {
            let next = store.runs(&of.name, status, Some(&last.key)).wait()?;
            page.retain(|run| key.is_none_or(|key| *key == run.key));
            runs.extend(
                std::mem::replace(&mut page, next)
                    .into_iter()
                    .map(|run| (&of.name, run)),
            );
        }
    }
    let (mut events, mut rows) = (Vec::new(), Vec::new());
    each_set_aside(
        store,
        only.map_or_else(SetAsideFilter::default, Target::filter),
        |event| {
            let (id, entities, key, sender, cause) = (
                event.id(),
                event.entities(),
                event.key(),
                event.sender(),
                event.cause(),
            );
            events.push(json!({"id": id, "entities": entities, "key": key, "event": event.event(), "sender": sender, "cause": cause}));
            let texts = [
                &id.to_string(),
                &format!("{entities}/{key}"),
                event.event(),
                sender.unwrap_or_default(),
                cause,
            ];
            rows.push(texts.map(|text| Cell::text(escape(text))).into());
            Ok(())
        },
    )?;
    let listed = Vec::from_iter(
        runs.iter()
            .map(|(entities, run)| json!({"entities": entities, "run": run})),
    );
    console.show(
        &json!({"entities": all, "runs": listed, "set_aside": events}),
        || {
            let mut summary = Vec::from_iter(all.iter().flat_map(|of| troubles(&escaped(of))));
            summary.extend(summary.is_empty().then(|| "Nothing is stuck.".to_owned()));
            let runs = runs
                .iter()
                .map(|(entities, run)| run_row(&escape(entities), &escaped(run)));
            vec![summary, table(RUNS, runs), table(SET_ASIDE, rows)]
        },
    )
}
