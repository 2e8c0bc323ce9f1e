use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{PATIENCE, Process, assert_in_order, eventually, example, tool};

const SALES: &str = r#"{"name": "sales", "values": [1, 2, 3]}"#;

struct Service {
    process: Process,
    address: String,
}

impl Service {
    fn start(options: &[&str]) -> Self {
        let mut process = Process::start(example("report_http", options).arg("127.0.0.1:0"));
        Self {
            address: process.stdout.after("listening on "),
            process,
        }
    }

    /// The sum of a metric over the cores.
    fn metric(&self, name: &str) -> u64 {
        let (_, text) = request(&self.address, "GET /metrics", "");
        let samples = text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.split_once("} "));
        samples
            .map(|(_, value)| value.parse::<u64>().unwrap())
            .reduce(|a, b| a + b)
            .unwrap()
    }
}

fn request(address: &str, method_and_path: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = format!(
        "{method_and_path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        body.to_owned(),
    )
}

fn post(address: &str, series: &str) -> (u16, Value) {
    let (status, body) = request(address, "POST /reports", series);
    (status, serde_json::from_str(&body).unwrap())
}

#[test]
fn a_series_gets_its_report_and_ctrl_c_ends_the_server() {
    let service = Service::start(&[]);
    let expected = json!({
        "name": "sales",
        "slope": 1.0,
        "forecast": 4.0,
        "summary": "sales: slope +1.00 per step, forecast 4.00",
        "chart": ["  3.00 |     *", "       |", "       |   *", "       |", "  1.00 | *"],
    });
    assert_eq!(post(&service.address, SALES), (200, expected));
    let finished = service.process.interrupt();
    assert!(finished.status.success(), "{finished:?}");
}

/// A connection whose request the server has begun to read, and whose body has yet to come.
fn half_sent(address: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let length = SALES.len();
    let head = format!(
        "POST /reports HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    let mut answer = *b"HTTP/1.1 ??? Continue\r\n\r\n";
    stream.read_exact(&mut answer).unwrap();
    assert!(answer.starts_with(b"HTTP/1.1 100"));
    stream
}

#[test]
fn after_sigterm_an_open_request_is_still_answered() {
    let mut service = Service::start(&["--timeout-ms", "600000"]);
    let mut client = half_sent(&service.address);
    service.process.signal("TERM");
    service.process.stdout.after("stopping");
    client.write_all(SALES.as_bytes()).unwrap();
    let response = std::io::read_to_string(client).unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    let finished = service.process.finish();
    assert!(finished.status.success(), "{finished:?}");
}

/// wrk cannot tell a request that the server had read from one that it had not, so clients of our own run beside it.
#[test]
fn under_wrk_sigterm_leaves_no_accepted_request_unanswered() {
    for _ in 0..std::env::var("QB_SIGTERMS").map_or(2, |count| count.parse().unwrap()) {
        let (Some(mut wrk), mut service) =
            (tool("wrk"), Service::start(&["--timeout-ms", "600000"]))
        else {
            return;
        };
        let mut script = NamedTempFile::new().unwrap();
        write!(script, "wrk.method = 'POST'\nwrk.body = [[{SALES}]]").unwrap();
        wrk.args(["-t1", "-c32", "-d600s", "-s"]).arg(script.path());
        let load = Process::start(wrk.arg(format!("http://{}/reports", service.address)));
        while service.metric("qb_handled_total") < 2000 {}
        let clients = [(); 8].map(|()| half_sent(&service.address));
        service.process.signal("TERM");
        service.process.stdout.after("stopping");
        for mut client in clients {
            client.write_all(SALES.as_bytes()).unwrap();
            let response = std::io::read_to_string(client).unwrap();
            assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        }
        let finished = service.process.finish();
        assert!(
            finished.status.success() && finished.stderr.is_empty(),
            "{finished:?}"
        );
        let summary = load.interrupt().stdout;
        assert!(
            summary.contains("requests in") && !summary.contains("Non-2xx"),
            "{summary}"
        );
    }
}

#[test]
fn half_a_request_holds_the_server_up_until_a_second_signal_or_for_a_limited_time() {
    let mut service = Service::start(&["--timeout-ms", "600000"]);
    let _client = half_sent(&service.address);
    service.process.signal("INT");
    service.process.stdout.after("stopping");
    let ended_by = std::os::unix::process::ExitStatusExt::signal;
    assert_eq!(ended_by(&service.process.interrupt().status), Some(2));

    let service = Service::start(&["--timeout-ms", "1"]);
    let _client = half_sent(&service.address);
    let finished = service.process.interrupt();
    assert_eq!(finished.status.code(), Some(1), "{finished:?}");
    assert_in_order(&finished.stderr, &["a server had not ended", "cut off"]);
}

#[test]
fn bad_input_is_400_with_the_reason() {
    let service = Service::start(&[]);
    for (body, reason) in [
        ("", "EOF"),
        ("sales 1 2 3", "line 1 column 1"),
        (r#"{"name": "sales"}"#, "missing field `values`"),
        (r#"{"name": "sales", "values": [1, "two"]}"#, "\"two\""),
        (r#"{"name": "sales", "values": [1]}"#, "a trend needs 2"),
    ] {
        let (status, problem) = post(&service.address, body);
        assert_eq!(status, 400, "{body}");
        assert_in_order(problem["error"].as_str().unwrap(), &[reason]);
    }
}

#[test]
fn a_timeout_is_504_with_the_missing_part() {
    let service = Service::start(&["--plot-delay-ms", "600000", "--timeout-ms", "1000"]);
    let (status, problem) = post(&service.address, SALES);
    assert_eq!(
        (status, &problem["parts"]),
        (504, &json!(["trajectory"])),
        "{problem}"
    );
}

#[test]
fn overload_is_503() {
    let service = Service::start(&[
        "--plot-delay-ms",
        "600000",
        "--timeout-ms",
        "1000",
        "--capacity",
        "2",
    ]);
    let address = &service.address;
    let statuses = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| post(address, SALES).0))
            .map(|client| client.join().unwrap())
    });
    // The plotter holds one request and has room for two more.
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert!(
        count(503) >= 5 && count(503) + count(504) == 8,
        "{statuses:?}"
    );
}

#[test]
fn under_overload_every_plot_is_answered_in_time_and_the_rest_are_refused() {
    let service = Service::start(&["--plot-delay-ms", "200", "--timeout-ms", "4000"]);
    let address = &service.address;
    // Ten times what fits in a deadline.
    let answers = thread::scope(|scope| {
        [(); 200]
            .map(|()| scope.spawn(|| post(address, SALES)))
            .map(|client| client.join().unwrap())
    });
    let (served, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.0 == 200);
    assert!(!served.is_empty() && !refused.is_empty());
    for (status, problem) in refused {
        assert_eq!(*status, 503, "{problem}");
        assert_in_order(problem["error"].as_str().unwrap(), &["too far behind"]);
    }
    assert_eq!(post(address, SALES).0, 200);
}

/// How many reports a second wrk gets with this many connections, and how many requests it makes.
fn rates_under_load(address: &str, connections: u32, seconds: u32) -> (f64, f64) {
    let mut script = NamedTempFile::new().unwrap();
    write!(
        script,
        "wrk.method = 'POST'
        wrk.body = '{SALES}'
        function done(run)
            local seconds = run.duration / 1e6
            print('rates: ' .. (run.requests - run.errors.status) / seconds .. ' ' .. run.requests / seconds)
        end"
    )
    .unwrap();
    let mut wrk = tool("wrk").expect("this measurement needs wrk");
    wrk.args(["--threads=1", "--timeout=60s", "--script"])
        .arg(script.path())
        .arg(format!("--connections={connections}"))
        .arg(format!("--duration={seconds}s"))
        .arg(format!("http://{address}/reports"));
    let rates = Process::start(&mut wrk).stdout.after("rates: ");
    let (reports, requests) = rates.split_once(' ').unwrap();
    (reports.parse().unwrap(), requests.parse().unwrap())
}

#[test]
#[ignore = "it measures wall time, so `.ci/slow overload` runs it alone"]
fn at_ten_times_its_capacity_it_keeps_answering_and_recovers_within_a_deadline() {
    const PLOT: Duration = Duration::from_millis(20);
    const DEADLINE: Duration = Duration::from_secs(2);
    let service = Service::start(&["--plot-delay-ms", "20", "--timeout-ms", "2000"]);
    let address = &service.address;
    let (capacity, _) = rates_under_load(address, 8, 5);
    // A hundred plots fit in one deadline.
    let (served, offered) = rates_under_load(address, 1000, 20);

    let end_of_load = Instant::now();
    let mut recovery = Duration::ZERO;
    while end_of_load.elapsed() < 3 * DEADLINE {
        let sent = Instant::now();
        if post(address, SALES).0 != 200 || sent.elapsed() > 10 * PLOT {
            recovery = end_of_load.elapsed();
        }
    }
    println!(
        "capacity {capacity:.1}/s; of {offered:.0}/s it served {served:.1}/s; normal after {recovery:.2?}"
    );
    assert!(offered >= 10.0 * capacity, "the load was too light");
    assert!(served >= 0.8 * capacity);
    assert!(recovery <= DEADLINE);
}

#[test]
fn a_plotter_that_hangs_opens_its_breaker() {
    let service = Service::start(&["--plot-delay-ms", "600000", "--timeout-ms", "500"]);
    let answers = std::iter::repeat_with(|| post(&service.address, SALES));
    let mut answers = answers.take(50).enumerate();
    let (timeouts, (status, problem)) = answers.find(|(_, answer)| answer.0 != 504).unwrap();
    assert!(timeouts >= 5 && status == 503, "{timeouts}: {problem}");
    assert_in_order(problem["error"].as_str().unwrap(), &["circuit breaker"]);
}

#[test]
fn a_failed_part_is_500_with_its_cause_and_the_next_request_succeeds() {
    let service = Service::start(&["--panic-every", "2"]);
    assert_eq!(post(&service.address, SALES).0, 200);
    let (status, problem) = post(&service.address, SALES);
    assert_eq!((status, &problem["parts"]), (500, &json!(["trajectory"])));
    assert_in_order(
        problem["error"].as_str().unwrap(),
        &["ReportParts.trajectory", "panicked at", "out of ink"],
    );
    assert_eq!(post(&service.address, SALES).0, 200);
    eventually("the restart is counted", || {
        service.metric("qb_restarts_total") == 1
    });
}

#[test]
fn metrics_are_in_the_text_format_of_prometheus() {
    let service = Service::start(&[]);
    post(&service.address, SALES);
    eventually("the request is counted", || {
        service.metric("qb_handled_total") >= 4
    });
    eventually("the aggregator is gone", || {
        service.metric("qb_actors") == 4
    });
    let (status, text) = request(&service.address, "GET /metrics", "");
    assert_eq!(status, 200);
    assert_in_order(
        &text,
        &[
            "# HELP qb_actors ",
            "\n# TYPE qb_actors gauge\nqb_actors{core=\"0\"} ",
            "\n# TYPE qb_dead_letters_total counter\nqb_dead_letters_total{core=\"0\"} 0\n",
        ],
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_thousand_connections_and_a_panicking_plotter_cause_no_hang_and_no_growth() {
    const PLOTS_PER_PANIC: u64 = 200;
    let Some(mut wrk) = tool("wrk") else { return };
    let service = Service::start(&[
        "--panic-every",
        &PLOTS_PER_PANIC.to_string(),
        "--timeout-ms",
        "600000",
    ]);
    let mut script = NamedTempFile::new().unwrap();
    write!(script, "wrk.method = 'POST'\nwrk.body = '{SALES}'\n").unwrap();
    wrk.args([
        "--threads=1",
        "--connections=1000",
        "--duration=10m",
        "--timeout=60s",
        "--script",
    ]);
    let wrk = Process::start(
        wrk.arg(script.path())
            .arg(format!("http://{}/reports", service.address)),
    );
    // Those that overflow the listener's backlog connect seconds later, and their buffers are no leak.
    eventually("every connection is open", || {
        service.process.open_files() > 1000
    });
    let earlier = service.metric("qb_restarts_total");

    // A report with no answer would stall its connection, and leave an aggregator behind.
    let resident_after = |plots: u64| {
        for restarts in (0..=plots / PLOTS_PER_PANIC).step_by(25) {
            eventually("more reports are made", || {
                service.metric("qb_restarts_total") >= earlier + restarts
            });
        }
        service.process.resident_kib()
    };
    let (warm, later) = (resident_after(20_000), resident_after(80_000));
    let load = wrk.interrupt().stdout;
    println!("{load}resident: {warm} KiB when warm, {later} KiB later");
    assert!(later * 10 <= warm * 11, "{warm} KiB grew to {later} KiB");
    assert!(
        load.contains("Non-2xx") && !load.contains("Socket errors"),
        "{load}"
    );
    eventually("every report has ended", || {
        service.metric("qb_actors") == 4 && service.metric("qb_pending_asks") == 0
    });
}
