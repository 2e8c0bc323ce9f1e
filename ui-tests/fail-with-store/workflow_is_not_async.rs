use actors::prelude::*;
use actors::{BoxError, workflow::Flow};

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[workflow]
    fn checkout(flow: Flow<Self>) -> Result<u64, BoxError> {
        Ok(u64::from(flow.added("new")))
    }
}

fn main() {}
