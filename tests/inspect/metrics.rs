//! The figures that reach a recorder. That is global to its process, so each test has a process of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use qb_runtime::prelude::*;

use crate::actors::*;
use crate::isolation::{isolated, until};
use crate::support::*;

fn value(exporter: &PrometheusHandle, series: &str) -> Option<f64> {
    let text = exporter.render();
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.map(|value| value.parse().unwrap())
}

fn start(cores: usize) -> Engine {
    let builder = Engine::builder().cores(cores).on_failure(|_| ());
    builder.shutdown_timeout(ms(1)).start().unwrap()
}

#[test]
fn figures_are_labelled_by_core_and_type_and_named_as_prometheus_asks() {
    isolated(|| {
        let exporter = PrometheusBuilder::new().install_recorder().unwrap();
        let is = |series: &str, expected| value(&exporter, series) == Some(expected);
        let engine = start(2);
        assert!(is(r#"qb_handled_total{core="1"}"#, 0.0));

        let slow = engine
            .reserve_on(1)
            .name("secret")
            .supervise(Restart::on_failure(), || Subject);
        slow.send(Crash("once"));
        slow.send(Nap);
        (0..40).for_each(|_| slow.send(Ping));
        let (release, gate) = mpsc::channel();
        engine.spawn_on(0, || Subject).send(Block(gate));
        until(|| {
            is(r#"qb_type_waiting_events{core="1",type="Subject"}"#, 40.0)
                && is(r#"qb_type_actors{core="1",type="Subject"}"#, 1.0)
                && is(r#"qb_type_failures_total{core="1",type="Subject"}"#, 1.0)
                && is(r#"qb_restarts_total{core="1"}"#, 1.0)
                && is(r#"qb_core_blocked{core="0"}"#, 1.0)
                && is(r#"qb_type_load_ratio{core="0",type="Subject"}"#, 1.0)
        });
        let text = exporter.render();
        assert!(!text.contains("secret"));
        for family in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
            let (name, kind) = family.split_once(' ').unwrap();
            assert!(name.starts_with("qb_") && name.ends_with("_total") == (kind == "counter"));
            assert_contains(&text, &format!("# HELP {name} "));
        }

        drop(release);
        slow.kill();
        until(|| {
            is(r#"qb_type_actors{core="1",type="Subject"}"#, 0.0)
                && is(r#"qb_dead_letters_total{core="1"}"#, 40.0)
                && is(r#"qb_core_blocked{core="0"}"#, 0.0)
        });
    });
}

#[test]
fn the_figures_of_two_engines_add_up_and_an_ended_one_leaves_its_totals() {
    isolated(|| {
        let exporter = PrometheusBuilder::new().install_recorder().unwrap();
        let [first, second] = [start(1), start(1)];
        for engine in [&first, &second] {
            engine.spawn(Subject).ask(Ping).wait().unwrap();
        }
        until(|| value(&exporter, r#"qb_actors{core="0"}"#) == Some(2.0));
        first.spawn(Subject).ask(Ping).wait().unwrap();
        drop((first, second));
        assert_eq!(value(&exporter, r#"qb_handled_total{core="0"}"#), Some(3.0));
        assert_eq!(value(&exporter, r#"qb_actors{core="0"}"#), Some(0.0));
    });
}

static WAS_CALLED: AtomicBool = AtomicBool::new(false);

struct WithoutBytes;

impl Recorder for WithoutBytes {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        WAS_CALLED.store(true, Ordering::SeqCst);
        Counter::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn only_an_engine_that_starts_with_a_recorder_publishes() {
    isolated(|| {
        let without = start(1);
        metrics::set_global_recorder(WithoutBytes).unwrap();
        drop(without);
        assert!(!WAS_CALLED.load(Ordering::SeqCst));
        drop(start(1));
        assert!(WAS_CALLED.load(Ordering::SeqCst));
    });
}

#[event(reply = u64)]
#[derive(serde::Serialize, serde::Deserialize)]
struct Add(u64);

#[actor]
struct Adder;

#[actor]
impl Adder {
    #[on]
    fn add(&self, Add(n): Add) -> u64 {
        n + 1
    }
}

#[test]
fn the_figures_of_a_bridge_are_published() {
    let Some(mut command) = crate::programs::tool("nats-server") else {
        return;
    };
    isolated(|| {
        let mut server =
            crate::programs::Process::start(command.args(["--addr", "127.0.0.1", "--port", "-1"]));
        let address = server.stderr.after("Listening for client connections on ");
        let exporter = PrometheusBuilder::new().install_recorder().unwrap();
        let engine = start(1);
        let bridge = qb_runtime::nats::Bridge::connect(&engine, &address).unwrap();
        bridge
            .export::<Add>("add", engine.spawn(Adder).recipient())
            .unwrap();
        assert_eq!(bridge.import("add").ask(Add(1)).wait().unwrap(), 2);
        until(|| {
            let names = ["sent", "received", "dropped", "reconnects"];
            names.map(|name| value(&exporter, &format!("qb_bridge_{name}_total")))
                == [2.0, 2.0, 0.0, 0.0].map(Some)
        });
    });
}

#[cfg(feature = "durable")]
#[test]
fn the_figures_of_a_store_are_published_once_though_it_serves_two_engines_in_turn() {
    #[actor]
    struct Sum(u64);

    #[actor(durable = self.0)]
    impl Sum {
        #[on]
        fn add(&mut self, Add(n): Add) -> u64 {
            self.0 += n;
            self.0
        }
    }

    isolated(|| {
        let exporter = PrometheusBuilder::new().install_recorder().unwrap();
        let store = qb_runtime::Store::memory();
        for sum in [1, 2] {
            let engine = Engine::builder().cores(1).start().unwrap();
            let sums = engine
                .entities("sums")
                .store(&store)
                .start(|_| Sum(0))
                .unwrap();
            assert_eq!(sums.get(7).ask(Add(1)).wait().unwrap(), sum);
        }
        assert_eq!(value(&exporter, "qb_store_writes_total"), Some(2.0));
        assert!(value(&exporter, "qb_store_commits_total") >= Some(2.0));
        assert_eq!(value(&exporter, "qb_store_failed_commits_total"), Some(0.0));
    });
}
