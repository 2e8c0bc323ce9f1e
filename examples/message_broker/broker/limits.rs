//! What one client may use, and what all may use together.

use super::budget::Budget;

const MIB: usize = 1024 * 1024;

pub const MAX_SUBSCRIPTIONS: usize = 10_000;
pub const MAX_CHANNEL_BYTES: usize = 1024;
/// Any client may have this much unsent, whatever the others do.
pub const FREE_UNSENT_BYTES: usize = 256 * 1024;

#[derive(Clone)]
pub struct Budgets {
    pub subscriptions: Budget,
    /// Counts what each client has unsent beyond `FREE_UNSENT_BYTES`.
    pub backlogs: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            subscriptions: Budget::new(128 * MIB),
            backlogs: Budget::new(64 * MIB),
        }
    }
}

/// The name is kept by the session and by the table of channels. The rest is an estimate for the topic and the entries.
pub fn subscription_bytes(channel: &[u8]) -> usize {
    2 * channel.len() + 512
}
