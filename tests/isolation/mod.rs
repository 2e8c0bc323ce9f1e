//! Gives a test a process to itself, so that it can measure or signal the whole of it.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, process, thread};

const INSIDE: &str = "QB_ISOLATED_TEST";
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs the calling test again in a new process, where this call runs `body`.
pub fn isolated(body: impl FnOnce()) {
    isolated_under(&[], body);
}

/// As [`isolated`], with a launcher such as `taskset -c 1` before the command.
pub fn isolated_under(launcher: &[&str], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            eprintln!("the test hung");
            process::exit(1);
        });
        return body();
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut words = launcher
        .iter()
        .map(Into::into)
        .chain([env::current_exe().unwrap()]);
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", &test, "--nocapture"])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    print!("{stderr}");
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "{}{stdout}",
        output.status
    );
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 10;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(1));
    }
}
