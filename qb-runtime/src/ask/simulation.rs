//! The first step of an ask that does one thing in the real world and another in the simulator.

use std::sync::Arc;

use super::context::{Context, Place};
use super::immediate::NeverRuns;
use super::plan::{Plan, Started, impl_ask};
use crate::sys::Executor;

/// Answers at once with the simulator that runs the ask, if one does.
pub struct CurrentSimulation;

impl_ask!([] CurrentSimulation);

impl Plan for CurrentSimulation {
    type Output = Option<Arc<Executor>>;
    type Run = NeverRuns<Self::Output>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        Started::Done(Ok(match &context.place {
            Place::Core { core, .. } => core.shared().simulation.clone(),
            Place::External(host) => host.simulation.clone(),
        }))
    }
}
