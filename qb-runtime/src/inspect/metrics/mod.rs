//! Publishes an engine's figures through the `metrics` crate, once a second, from a thread of its own.

mod durable;
mod figures;
pub mod publisher;
pub mod sources;

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use self::publisher::{Publisher, has_recorder};
use super::sampler::Window;
use super::survey::Survey;
use crate::engine::Service;
use crate::outcome::catch;
use crate::scheduler::Shared;
use crate::sys::spawn_unpinned;

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

pub fn start(engine: &Arc<Shared>) -> io::Result<Service> {
    if !has_recorder() {
        return Ok(Box::new(()));
    }
    let (engine, mut publisher) = (engine.clone(), Publisher::default());
    // A scrape that comes at once finds the series, at zero.
    figures::of_counters(&engine, &mut publisher);
    let thread = spawn_unpinned("qb-metrics", move || {
        while let Some(survey) = Survey::take(&engine, Window::STEADY, None) {
            // A recorder is user code, and the panic hook has printed its panic.
            _ = catch(|| {
                figures::of_counters(&engine, &mut publisher);
                figures::of_survey(&survey, &mut publisher);
                durable::publish(&engine, &mut publisher);
            });
        }
        figures::of_counters(&engine, &mut publisher);
        publisher.clear_gauges();
    })?;
    Ok(Box::new(Joined(Some(thread))))
}
