//! Publish and subscribe in the Redis protocol: PING, SUBSCRIBE, UNSUBSCRIBE, PUBLISH and QUIT.
//!
//! ```text
//! cargo run --example message_broker -- server 127.0.0.1:6380
//! cargo run --example message_broker -- client 127.0.0.1:6380 news
//! redis-cli -p 6380 publish news hello
//! ```

mod broker;
mod client;

use std::env;
use std::process::ExitCode;

use qb_runtime::prelude::*;
use qb_runtime::{BoxError, OnPanic};

const DEFAULT_ADDRESS: &str = "127.0.0.1:6380";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["server"] => serve(DEFAULT_ADDRESS),
        ["server", address] => serve(address),
        ["client", address, ref channels @ ..] if !channels.is_empty() => {
            client::run(address, channels)
        }
        _ => Err("usage: message_broker server [ADDRESS] | client ADDRESS CHANNEL...".into()),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn serve(address: &str) -> Result<(), BoxError> {
    let engine = Engine::builder()
        .on_panic(OnPanic::StopActor)
        .stop_on_signals()
        .start()?;
    println!("listening on {}", broker::start(&engine, address)?);
    Ok(engine.join().into_result()?)
}
