//! The parts of `qb-top`, for its binary and its tests. They are no stable interface.
#![forbid(unsafe_code)]

mod alerts;
mod app;
mod client;
mod screen;
mod snapshot;
mod table;
mod text;
mod tree;
mod views;

pub use app::App;
pub use client::{Client, Update, watch};
pub use screen::draw;
pub use snapshot::{Snapshot, parse};
pub use text::{escape, escape_json};
pub use views::plain_text;
