//! Both ends in async-nats alone. Each has one thread, so no message crosses threads.

use anyhow::Result;
use async_nats::Client;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::{Builder, Runtime};

use super::{BARE_SUBJECT, Double, Load};

/// Answers until the runtime is dropped.
pub fn respond(url: &str) -> Result<Runtime> {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let client = runtime.block_on(async_nats::connect(url))?;
    let mut requests = runtime.block_on(client.queue_subscribe(BARE_SUBJECT, "bare".into()))?;
    // The refusal of this shows that the server has seen the subscription.
    _ = runtime.block_on(client.request("nobody", "".into()));
    runtime.spawn(async move {
        while let Some(request) = requests.next().await {
            let Double(n) = serde_json::from_slice(&request.payload)?;
            let reply = request.reply.expect("only requests come");
            client
                .publish(reply, serde_json::to_vec(&(2 * n))?.into())
                .await?;
        }
        anyhow::Ok(())
    });
    Ok(runtime)
}

pub struct Asker {
    client: Client,
    runtime: Runtime,
}

impl Asker {
    pub fn connect(url: &str) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        Ok(Self {
            client: runtime.block_on(async_nats::connect(url))?,
            runtime,
        })
    }

    /// The sum of the answers.
    pub fn run(&self, load: Load) -> Result<u64> {
        let client = self.client.clone();
        // As a task, it shares the connection's thread.
        self.runtime.block_on(self.runtime.spawn(async move {
            let client = &client;
            let ask = |n| async move {
                let reply = client
                    .request(load.subject, serde_json::to_vec(&Double(n))?.into())
                    .await?;
                anyhow::Ok(serde_json::from_slice::<u64>(&reply.payload)?)
            };
            let answers = stream::iter(1..=load.requests)
                .map(ask)
                .buffer_unordered(load.in_flight as usize);
            answers
                .try_fold(0, |sum, answer| async move { Ok(sum + answer) })
                .await
        }))?
    }
}
