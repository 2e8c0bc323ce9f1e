//! The benchmark as its user runs it, at a tiny size. Nothing here depends on a time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

fn bench(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_qb-benches"));
    command
        .args(arguments)
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap()
}

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Runs with these further options, and gives the measurements that were written to `json`.
fn measure(json: &str, options: &[&str]) -> Vec<Value> {
    let output = bench(
        &[
            &["--scale", "0.002", "--runs", "1", "--json", json],
            options,
        ]
        .concat(),
    );
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let results: Value = serde_json::from_slice(&fs::read(file(json)).unwrap()).unwrap();
    results["measurements"].as_array().unwrap().clone()
}

fn count(measurements: &[Value], field: &str, value: impl Into<Value>) -> usize {
    let value = value.into();
    measurements
        .iter()
        .filter(|measurement| measurement[field] == value)
        .count()
}

#[test]
fn every_runtime_gets_every_sum_right_and_is_charted() {
    let measurements = measure("all.json", &[]);
    let cells = |runtime: &str| count(&measurements, "runtime", runtime);
    assert_eq!(
        ["qb", "stakker", "actix", "kameo", "ractor", "floor"].map(cells),
        [26, 11, 23, 23, 23, 2]
    );

    assert!(bench(&["--chart", "all.json", "all.svg"]).status.success());
    let chart = fs::read_to_string(file("all.svg")).unwrap();
    assert_eq!(
        chart.matches("kameo").count(),
        22,
        "a bar for each timed cell"
    );
}

#[test]
fn growth_varies_size_cores_and_bystanders() {
    let measurements = measure("growth.json", &["--growth"]);
    assert_eq!(count(&measurements, "size", "tenfold"), 22);
    assert_eq!(count(&measurements, "cores", 8), 5);
    for workload in [
        "beside-silent-cores",
        "beside-idle-actors",
        "beside-armed-timers",
        "outside-ask",
    ] {
        assert_eq!(count(&measurements, "workload", workload), 1, "{workload}");
    }
}

#[test]
fn filters_select_cells() {
    let measurements = measure(
        "some.json",
        &["--only", "Fib,big", "--runtimes", "actix", "--cores", "2"],
    );
    let workloads: Vec<_> = measurements
        .iter()
        .map(|measurement| &measurement["workload"])
        .collect();
    assert_eq!(workloads, ["big", "fib"]);
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let refusals: [(&[&str], &str); 5] = [
        (&["--only", "pong"], "possible values: ping-pong"),
        (&["--scale", "0"], "expected a number from"),
        (&["--runtimes", "stakker", "--cores", "2"], "nothing to run"),
        (
            &["--json", "absent/results.json"],
            "cannot write absent/results.json",
        ),
        (
            &["--chart", "absent.json", "chart.svg"],
            "cannot read absent.json",
        ),
    ];
    for (options, cause) in refusals {
        let output = bench(options);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(cause),
            "{options:?}: {message}"
        );
    }
}
