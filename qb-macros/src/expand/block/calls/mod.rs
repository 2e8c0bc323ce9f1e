//! `#[call]`: a handler whose event is generated, with a method on the address that sends it.

mod generate;
mod model;
mod names;
mod serde;
mod types;
pub mod visibility;

pub use generate::items;
pub use model::Calls;
pub use types::{first_argument_of, reply_of_ask};
