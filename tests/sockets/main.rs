//! What qb promises of sockets, shown over loopback and on the simulated network.

#[cfg(feature = "tls")]
#[path = "../certificates/mod.rs"]
mod certificates;
#[allow(dead_code, reason = "each test binary uses a part of this")]
#[path = "../isolation/mod.rs"]
mod isolation;
mod rig;
mod sim_rig;

mod connecting;
#[cfg(feature = "durable")]
mod durable;
#[cfg(target_os = "linux")]
mod exhaustion;
mod half_close;
mod owners;
mod pausing;
mod pressure;
mod reading;
mod simulated;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tls")]
mod tls_simulated;
mod udp;
#[cfg(unix)]
mod unix;
mod writing;
