use actors::prelude::*;
use serde::{Deserialize, Serialize};

#[event(wire = "")]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

fn main() {}
