use actors::prelude::*;
use actors::workflow::Flow;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[workflow]
    async fn checkout(flow: Flow<Self>) -> u64 {
        flow.update("total", |order, _| order.total).await.unwrap()
    }
}

fn main() {}
