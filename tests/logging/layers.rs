//! Layers with filters of their own. Each test has a process, and so a subscriber, to itself.

use std::env;
use std::fmt::Debug;
use std::process::Command;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::{Targets, dynamic_filter_fn};
use tracing_subscriber::layer::{Context, Filter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

use crate::isolation::isolated;
use crate::support::*;

/// Writes each message, and behind it the span that it is in.
struct Messages(Log<String>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Messages {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let span = context.event_span(event);
        let place = span.map_or(String::new(), |span| format!(" in {}", span.name()));
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                self.0.write(format!("{value:?}{place}"));
            }
        });
    }
}

fn install<F: Filter<Registry> + Send + Sync + 'static>(filters: [F; 2]) -> [Log<String>; 2] {
    let logs = [Log::default(), Log::default()];
    let layers =
        (logs.iter().zip(filters)).map(|(log, filter)| Messages(log.clone()).with_filter(filter));
    let subscriber = Registry::default().with(Vec::from_iter(layers));
    tracing::subscriber::set_global_default(subscriber).unwrap();
    logs
}

fn complain(world: &World, puppet: Addr<Puppet>) {
    world.inside(puppet, |_, _| tracing::error!(target: "app", "complaint"));
}

#[test]
fn a_layer_at_info_gets_every_error_beside_one_at_debug() {
    isolated(|| {
        let [info, debug] = install([LevelFilter::INFO, LevelFilter::DEBUG]);
        on_both(move |world| {
            let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
            for _ in 0..5 {
                complain(&world, puppet);
            }
            world.error(puppet.ask(Fail("planted")));
            world.finish();
            assert_eq!(
                (info.count("complaint"), info.count("actor failed")),
                (5, 1)
            );
            assert_eq!(debug.count("complaint in request"), 5);
            _ = (info.take(), debug.take());
        });
    });
}

#[test]
fn a_layer_that_leaves_qb_out_gets_the_error_that_follows_a_failure() {
    isolated(|| {
        let [app, all] = install([
            Targets::new().with_target("app", LevelFilter::ERROR),
            Targets::new().with_default(LevelFilter::ERROR),
        ]);
        on_both(move |world| {
            let puppet = world.supervise(Restart::on_failure(), world.role("a").factory());
            world.error(puppet.ask(Fail("planted")));
            complain(&world, puppet);
            assert_eq!(app.take(), ["complaint"]);
            assert_eq!(all.take(), ["actor failed", "complaint"]);
        });
    });
}

#[test]
#[ignore = "needs a process of its own, which another test starts"]
fn failure_under_two_filters() {
    let accepts = env::var_os("ACCEPT").is_some();
    install([false, accepts].map(|verdict| dynamic_filter_fn(move |_, _| verdict)));
    let sim = Sim::new(0);
    let role = Role::new("worker", &Log::default());
    let worker = sim.supervise(Restart::on_failure(), role.factory());
    sim.run(worker.ask(Fail("planted"))).unwrap_err();
}

#[test]
fn a_failure_goes_to_standard_error_only_if_no_layer_takes_it() {
    let stderr = |variable| {
        let output = Command::new(env::current_exe().unwrap())
            .args(["failure_under_two_filters", "--ignored", "--nocapture"])
            .env(variable, "1")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(stderr("ACCEPT"), "");
    assert_eq!(
        stderr("REJECT"),
        "qb: Puppet (core 0) failed on Fail: planted\n"
    );
}
