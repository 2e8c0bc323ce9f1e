//! The order in which a shutdown stops top-level actors. A child is in its parent's tier.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    #[default]
    Normal,
    /// Asked for with `stop_last`.
    Last,
    /// The runtime's own actors, such as a bridge's imports, which both other tiers may rely on.
    Service,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Normal, Self::Last, Self::Service];
}
