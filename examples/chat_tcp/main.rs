//! A line-based chat. The first line is your name, and each later one goes to everyone as `name: text`.
//!
//! ```text
//! cargo run --example chat_tcp -- server 127.0.0.1:7000
//! cargo run --example chat_tcp -- client 127.0.0.1:7000    # or: nc 127.0.0.1 7000
//! ```

mod client;
mod server;

use std::env;
use std::process::ExitCode;

const DEFAULT_ADDRESS: &str = "127.0.0.1:7000";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let address = arguments.get(1).map_or(DEFAULT_ADDRESS, String::as_str);
    let outcome = match (arguments.first().map(String::as_str), arguments.len()) {
        (Some("server"), ..=2) => server::run(address.to_owned()),
        (Some("client"), ..=2) => client::run(address.to_owned()),
        _ => Err("usage: chat_tcp server|client [ADDRESS]".into()),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
