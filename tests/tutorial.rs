//! Types the tutorial into an empty folder. It builds qb afresh with other features, so only `.ci/slow tutorial` runs it.
#![cfg(unix)]

#[allow(unused_imports)]
#[path = "examples/support/mod.rs"]
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use self::support::{Process, assert_in_order};

#[test]
#[ignore = "it takes minutes, and needs the registry and port 3000"]
fn it_works_as_typed() {
    let (root, parent) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        tempfile::tempdir().unwrap(),
    );
    std::os::unix::fs::symlink(root, parent.path().join("qb")).unwrap();
    let (project, target) = (
        parent.path().join("wallets"),
        root.join("target/slow/tutorial"),
    );
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .env("CARGO_TARGET_DIR", &target)
            .env("no_proxy", "localhost");
        command.current_dir(if project.exists() {
            &project
        } else {
            parent.path()
        });
        command
    };
    let run = |script: &str| {
        let output = shell(script).output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("$ {script}{out}");
        (
            output.status.success() && !errors.contains("warning:"),
            out + &errors,
        )
    };
    let (mut printed, mut _server, mut checks) = (String::new(), None, 0);
    for block in include_str!("../docs/tutorial.md")
        .split("```")
        .skip(1)
        .step_by(2)
    {
        match block.split_once('\n').unwrap() {
            ("rust", code) => fs::write(
                project.join(&code.lines().next().unwrap()["// ".len()..]),
                code,
            )
            .unwrap(),
            ("sh", script) if script.contains("leave it running") => {
                assert!(run("cargo build").0);
                let mut server = Process::start(&mut shell(&format!("exec {script}")));
                server.stdout.after("listening");
                _server = Some(server);
            }
            ("sh", script) => {
                let has_succeeded;
                (has_succeeded, printed) = run(script);
                assert!(has_succeeded, "{printed}");
            }
            (_, expected) => {
                assert_in_order(
                    &printed,
                    &Vec::from_iter(expected.lines().map(|line| line.trim_start_matches('…'))),
                );
                checks += 1;
            }
        }
    }
    assert_eq!(checks, 5);
    let (has_succeeded, printed) =
        run(r#"sed -i.whole 's/.once("rent")//' tests/payout.rs; cargo test"#);
    assert!(!has_succeeded && printed.contains("QB_POINT="), "{printed}");
}
