use actors::prelude::*;
use serde::{Deserialize, Serialize};

struct Receipt;

#[event(wire = "credit", reply = Receipt)]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

fn main() {}
