//! Publish and subscribe in the Redis protocol: PING, SUBSCRIBE, UNSUBSCRIBE, PUBLISH and QUIT.
//!
//! ```text
//! cargo run --example message_broker -- server 127.0.0.1:6380
//! cargo run --example message_broker -- client 127.0.0.1:6380 news
//! redis-cli -p 6380 publish news hello
//!
//! cargo run --example message_broker --features tls -- server --cert cert.pem --key key.pem
//! redis-cli -p 6380 --tls --cacert cert.pem publish news hello
//! ```

mod broker;
mod client;
#[path = "../tls/mod.rs"]
mod tls;

use std::env;
use std::process::ExitCode;

use qb_runtime::prelude::*;
use qb_runtime::{BoxError, OnPanic};

const DEFAULT_ADDRESS: &str = "127.0.0.1:6380";
const USAGE: &str = "usage: message_broker server [ADDRESS] [--cert FILE --key FILE] | client ADDRESS CHANNEL... [--ca FILE]";

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> Result<(), BoxError> {
    let (tls, arguments) = tls::Options::split(env::args().skip(1))?;
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["server"] => serve(DEFAULT_ADDRESS, tls.server()?),
        ["server", address] => serve(address, tls.server()?),
        ["client", address, ref channels @ ..] if !channels.is_empty() => {
            client::run(address, channels, tls.client(address)?)
        }
        _ => Err(USAGE.into()),
    }
}

fn serve(address: &str, secure: tls::Secure) -> Result<(), BoxError> {
    let engine = Engine::builder()
        .on_panic(OnPanic::StopActor)
        .stop_on_signals()
        .start()?;
    let address = broker::start(&engine, address, secure).wait()??;
    println!("listening on {address}");
    Ok(engine.join().into_result()?)
}
