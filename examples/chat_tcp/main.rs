//! A line-based chat. The first line is your name, and each later one goes to everyone as `name: text`.
//!
//! ```text
//! cargo run --example chat_tcp -- server 127.0.0.1:7000
//! cargo run --example chat_tcp -- client 127.0.0.1:7000    # or: nc 127.0.0.1 7000
//!
//! cargo run --example chat_tcp --features tls -- server --cert cert.pem --key key.pem
//! cargo run --example chat_tcp --features tls -- client --ca cert.pem
//! ```

mod client;
mod server;
#[path = "../tls/mod.rs"]
mod tls;

use std::env;
use std::process::ExitCode;

use qb_runtime::BoxError;

const DEFAULT_ADDRESS: &str = "127.0.0.1:7000";
const USAGE: &str =
    "usage: chat_tcp server [ADDRESS] [--cert FILE --key FILE] | client [ADDRESS] [--ca FILE]";

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> Result<(), BoxError> {
    let (tls, arguments) = tls::Options::split(env::args().skip(1))?;
    let address = arguments.get(1).map_or(DEFAULT_ADDRESS, String::as_str);
    match (arguments.first().map(String::as_str), arguments.len()) {
        (Some("server"), ..=2) => server::run(address, tls.server()?),
        (Some("client"), ..=2) => client::run(address, tls.client(address)?),
        _ => Err(USAGE.into()),
    }
}
