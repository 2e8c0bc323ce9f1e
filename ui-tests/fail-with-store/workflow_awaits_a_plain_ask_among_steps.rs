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
        flow.update("total", |order, _| order.total).and_ask(|total| ask::blocking(move || total)).await?;
        Ok(flow.update("total", |order, _| order.total).await?)
    }
}

fn main() {}
