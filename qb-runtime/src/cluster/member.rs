/// A process that hosts entities, as [`Cluster::members`](crate::Cluster::members) lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(super) id: String,
    pub(super) shards: usize,
    pub(super) is_leaving: bool,
}

impl Member {
    /// What that process's [`Cluster::id`](crate::Cluster::id) is.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How many shards it owns, summed over the entities that it hosts.
    pub fn shards(&self) -> usize {
        self.shards
    }

    /// Whether it is giving its shards away, because it is shutting down or cannot reach NATS.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }
}
