use actors::prelude::*;
use actors::{BoxError, workflow::Flow};

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[workflow]
    async fn checkout(flow: Flow<Self>) -> Result<u64, BoxError> {
        tokio::select! {
            total = flow.update("total", |order, _| order.total) => Ok(total?),
        }
    }
}

fn main() {}
