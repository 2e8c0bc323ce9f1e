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
        Ok(())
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
