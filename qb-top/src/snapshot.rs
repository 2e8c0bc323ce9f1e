//! What the console says, with its text escaped.

use std::io;

use qb_runtime::__private::console::{self, VERSION};
use serde::Deserialize;

use crate::text::Text;

pub type Snapshot = console::Snapshot<Text>;
pub type Core = console::Core<Text>;
pub type Type = console::Type<Text>;
pub type Actor = console::Actor<Text>;
pub type Incident = console::Incident<Text>;

pub fn parse(line: &str) -> io::Result<Snapshot> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let garbled = |error| io::Error::other(format!("the answer is no snapshot: {error}"));
    match serde_json::from_str(line).map_err(garbled)? {
        Header { version: VERSION } => serde_json::from_str(line).map_err(garbled),
        Header { version } => Err(io::Error::other(format!(
            "the engine speaks version {version} and this qb-top {VERSION}: install the qb-top of the engine's release"
        ))),
    }
}
