//! An entity that keeps what it is sent in order, for the tests that look at a store from outside.

use std::thread;
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;
use qb_runtime::{EngineHandle, Entities, Entity, Store};
use serde::{Deserialize, Serialize};

/// Its handler fails on a line that begins with `!`, with the line as the cause.
#[event(wire = "line")]
#[derive(Serialize, Deserialize)]
pub struct Line(pub String);

#[actor]
pub struct Logbook {
    lines: Vec<String>,
    logbooks: Entities<Logbook>,
}

#[actor(durable = self.lines)]
impl Logbook {
    #[on]
    fn line(&mut self, Line(line): Line) {
        assert!(!line.starts_with('!'), "{line}");
        self.lines.push(line);
    }

    #[call]
    pub fn note(&mut self, line: String) -> () {
        self.lines.push(line);
    }

    #[call]
    pub fn post(&self, to: String, lines: Vec<String>, #[ctx] ctx: &mut Ctx<Self>) -> () {
        for line in lines {
            ctx.send_durably(&self.logbooks.get(&to), Line(line));
        }
    }

    #[call]
    pub fn note_later(
        &self,
        name: String,
        delay: Duration,
        line: String,
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> () {
        ctx.remind(&name, delay, Line(line));
    }

    #[call]
    pub fn forget(&self, #[ctx] ctx: &mut Ctx<Self>) -> () {
        ctx.forget();
    }

    #[call]
    pub fn lines(&self) -> Vec<String> {
        self.lines.clone()
    }
}

pub fn try_logbooks(
    engine: &EngineHandle,
    store: &Store,
    name: &str,
) -> Result<Entities<Logbook>, String> {
    let open = |me: Entity<Logbook>| Logbook {
        lines: Vec::new(),
        logbooks: me.entities(),
    };
    engine
        .entities(name)
        .store(store)
        .start(open)
        .map_err(|error| error.to_string())
}

pub fn logbooks(engine: &EngineHandle, store: &Store) -> Entities<Logbook> {
    try_logbooks(engine, store, "logbooks").unwrap()
}

/// For what happens in another process, which gives no event to wait on.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(5));
    }
}
