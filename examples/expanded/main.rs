//! What the macros generate. Each file in `output/` is the file of that name in `input/`, expanded.
//!
//! This program is built from `output/` alone. A test keeps that equal to what the macros make.
//! After a change to them or to `input/`, refresh it with:
//!
//! ```text
//! QB_REFRESH=1 cargo test -p qb-macros
//! ```

// Clippy passes over what a macro generates, but takes these files for written code.
#[allow(clippy::all, non_camel_case_types, unused_imports, unreachable_patterns)]
#[rustfmt::skip]
mod output {
    pub mod actor;
    pub mod aggregator;
    pub mod calls;
    #[cfg(feature = "durable")]
    pub mod durable;
    #[cfg(feature = "durable")]
    #[allow(dead_code)]
    pub mod data;
    pub mod event;
    pub mod states;
    #[cfg(feature = "durable")]
    #[allow(dead_code)]
    pub mod workflow;
}

use output::actor::Counter;
use output::aggregator::Readings;
use output::calls::{Tally, TallyCalls};
use output::event::{Add, Get};
use output::states::{Latch, State};
use qb_runtime::prelude::*;

fn main() -> Result<(), qb_runtime::BoxError> {
    let engine = Engine::builder().start()?;
    let counter = engine.spawn(Counter(0));
    let latch = engine.spawn(Latch(State::Empty));
    let tally = engine.spawn(Tally(0));
    counter.send(Add(2));
    counter.send(Add(3));
    tally.add(2);
    latch.send(Add(tally.close().wait()?));

    let readings = Readings::gather()
        .total(counter.ask(Get))
        .first(latch.ask(Get))
        .wait()?;
    println!("total {}, first {}", readings.total, readings.first);

    #[cfg(feature = "durable")]
    {
        use output::durable::{Jar, JarCalls};

        let store = qb_runtime::Store::memory();
        let jars = engine.entities("jars").store(&store).start(|_| Jar(0))?;
        println!("stored {}", jars.get("tips").add(3).wait()?);
    }
    Ok(engine.shutdown().into_result()?)
}
