//! Running example programs, and the outside tools that drive them.

#![allow(dead_code, reason = "each test binary uses a part of this")]

mod process;
pub mod servers;

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

pub use process::{Finished, Process};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The folder of the example programs, built afresh: `cargo test --test ..` alone leaves them stale.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let test = env::current_exe().unwrap();
    let profile_folder = test.ancestors().nth(2).unwrap();
    let profile = profile_folder.file_name().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args(["build", "--quiet", "--examples", "--bins", "--target-dir"]);
    cargo.arg(profile_folder.parent().unwrap());
    if profile != "debug" {
        cargo.arg("--profile").arg(profile);
    }
    if cfg!(feature = "ecosystem") {
        cargo.arg("--features=ecosystem");
    } else {
        cargo.arg("--no-default-features");
    }
    if cfg!(feature = "durable") {
        cargo.arg("--features=durable");
    }
    if cfg!(feature = "tls") {
        cargo.arg("--features=tls");
    }
    if cfg!(feature = "opentelemetry") {
        cargo.arg("--features=opentelemetry");
    }
    // Build scripts that watch the variables which Cargo set for this test would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let build = cargo.output().unwrap();
    assert!(
        build.status.success(),
        "{}",
        String::from_utf8_lossy(&build.stderr)
    );
    profile_folder.join("examples")
});

/// The command that runs an example.
pub fn example(name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(EXAMPLES.join(name));
    command.args(arguments).env("RUST_BACKTRACE", "0");
    command
}

/// Runs an example to its end.
pub fn run(name: &str, arguments: &[&str]) -> Finished {
    Process::start(&mut example(name, arguments)).finish()
}

/// The command that runs an installed program, or `None` after saying that the test is skipped.
///
/// With `QB_REQUIRE_TOOLS` set, a missing program fails the test.
pub fn tool(name: &str) -> Option<Command> {
    // Debian puts servers in /usr/sbin, which is not on an ordinary user's path.
    if let Ok(path) = which::which(name).or_else(|_| which::which(format!("/usr/sbin/{name}"))) {
        return Some(Command::new(path));
    }
    let required = env::var_os("QB_REQUIRE_TOOLS").is_some();
    assert!(
        !required,
        "{name} is not installed, and QB_REQUIRE_TOOLS is set"
    );
    let test = thread::current();
    let notice = format!(
        "SKIPPED {}: {name} is not installed\n",
        test.name().unwrap_or("a test")
    );
    // Unlike `eprintln!`, this is not captured by the test harness.
    io::stderr().write_all(notice.as_bytes()).unwrap();
    None
}

/// Waits for a change that nothing announces.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that `text` holds the fragments in this order.
#[track_caller]
pub fn assert_in_order(text: &str, fragments: &[&str]) {
    let mut rest = text;
    for fragment in fragments {
        match rest.split_once(fragment) {
            Some((_, after)) => rest = after,
            None => panic!("{fragment:?} is missing or out of order in:\n{text}"),
        }
    }
}
