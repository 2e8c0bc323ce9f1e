//! What qb promises of TCP, shown over loopback.

#[allow(dead_code, reason = "each test binary uses a part of this")]
#[path = "../isolation/mod.rs"]
mod isolation;
mod rig;

mod connecting;
#[cfg(target_os = "linux")]
mod exhaustion;
mod owners;
mod pressure;
mod reading;
mod writing;
