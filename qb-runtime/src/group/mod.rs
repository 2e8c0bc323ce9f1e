//! Ways to reach actors without knowing each one's address: topics, pools and names.

mod branch;
mod name;
mod pool;
mod roster;
mod topic;

pub use name::{Name, NameTaken};
pub use pool::Pool;
pub use topic::Topic;
