//! The queues that records travel through.

pub mod inbox;
pub mod lanes;
pub mod port;
pub mod queues;
pub mod relay;
pub mod senders;
