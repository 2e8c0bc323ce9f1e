//! The driver with pinned threads and a real clock.

mod builder;
mod cpu_usage;
mod monitor;
#[cfg(feature = "tokio")]
mod on_tokio;
mod placement;
mod run_loop;
mod running;
mod service;
#[cfg(unix)]
mod signals;
mod stall;
mod start_error;
mod worker;

pub use builder::Builder;
#[cfg(feature = "tokio")]
pub use on_tokio::OnTokio;
pub use placement::Pinning;
pub use running::Engine;
#[cfg(any(feature = "metrics", all(feature = "console", unix)))]
pub use service::Service;
pub use service::StartService;
pub use stall::Stall;
pub use start_error::StartError;
pub use worker::Idle;
