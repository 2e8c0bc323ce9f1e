//! Servers and tasks on the cores of an engine with [`tokio_on_cores`](crate::Builder::tokio_on_cores).

mod listener;
mod server;
mod task;

pub use listener::Listener;
pub use server::Stop;

use crate::engine::OnTokio;
use crate::scheduler::Shared;

fn check_for_tokio(engine: &Shared) -> Result<(), &'static str> {
    match engine.extension::<OnTokio>().0.get() {
        Some(()) => Ok(()),
        None if engine.simulation.is_some() => Err(
            "a simulator has no Tokio on its cores: test the actors there, and the server on an engine",
        ),
        None => Err(
            "the engine has no Tokio on its cores: start it with `Engine::builder().tokio_on_cores()`",
        ),
    }
}
