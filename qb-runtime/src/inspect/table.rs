//! A snapshot as plain text.

use std::fmt;

use super::actor_info::ActorInfo;
use super::snapshot::{Incident, Snapshot};
use crate::outcome::ActorId;

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |id: ActorId| {
            let actor = self.actor(id);
            actor.map_or_else(|| id.to_string(), |actor| actor.name().to_owned())
        };
        let cores = self.cores().iter().map(|core| {
            let state = match core.blocked_by().and_then(|id| self.actor(id)) {
                Some(actor) => format!("blocked by {} on {}", actor.name(), or_dash(actor.event())),
                None if core.is_blocked() => "blocked".into(),
                None if core.has_failed() => "failed".into(),
                None => "running".into(),
            };
            let (index, load) = (core.index().to_string(), percent(core.load()));
            [index, load, or_dash(core.waiting()), state]
        });
        table(f, ["CORE", "LOAD", "WAITING", "STATE"], cores)?;

        let types = self.types().iter().map(|of| {
            [
                of.name().to_owned(),
                of.actors().to_string(),
                of.waiting().to_string(),
                of.failures().to_string(),
                percent(of.cpu_share()),
            ]
        });
        section(f, ["TYPE", "ACTORS", "WAITING", "FAILURES", "SHARE"], types)?;

        let actor = |actor: &ActorInfo| {
            [
                actor.name().to_owned(),
                actor.id().to_string(),
                actor.core().to_string(),
                or_dash(actor.waiting()),
                actor.postponed().to_string(),
                actor.restarts().to_string(),
                or_dash(actor.event()),
                or_dash(actor.busy_for().map(|time| format!("{time:.1?}"))),
                or_dash(actor.waits_for().map(name)),
            ]
        };
        let titles = [
            "ACTOR",
            "ID",
            "CORE",
            "WAITING",
            "POSTPONED",
            "RESTARTS",
            "EVENT",
            "BUSY",
            "AWAITS",
        ];
        section(f, titles, self.actors().iter().map(actor))?;

        let cycles = self.cycles().iter().map(|cycle| {
            let names = cycle.iter().chain(cycle.first()).map(|&id| name(id));
            [names.collect::<Vec<_>>().join(" -> ")]
        });
        section(f, ["CYCLE"], cycles)?;

        for (title, incidents) in [
            ("FAILED", self.failures()),
            ("DEAD LETTER TO", self.dead_letters()),
        ] {
            let titles = [title, "EVENT", "TIMES", "AGE", "CAUSE"];
            section(f, titles, incidents.iter().map(incident))?;
        }
        self.show_durable_side(f)
    }
}

impl Snapshot {
    fn show_durable_side(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stores = self.stores().iter().map(|store| {
            let commit = format!("{:.1}ms", store.commit_seconds * 1e3);
            [store.place.clone(), commit, or_dash(store.error.as_ref())]
        });
        section(f, ["STORE", "COMMIT", "ERROR"], stores)?;

        let all = Vec::from_iter(self.stores().iter().flat_map(|store| &store.entities));
        let counts = all.iter().map(|of| {
            [
                of.name.clone(),
                of.due.to_string(),
                or_dash(of.oldest_due.as_ref().map(|(_, age)| format!("{age:.1}s"))),
                of.blocked.to_string(),
                of.set_aside.to_string(),
                of.waiting_runs.to_string(),
                (of.failing_runs + of.paused_runs).to_string(),
            ]
        });
        let titles = [
            "ENTITIES",
            "DUE",
            "OLDEST",
            "BLOCKED",
            "SET ASIDE",
            "RUNS WAITING",
            "RUNS STUCK",
        ];
        section(f, titles, counts)?;

        let runs = all.iter().flat_map(|of| {
            of.runs.iter().map(|run| {
                let [step, cause] = [&run.step, &run.cause].map(|text| or_dash(text.as_ref()));
                [
                    format!("{}/{}", of.name, run.key),
                    run.workflow.clone(),
                    run.status.clone(),
                    step,
                    cause,
                ]
            })
        });
        section(
            f,
            ["RUN OF", "WORKFLOW", "STATUS", "STEP", "CAUSE"],
            Vec::from_iter(runs).into_iter(),
        )?;

        let hosts = self.clusters().iter().flat_map(|cluster| {
            cluster.hosts.iter().map(|host| {
                [
                    host.id.clone(),
                    cluster.name.clone(),
                    host.shards.to_string(),
                ]
            })
        });
        section(
            f,
            ["HOST", "CLUSTER", "SHARDS"],
            Vec::from_iter(hosts).into_iter(),
        )
    }
}

fn incident(incident: &Incident) -> [String; 5] {
    [
        (incident.actor_name()).map_or_else(|| incident.actor().to_string(), str::to_owned),
        or_dash(incident.event()),
        incident.times().to_string(),
        format!("{:.1?}", incident.age()),
        incident.cause().to_owned(),
    ]
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A table after a blank line, unless it has no rows.
fn section<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    titles: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> fmt::Result {
    if rows.len() == 0 {
        return Ok(());
    }
    writeln!(f)?;
    table(f, titles, rows)
}

fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    /// One long name does not widen every row.
    const WIDEST: usize = 40;
    let rows = rows.map(|row| row.map(|cell| escape(&cell)));
    let rows: Vec<_> = [titles.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0).min(WIDEST)
    });
    for row in &rows {
        for (cell, width) in row[..N - 1].iter().zip(widths) {
            write!(f, "{cell:width$}  ")?;
        }
        writeln!(f, "{}", row[N - 1])?;
    }
    Ok(())
}

/// Names and messages may come from clients, and must not begin a line or steer a terminal.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
