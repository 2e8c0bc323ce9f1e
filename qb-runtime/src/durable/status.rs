//! The states of one value of a durable entity.

use crate::database::State;
use crate::outcome::AskError;

pub enum Status {
    /// It has a slot, and may be waiting out the pause after a failed start.
    Waking,
    Loading,
    /// It has no value yet, and waits for what the load has changed to be stored.
    Loaded(Option<Box<State>>),
    /// Its value is being made.
    Building,
    Live,
    /// It takes no event until less of its work waits for a commit.
    Paused,
    /// Its state is deleted, and is not written again.
    Forgotten,
    /// Its value may hold changes that will never be stored, so nothing that it does has any effect. Askers hear this.
    Discarded(AskError),
}

impl Status {
    /// Lists every transition.
    pub fn leads_to(&self, next: &Self) -> bool {
        matches!(
            (self, next),
            (Self::Waking, Self::Loading)
                | (Self::Loading, Self::Loaded(_))
                | (Self::Loaded(_), Self::Building)
                | (Self::Building | Self::Paused, Self::Live)
                | (Self::Live, Self::Paused)
                | (Self::Live | Self::Paused | Self::Forgotten, Self::Forgotten)
                | (_, Self::Discarded(_))
        )
    }

    /// Whether its turns are stored.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live | Self::Paused)
    }

    pub fn has_loaded(&self) -> bool {
        !matches!(self, Self::Waking | Self::Loading)
    }

    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Discarded(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Waking => "waking",
            Self::Loading => "loading",
            Self::Loaded(_) => "loaded",
            Self::Building => "building",
            Self::Live => "live",
            Self::Paused => "paused",
            Self::Forgotten => "forgotten",
            Self::Discarded(_) => "discarded",
        }
    }
}
