use actors::prelude::*;
use actors::{BoxError, workflow::Flow};

#[actor]
struct Order {
    total: u64,
}

#[actor]
impl Order {
    #[workflow]
    async fn checkout(flow: Flow<Self>) -> Result<u64, BoxError> {
        Ok(flow.update("total", |order, _| order.total).await?)
    }
}

fn main() {}
