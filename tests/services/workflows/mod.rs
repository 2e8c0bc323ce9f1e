mod cancels;
mod changes;
#[cfg(feature = "ecosystem")]
mod cluster;
mod faults;
mod order;
mod stalls;
mod steps;
mod tools;
