//! Time, threads and waiting. Nothing here knows of actors or cores.

mod blocking_pool;
mod budget;
mod clock;
mod coop;
#[cfg(any(feature = "nats", feature = "postgres"))]
pub(crate) mod crypto;
mod cycles;
mod deadlines;
mod executor;
#[cfg(any(feature = "nats", feature = "store"))]
pub(crate) mod fingerprint;
#[cfg(feature = "nats")]
pub(crate) mod json;
mod latch;
mod linger;
mod log_limit;
mod parker;
#[cfg(all(unix, any(feature = "console", feature = "net")))]
mod socket_file;
mod threads;
mod wake_flag;

pub use blocking_pool::BlockingPool;
#[cfg(any(feature = "nats", feature = "store"))]
pub use budget::{Budget, Permit};
pub use budget::{Semaphore, WaiterId};
pub use clock::{Clock, REAL_CLOCK, Time};
#[cfg(feature = "tokio")]
pub use coop::enable_budget;
pub use coop::with_budget;
pub use cycles::find_cycles;
pub use deadlines::DeadlineQueue;
pub use executor::{Executor, TimerGuard, global_executor};
pub use latch::{Latch, LatchWait};
pub use linger::{allow_lingering, linger};
pub use log_limit::LogLimit;
pub use parker::{Parker, try_yield};
#[cfg(all(unix, any(feature = "console", feature = "net")))]
pub use socket_file::SocketFile;
pub use threads::{save_affinity, spawn_unpinned, unpin};
pub use wake_flag::WakeFlag;
