use actors::prelude::*;
use actors::BoxError;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[workflow]
    async fn checkout(&mut self) -> Result<u64, BoxError> {
        Ok(self.total)
    }
}

fn main() {}
