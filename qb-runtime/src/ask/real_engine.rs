//! The first step of an ask that needs the real world.

use super::context::Context;
use super::immediate::NeverRuns;
use super::plan::{Plan, Started, impl_ask};
use crate::outcome::{AskError, AskErrorKind};

/// Succeeds at once, except in the simulator, where it fails with this explanation.
pub struct RequireRealEngine(pub &'static str);

impl_ask!([] RequireRealEngine);

impl Plan for RequireRealEngine {
    type Output = ();
    type Run = NeverRuns<()>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        Started::Done(if context.is_simulated() {
            // A kind that `retry` does not try again, which in virtual time would never end.
            let explanation = format!("cannot run: {}", self.0);
            Err(AskError::explained(
                AskErrorKind::WouldDeadlock,
                explanation,
            ))
        } else {
            Ok(())
        })
    }
}
