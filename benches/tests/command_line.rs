//! The benchmark as its user runs it, at a tiny size. Nothing here depends on a time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

const TINY: [&str; 7] = [
    "--scale", "0.002", "--runs", "1", "--millis", "1", "--uncut",
];

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_qb-benches"));
    command
        .args(arguments)
        .current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

fn bench(arguments: &[&str]) -> Output {
    command(arguments).output().unwrap()
}

/// What a command that must succeed prints.
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Runs with these options, and gives what was written to `json`.
fn results(json: &str, options: &[&str]) -> Value {
    printed(command(options).args(["--json", json]));
    serde_json::from_slice(&fs::read(file(json)).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Runs at a tiny size with these further options, and gives the measurements.
fn measure(json: &str, options: &[&str]) -> Vec<Value> {
    list(&results(json, &[&TINY, options].concat())["measurements"]).to_vec()
}

fn count(measurements: &[Value], field: &str, value: impl Into<Value>) -> usize {
    let value = value.into();
    measurements
        .iter()
        .filter(|measurement| measurement[field] == value)
        .count()
}

#[test]
fn every_runtime_gets_every_sum_right_and_is_judged_and_charted() {
    let results = results("all.json", &[&TINY[..], &["--tenfold"]].concat());
    let cells = |runtime: &str| count(list(&results["measurements"]), "runtime", runtime);
    assert_eq!(
        [
            "qb",
            "qb-tokio",
            "qb-tasks",
            "stakker",
            "tokio",
            "tokio-apart",
            "floor"
        ]
        .map(cells),
        [86, 28, 4, 11, 43, 19, 1]
    );
    let built = [
        cfg!(feature = "actix"),
        cfg!(feature = "kameo"),
        cfg!(feature = "ractor"),
    ];
    assert_eq!(
        ["actix", "kameo", "ractor"].map(cells),
        built.map(|is_built| if is_built { 24 } else { 0 })
    );
    assert_eq!(
        cells("erlang"),
        if which::which("erlc").is_ok() { 6 } else { 0 }
    );

    // A floor that was above its trial leaves no figure, and that depends on times.
    let without_figure: Vec<_> = list(&results["targets"])
        .iter()
        .filter(|judgement| judgement["figure"].is_null())
        .map(|judgement| judgement["target"].as_str().unwrap())
        .filter(|target| !target.contains("floor"))
        .collect();
    assert_eq!(
        without_figure,
        [
            "http, one CPU: rate ÷ Tokio actors'",
            "http, one CPU: rate ÷ axum's alone",
            "http, two CPUs, 256 connections: rate ÷ Tokio actors'",
            "http, two CPUs, 8 connections: rate ÷ Tokio actors'",
            "`report_http`: rate ÷ Tokio actors'",
            "Debug build ÷ kameo's",
            "Heap allocations per unit in steady state"
        ]
    );

    printed(&mut command(&["--chart", "all.json", "all.svg"]));
    let chart = fs::read_to_string(file("all.svg")).unwrap();
    assert_eq!(
        chart.matches("tokio").count(),
        30 + 15,
        "a bar for each timed cell"
    );
}

#[test]
fn the_better_allocator_runs_every_round_and_allocations_are_counted() {
    let options = [
        "--only",
        "counting",
        "--runtimes",
        "qb",
        "--cores",
        "1",
        "--quick",
        "--runs",
        "4",
    ];
    let results = results("rounds.json", &options);
    let [measurement] = list(&results["measurements"]) else {
        panic!("one cell was asked for: {results}");
    };
    assert_eq!(list(&measurement["samples"]).len(), 4);
    assert!(measurement["other_allocator"].is_number());
    assert!(measurement["allocations"].as_f64().unwrap() < 0.001);
}

#[test]
#[cfg(feature = "ledger")]
fn the_ledger_leaves_the_right_balances_each_way_and_is_judged_on_each_store() {
    let results = results(
        "ledger.json",
        &["--ledger", "--scale", "0.025", "--runs", "1"],
    );
    let stores = list(&results["ledger"]);
    assert_eq!(stores[0]["store"], "SQLite");
    let judged = list(&results["targets"]).iter();
    let judged = judged.filter(|judgement| judgement["figure"].is_number());
    assert_eq!(judged.count(), stores.len());
}

#[test]
#[cfg(feature = "ledger")]
fn services_get_the_right_answers_and_each_figure_is_judged() {
    let results = results(
        "services.json",
        &["--services", "--scale", "0.002", "--runs", "1"],
    );
    let judged = list(&results["targets"]).iter();
    let judged = judged.filter(|judgement| judgement["figure"].is_number());
    assert_eq!(count(list(&results["services"]), "store", "SQLite"), 10);
    assert_eq!(judged.count(), list(&results["services"]).len());
}

#[test]
fn erlang_is_skipped_aloud_where_it_is_not_installed() {
    let mut command = command(&["--only", "fib", "--runtimes", "qb,erlang"]);
    let tables = printed(command.args(TINY).env("PATH", ""));
    assert!(
        tables.contains("Skipping erlang") && tables.contains("| fib"),
        "{tables}"
    );
}

#[test]
fn one_cell_runs_in_the_foreground_with_either_allocator() {
    let mut cell = command(&[
        "cell",
        "qb",
        "guarded-bank",
        "--cores",
        "2",
        "--units",
        "500",
        "--repeat",
        "3",
    ]);
    let system = printed(cell.env_remove("QB_BENCH_MIMALLOC"));
    assert!(system.contains("units: 500, allocator: system"), "{system}");
    assert_eq!(system.matches("ns/transfer").count(), 3);
    assert!(printed(cell.env("QB_BENCH_MIMALLOC", "1")).contains("allocator: mimalloc"));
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
        &[
            "--only",
            "Fib,big,guarded-ring",
            "--runtimes",
            "tokio",
            "--cores",
            "2",
        ],
    );
    let workloads: Vec<_> = measurements
        .iter()
        .map(|measurement| &measurement["workload"])
        .collect();
    assert_eq!(workloads, ["thread-ring", "guarded-ring", "big", "fib"]);
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let refusals: [(&[&str], &str); 6] = [
        (&["cell", "stakker", "front"], "stakker has no front"),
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
