//! Writes a recording as a Mermaid sequence diagram. No id appears in it, so one seed gives one text.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::recorder::{Party, Recording, Step, What};
use crate::outcome::{ActorId, short_name};

/// The participants, in the order in which they first appear.
#[derive(Default)]
struct Participants {
    labels: Vec<String>,
    numbers: FxHashMap<Result<ActorId, &'static str>, usize>,
    same_name_counts: FxHashMap<String, usize>,
}

impl Participants {
    fn number_of(&mut self, party: &Party) -> usize {
        let (key, name, core) = match party {
            Party::Outside => (Err("outside"), "outside", None),
            Party::Unknown => (Err("unknown"), "unknown", None),
            Party::Actor(actor) => {
                let name = actor.name.as_deref().unwrap_or_else(|| actor.vtable.name());
                (Ok(actor.id), name, Some(actor.core))
            }
        };
        *self.numbers.entry(key).or_insert_with(|| {
            let nth = self.same_name_counts.entry(name.to_owned()).or_default();
            *nth += 1;
            let nth = if *nth > 1 {
                format!(" {nth}")
            } else {
                String::new()
            };
            let core = core.map_or(String::new(), |core| format!(" (core {core})"));
            self.labels.push(format!("{}{nth}{core}", Text(name)));
            self.labels.len() - 1
        })
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut participants = Participants::default();
        let ends = |step: &Step| {
            (
                participants.number_of(&step.from),
                participants.number_of(&step.to),
            )
        };
        let ends: Vec<_> = self.steps.iter().map(ends).collect();

        writeln!(f, "sequenceDiagram")?;
        for (number, label) in participants.labels.iter().enumerate() {
            writeln!(f, "    participant p{number} as {label}")?;
        }
        if self.left_out > 0 {
            writeln!(
                f,
                "    Note over p0: {} earlier steps are left out",
                self.left_out
            )?;
        }
        for (step, (from, to)) in self.steps.iter().zip(ends) {
            f.write_str("    ")?;
            write_step(f, from, to, &step.what)?;
            f.write_char('\n')?;
        }
        Ok(())
    }
}

fn write_step(f: &mut fmt::Formatter<'_>, from: usize, to: usize, what: &What) -> fmt::Result {
    match what {
        What::Spawn => write!(f, "p{from}-)p{to}: spawn"),
        What::Stop => write!(f, "p{from}-)p{to}: stop"),
        What::Event(info) => write!(
            f,
            "p{from}->>p{to}: {}",
            Text(info.event().unwrap_or_default())
        ),
        What::Answer(Ok(reply)) => write!(f, "p{from}-->>p{to}: {}", Text(short_name(reply))),
        What::Answer(Err(kind)) => write!(f, "p{from}--xp{to}: {kind:?}"),
        What::DeadLetter(info, reason) => {
            let event = Text(info.event().unwrap_or_default());
            write!(f, "p{from}-xp{to}: {event} (dead letter, {reason:?})")
        }
        What::Failure { is_panic, message } => {
            let verb = if *is_panic { "panicked" } else { "failed" };
            write!(f, "Note over p{to}: {verb}: {}", Text(message))
        }
        What::Restart => write!(f, "Note over p{to}: restarted"),
        What::End => write!(f, "Note over p{to}: ended"),
        What::Note(text) => write!(f, "Note over p{to}: {}", Text(text)),
    }
}

/// Text that stays text: whatever Mermaid or HTML might give a meaning becomes an entity code.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, line) in self.0.lines().enumerate() {
            if index > 0 {
                f.write_str("<br/>")?;
            }
            for c in line.chars() {
                match c {
                    _ if c.is_alphanumeric() || " _-.,()[]/'!?=+".contains(c) => f.write_char(c)?,
                    _ if c.is_control() => f.write_char(' ')?,
                    _ => write!(f, "#{};", u32::from(c))?,
                }
            }
        }
        Ok(())
    }
}
