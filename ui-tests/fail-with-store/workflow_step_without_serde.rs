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
        flow.step("now", |_, _| ask::ready(std::time::Instant::now())).await?;
        Ok(flow.update("total", |order, _| order.total).await?)
    }
}

fn main() {}
