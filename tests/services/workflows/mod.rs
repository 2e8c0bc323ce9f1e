mod cancels;
mod changes;
#[cfg(feature = "ecosystem")]
mod cluster;
mod faults;
mod order;
mod parked;
mod paused_in_a_trial;
mod stalls;
mod steps;
mod tools;
