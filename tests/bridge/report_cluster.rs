use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use qb::forecast::{GenerateReport, Series};
use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind};

use crate::nats_fixture::{Node, Server, SetOnDrop};
use crate::requests::assert_fails;
use crate::support::{Process, assert_in_order, eventually, example, run};

fn start(server: &Server, role: &[&str]) -> Process {
    let mut process =
        Process::start(example("report_cluster", &["--server", &server.url()]).args(role));
    process.stdout.after("ready");
    process
}

/// Asks for a report that no other request has, and checks that it is the one that comes.
fn ask_own_report(generator: Recipient<GenerateReport>, n: u32) -> Result<(), AskError> {
    let series = Series::new(n.to_string(), vec![0.0, n.into()]).unwrap();
    let report = generator.ask(GenerateReport(series)).wait()?;
    assert_eq!((report.name, report.slope), (n.to_string(), n.into()));
    assert!(
        report.chart[0].starts_with(&format!("  {n}.00 |")),
        "{:?}",
        report.chart
    );
    Ok(())
}

#[test]
fn three_processes_make_a_report_and_a_missing_one_is_named() {
    let Some(server) = Server::start() else {
        return;
    };
    let ask = || {
        run(
            "report_cluster",
            &["--server", &server.url(), "ask", "sales", "-1", "2", "5"],
        )
    };
    let (calculator, generator) = (
        start(&server, &["calculator"]),
        start(&server, &["generator"]),
    );
    let early = ask();
    assert_eq!(early.status.code(), Some(1));
    assert_in_order(
        &early.stderr,
        &[
            "ReportParts.trajectory",
            "\"forecast.plot\"",
            "nothing serves",
        ],
    );

    let plotter = start(&server, &["plotter"]);
    assert_in_order(
        &ask().stdout,
        &["sales: slope +3.00 per step, forecast 8.00\n   5.00 |     *\n"],
    );
    for process in [calculator, generator, plotter] {
        let finished = process.interrupt();
        assert!(finished.status.success(), "{finished:?}");
    }
}

#[test]
fn a_panic_two_processes_away_arrives_with_its_part_and_cause() {
    let Some(server) = Server::start() else {
        return;
    };
    let _cluster = [
        &["calculator"][..],
        &["plotter", "--panic-every", "2"],
        &["generator"],
    ]
    .map(|role| start(&server, role));
    let client = Node::join(&server);
    let generator = client.bridge.import("forecast.report");
    ask_own_report(generator, 1).unwrap();
    let error = assert_fails(
        ask_own_report(generator, 2),
        AskErrorKind::Failed,
        &["ReportParts.trajectory"],
    );
    assert_eq!(error.parts(), ["trajectory"]);
    assert_eq!(error.failure().unwrap().message(), "out of ink");
    ask_own_report(generator, 3).unwrap();
}

#[test]
fn under_load_a_killed_plotter_and_a_restarted_server_cost_only_named_errors() {
    let Some(mut server) = Server::start() else {
        return;
    };
    let _others = [
        start(&server, &["calculator"]),
        start(&server, &["generator", "--timeout-ms", "500"]),
    ];
    let (mut doomed, _survivor) = (start(&server, &["plotter"]), start(&server, &["plotter"]));
    // While the server is up the generator must answer, however late. Only a restart loses requests to it.
    let clients = [
        Node::join(&server),
        Node::with_timeout(&server, Duration::from_secs(3)),
    ];
    let [patient, hasty] = clients
        .each_ref()
        .map(|client| client.bridge.import("forecast.report"));

    let (next, streak, lost_plots) = (AtomicU32::new(1), AtomicU32::new(0), AtomicU32::new(0));
    let (server_may_be_down, done) = (AtomicBool::new(false), AtomicBool::new(false));
    let keep_asking = || {
        while !done.load(Relaxed) {
            let generator = if server_may_be_down.load(Relaxed) {
                hasty
            } else {
                patient
            };
            let Err(error) = ask_own_report(generator, next.fetch_add(1, Relaxed)) else {
                streak.fetch_add(1, Relaxed);
                continue;
            };
            streak.store(0, Relaxed);
            assert!(
                matches!(error.kind(), AskErrorKind::TimedOut | AskErrorKind::Gone),
                "{error}"
            );
            if error.parts().contains(&"trajectory") {
                lost_plots.fetch_add(1, Relaxed);
            } else if error.parts() != ["parameters"] {
                // Without the server the generator itself is the part that is out of reach.
                assert!(server_may_be_down.load(Relaxed), "{error}");
                assert_in_order(&error.to_string(), &["\"forecast.report\""]);
            }
        }
    };
    let service_is_steady = || {
        streak.store(0, Relaxed);
        eventually("500 reports in a row succeed", || {
            streak.load(Relaxed) >= 500
        });
    };

    // The scope ends only when every request has.
    thread::scope(|scope| {
        let _end_of_load = SetOnDrop(&done);
        for _ in 0..16 {
            scope.spawn(keep_asking);
        }
        service_is_steady();

        // Frozen first, so that it is sure to die with requests in hand.
        doomed.signal("STOP");
        eventually("a plot is lost", || lost_plots.load(Relaxed) > 0);
        doomed.kill();
        service_is_steady();

        server_may_be_down.store(true, Relaxed);
        service_is_steady();
        server.restart();
        service_is_steady();
    });
}
