//! payments and flow on Restate's Rust SDK.

use restate_sdk::prelude::*;

struct Account;

#[object]
impl Account {
    #[handler]
    async fn pay(&self, ctx: ObjectContext<'_>, to: u64) -> Result<i64, TerminalError> {
        let balance = ctx.get::<i64>("balance").await?.unwrap_or(0) - 1;
        ctx.set("balance", balance);
        ctx.object_client::<AccountClient>(to.to_string())
            .credit(1)
            .send();
        Ok(balance)
    }

    #[handler]
    async fn credit(&self, ctx: ObjectContext<'_>, amount: i64) -> Result<(), TerminalError> {
        let balance = ctx.get::<i64>("balance").await?.unwrap_or(0);
        ctx.set("balance", balance + amount);
        Ok(())
    }
}

/// A plain service is Restate's cheapest way to run stored steps.
struct Order;

#[service]
impl Order {
    #[handler]
    async fn checkout(&self, ctx: Context<'_>, value: u64) -> Result<u64, HandlerError> {
        let mut value = value;
        for name in ["reserve", "charge", "ship"] {
            let step = move || async move { Ok(value + 1) };
            value = ctx.run(step).name(name).await?;
        }
        Ok(value)
    }
}

#[tokio::main]
async fn main() {
    HttpServer::new(Endpoint::builder().bind(Account).bind(Order).build())
        .listen_and_serve(([127, 0, 0, 1], 9080).into())
        .await;
}
