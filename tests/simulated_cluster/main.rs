//! A cluster in the simulator. Each file is one topic.

#[path = "../size/mod.rs"]
mod size;

mod account;
mod faults;
mod messages;
mod moves;
mod world;
