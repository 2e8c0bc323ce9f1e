//! A cluster in the simulator. Each file is one topic.

mod account;
mod faults;
mod messages;
mod moves;
mod world;
