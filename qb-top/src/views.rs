//! The tables that a snapshot is shown in.

use crate::alerts::alerts;
use crate::snapshot::{Actor, Core, Incident, Snapshot, Type};
use crate::table::Column::{Number, Text};
use crate::table::{Cell, Column, Table, time};
use crate::{durable, tree};

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Actors,
    Types,
    Tree,
    Cores,
    Failures,
    DeadLetters,
    Store,
    Runs,
    Hosts,
}

impl View {
    pub const ALL: [Self; 9] = [
        Self::Actors,
        Self::Types,
        Self::Tree,
        Self::Cores,
        Self::Failures,
        Self::DeadLetters,
        Self::Store,
        Self::Runs,
        Self::Hosts,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Actors => "Actors",
            Self::Types => "Types",
            Self::Tree => "Tree",
            Self::Cores => "Cores",
            Self::Failures => "Failures",
            Self::DeadLetters => "Dead letters",
            Self::Store => "Store",
            Self::Runs => "Runs",
            Self::Hosts => "Hosts",
        }
    }

    #[rustfmt::skip]
    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Actors => &[
                Text("ACTOR"), Number("CORE"), Number("WAITING"), Number("CPU"), Number("BUSY"), Number("RESTARTS"),
                Text("EVENT"), Text("AWAITS"),
            ],
            Self::Types => &[Text("TYPE"), Number("ACTORS"), Number("WAITING"), Number("CPU"), Number("FAILURES")],
            Self::Tree => &[
                Text("ACTOR"), Text("TYPE"), Number("ID"), Number("WAITING"), Number("POSTPONED"), Number("RESTARTS"),
            ],
            Self::Cores => &[
                Number("CORE"), Number("LOAD"), Number("ACTORS"), Number("WAITING"), Number("HANDLED"),
                Number("RESTARTS"), Number("DEAD"), Text("STATE"),
            ],
            Self::Failures => &[Number("AGO"), Number("TIMES"), Text("FAILED"), Text("EVENT"), Text("CAUSE")],
            Self::DeadLetters => &[Number("AGO"), Number("TIMES"), Text("DEAD LETTER TO"), Text("EVENT"), Text("REASON")],
            Self::Store => durable::ENTITIES,
            Self::Runs => durable::RUNS,
            Self::Hosts => durable::HOSTS,
        }
    }

    pub fn table(self, snapshot: &Snapshot) -> Table {
        let entities = snapshot.stores.iter().flat_map(|store| &store.entities);
        let rows = match self {
            Self::Actors => snapshot
                .actors
                .iter()
                .map(|it| actor(it, snapshot))
                .collect(),
            Self::Types => snapshot
                .types
                .iter()
                .map(|it| of_type(it, snapshot))
                .collect(),
            Self::Tree => tree::flatten(snapshot).into_iter().map(node).collect(),
            Self::Cores => snapshot.cores.iter().map(core).collect(),
            Self::Failures => snapshot.failures.iter().map(incident).collect(),
            Self::DeadLetters => snapshot.dead_letters.iter().map(incident).collect(),
            Self::Store => entities.map(durable::entities_row).collect(),
            Self::Runs => entities
                .flat_map(|of| of.runs.iter().map(|run| durable::run_row(&of.name, run)))
                .collect(),
            Self::Hosts => snapshot
                .clusters
                .iter()
                .flat_map(durable::host_rows)
                .collect(),
        };
        Table {
            columns: self.columns(),
            rows,
        }
    }
}

fn actor(actor: &Actor, snapshot: &Snapshot) -> Vec<Cell> {
    vec![
        Cell::text(&actor.name),
        Cell::count(actor.core as u64),
        Cell::count(actor.waiting),
        Cell::percent(snapshot.cpu(actor.cpu_share)),
        Cell::time(actor.busy_seconds),
        Cell::count(actor.waiting.map(|_| actor.restarts)),
        Cell::optional(actor.event.as_ref()),
        Cell::optional(actor.waits_for.as_ref().map(|id| snapshot.name_of(id))),
    ]
}

fn of_type(of: &Type, snapshot: &Snapshot) -> Vec<Cell> {
    vec![
        Cell::text(&of.name),
        Cell::count(of.actors),
        Cell::count(of.waiting),
        Cell::percent(snapshot.cpu(of.cpu_share)),
        Cell::count(of.failures),
    ]
}

fn node((branch, actor): (String, &Actor)) -> Vec<Cell> {
    vec![
        Cell::text(branch + &actor.name),
        Cell::text(&actor.actor_type),
        Cell::text(&actor.id),
        Cell::count(actor.waiting),
        Cell::count(actor.waiting.map(|_| actor.postponed)),
        Cell::count(actor.waiting.map(|_| actor.restarts)),
    ]
}

fn core(core: &Core) -> Vec<Cell> {
    vec![
        Cell::count(core.index as u64),
        Cell::percent(core.load),
        Cell::count(core.actors),
        Cell::count(core.waiting),
        Cell::count(core.handled),
        Cell::count(core.restarts),
        Cell::count(core.dead_letters),
        Cell::text(state(core)),
    ]
}

pub fn state(core: &Core) -> &'static str {
    match (core.is_blocked, core.has_failed) {
        (true, _) => "blocked",
        (_, true) => "failed",
        _ => "running",
    }
}

fn incident(incident: &Incident) -> Vec<Cell> {
    vec![
        Cell::time(Some(incident.age_seconds)),
        Cell::count(incident.times),
        Cell::text(incident.name()),
        Cell::optional(incident.event.as_ref()),
        Cell::text(&incident.cause),
    ]
}

/// `None` for an engine that has no store.
pub fn store_line(snapshot: &Snapshot) -> Option<String> {
    let stores = snapshot.stores.iter().map(|store| {
        let due: u64 = store.entities.iter().map(|of| of.due).sum();
        let commit = match store.commit_seconds {
            seconds @ ..1.0 => format!("{:.1}ms", seconds * 1e3),
            seconds => time(seconds),
        };
        format!("{due} due  last commit {commit}  {}", store.place)
    });
    let hosts = snapshot
        .clusters
        .iter()
        .map(|cluster| format!("{} hosts", cluster.hosts.len()));
    let parts = Vec::from_iter(hosts.chain(stores));
    (!parts.is_empty()).then(|| parts.join("  "))
}

/// The alerts, and every table that has rows.
pub fn plain_text(snapshot: &Snapshot) -> String {
    let tables = View::ALL.iter().map(|view| view.table(snapshot));
    let tables = tables.filter(|table| !table.rows.is_empty());
    let parts = [alerts(snapshot), Vec::from_iter(store_line(snapshot))]
        .into_iter()
        .chain(tables.map(|table| table.lines(usize::MAX)));
    let parts = parts.filter(|lines| !lines.is_empty());
    parts
        .map(|lines| lines.join("\n") + "\n")
        .collect::<Vec<_>>()
        .join("\n")
}
