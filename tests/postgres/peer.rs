//! Another process on a store in Postgres. It is this test binary, started again.

use std::env;
use std::io::{self, Read};
use std::process::{self, Command};

use qb_runtime::Store;
use qb_runtime::prelude::*;

use crate::logbook::*;

/// Opens the store, and notes a line in each of `names` sets of logbooks. It prints `outcome: ` and `ready` or its error,
/// and ends when its input closes. It inherits no variable.
pub fn peer(url: &str, names: usize) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "peer::run", "--ignored", "--nocapture"]);
    command
        .env_clear()
        .env("QB_PEER_URL", url)
        .env("QB_PEER_NAMES", names.to_string());
    command
}

#[test]
#[ignore = "it is the main function of other tests' processes"]
fn run() {
    let (Ok(url), Ok(names)) = (env::var("QB_PEER_URL"), env::var("QB_PEER_NAMES")) else {
        return;
    };
    let store = match Store::postgres(&url) {
        Ok(store) => store,
        Err(error) => return println!("outcome: {error}"),
    };
    let engine = Engine::builder().cores(1).start().unwrap();
    for name in 0..names.parse().unwrap() {
        let books = try_logbooks(&engine, &store, &format!("books {name}")).unwrap();
        books.get(1).note("from the peer".into()).wait().unwrap();
    }
    println!("outcome: ready");
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    engine.shutdown();
    process::exit(0);
}
