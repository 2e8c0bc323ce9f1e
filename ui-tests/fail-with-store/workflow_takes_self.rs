use qb_runtime::prelude::*;
use qb_runtime::BoxError;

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
