//! qb-top against real engines: its screens through ratatui's test backend, and its binary.

mod command_line;
mod rig;
mod screens;
