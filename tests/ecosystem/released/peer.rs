//! The other end of `bridge_released.rs`. `.ci/slow` builds this as an example of the released commit.

use qb_runtime::BoxError;
use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[event(reply = Value)]
#[derive(Serialize, Deserialize)]
struct Json(Value);

#[event(reply = String)]
#[derive(Deserialize)]
enum Task {
    Echo(String),
    Refuse(String),
    Panic(String),
    /// Answers with how many events came before it.
    Count,
    /// Asks this subject, and answers with the reply or the error.
    Ask(String, Value),
    /// Sends so many numbered events to this subject.
    Send(String, u64),
}

#[actor]
struct Peer {
    bridge: std::sync::Arc<Bridge>,
    count: u64,
}

#[actor]
impl Peer {
    #[on]
    async fn obey(&mut self, task: Task, reply: Reply<String>) {
        match task {
            Task::Echo(text) => reply.send(text),
            Task::Refuse(reason) => reply.fail(reason),
            Task::Panic(message) => panic!("{message}"),
            Task::Count => reply.send(self.count.to_string()),
            Task::Ask(subject, request) => {
                match self.bridge.import(&subject).ask(Json(request)).await {
                    Ok(answer) => reply.send(answer.to_string()),
                    Err(error) => reply.send(format!("{:?}: {error}", error.kind())),
                }
            }
            Task::Send(subject, count) => {
                let events = self.bridge.import(&subject);
                (0..count).for_each(|number| events.send(Json(serde_json::json!([number, ""]))));
                reply.send(String::new());
            }
        }
        self.count += 1;
    }
}

fn main() -> Result<(), BoxError> {
    let url = std::env::args().nth(1).ok_or("expected the server's URL")?;
    let engine = Engine::builder().cores(1).start()?;
    let bridge = std::sync::Arc::new(Bridge::connect(&engine, &url)?);
    let peer = Peer {
        bridge: bridge.clone(),
        count: 0,
    };
    bridge.export::<Task>("released", engine.spawn(peer).recipient())?;
    println!("ready");
    Ok(engine.join().into_result()?)
}
