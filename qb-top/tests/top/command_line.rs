use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::thread;

use crate::rig::*;

/// The exit code, and all that was printed.
fn run(options: &[&str], path: &Path) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_qb-top"));
    let output = command.args(options).arg(path).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        text.chars().all(|it| it == '\n' || !it.is_control()),
        "{text:?}"
    );
    (output.status.code().unwrap(), text)
}

#[test]
fn once_prints_plain_text_and_json_a_snapshot() {
    let (rig, name) = (Rig::new(1), "mail\x1b[2J\u{9b}\x7f");
    rig.backlog(name, 500);
    Top::new(&rig.path).until(&["500 waiting"]);

    let (code, text) = run(&["--once"], &rig.path);
    assert_eq!(code, 0);
    assert!(
        text.starts_with(r"BACKLOG  mail\u{1b}[2J\u{9b}\u{7f} has 500 waiting"),
        "{text}"
    );
    assert!(
        text.contains("\nTYPE ") && text.contains("\nCORE "),
        "{text}"
    );

    let (code, text) = run(&["--json"], &rig.path);
    let snapshot: serde_json::Value = serde_json::from_str(&text).unwrap();
    let actor = &snapshot["actors"][0];
    assert_eq!(
        (code, actor["name"].as_str(), actor["waiting"].as_u64()),
        (0, Some(name), Some(500))
    );
}

#[test]
fn errors_name_their_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("qb.sock");
    let assert_fails = |options: &[&str], code, part: &str| {
        let (its_code, text) = run(options, &path);
        assert!(
            its_code == code && text.contains(part),
            "{its_code}: {text}"
        );
    };
    assert_fails(&["--once"], 1, "Builder::console");
    assert_fails(&[], 1, "use --once");
    assert_fails(&["--onse"], 2, "Usage");

    let listener = UnixListener::bind(&path).unwrap();
    for (answer, part) in [
        ("{\"version\":\"\\u001b[2J\"}\n", "no snapshot"),
        ("{\"version\":2}\n", "version 2"),
        ("{\"vers", "no whole answer"),
    ] {
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut client = BufReader::new(listener.accept().unwrap().0);
                client.read_line(&mut String::new()).unwrap();
                client.get_mut().write_all(answer.as_bytes()).unwrap();
            });
            assert_fails(&["--json"], 1, part);
        });
    }
}
