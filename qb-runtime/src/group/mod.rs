//! Ways to reach actors without knowing each one's address: topics, pools and names.

mod drain;
mod jobs;
mod members;
mod name;
mod pool;
mod queue;
mod subscribers;
mod topic;

pub use name::{Name, NameTaken};
pub use pool::Pool;
pub use topic::Topic;
