//! Gives a test a process to itself, so that it can measure or signal the whole of it.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, process, thread};

const INSIDE: &str = "QB_ISOLATED_TEST";
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs the calling test again in a new process, where this call runs `body`.
pub fn isolated(body: impl FnOnce()) {
    isolated_under(&[], body, |status| status.success());
}

/// As [`isolated`], with a launcher such as `taskset -c 1`, and a say in how the process must end.
pub fn isolated_under(launcher: &[&str], body: impl FnOnce(), is_right: fn(ExitStatus) -> bool) {
    if env::var_os(INSIDE).is_some() {
        thread::spawn(|| {
            thread::sleep(PATIENCE);
            eprintln!("the test hung");
            process::exit(1);
        });
        return body();
    }
    let test = thread::current().name().unwrap().to_owned();
    let program = env::current_exe().unwrap();
    let mut words = launcher.iter().map(Into::into).chain([program]);
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", &test, "--include-ignored", "--nocapture"])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    print!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    assert!(is_right(output.status), "{}", output.status);
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 10;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(1));
    }
}
