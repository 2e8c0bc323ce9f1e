//! The parts of `qb-top` and `qb-store`, for their binaries and their tests. They are no stable interface.
#![forbid(unsafe_code)]

mod alerts;
mod app;
mod client;
pub mod durable;
mod screen;
mod snapshot;
pub mod table;
mod text;
mod tree;
mod views;

pub use app::App;
pub use client::{Client, Update, watch};
pub use screen::draw;
pub use snapshot::{Snapshot, parse};
pub use text::{Text, escape, escape_json};
pub use views::plain_text;
