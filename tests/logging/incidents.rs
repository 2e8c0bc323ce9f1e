//! Failures, restarts and dead letters.

use std::env;
use std::process::Command;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use tracing::level_filters::LevelFilter;

use crate::capture::{self, Line};
use crate::support::*;

fn fields(line: &Line) -> [&str; 4] {
    ["actor", "id", "core", "event"].map(|field| line.get(field).unwrap_or("absent"))
}

#[test]
fn a_failure_and_its_restart_name_actor_id_core_and_event() {
    let _turn = capture::listen(LevelFilter::WARN);
    on_both(|world| {
        let slot = world.reserve_on(1).name("ledger");
        let ledger = slot.supervise(Restart::on_failure(), world.role("ledger").factory());
        ledger.send(Panic("planted"));
        world.get(ledger.ask(Echo(0)));

        let [failed, restarted] = &capture::take_all()[..] else {
            panic!("two lines are due")
        };
        let expected = ["ledger", &ledger.id().to_string(), "1", "Panic"];
        assert_eq!(failed.get("message"), Some("actor failed"));
        assert_eq!(fields(failed), expected);
        assert_eq!(failed.get("cause"), Some("planted"));
        assert_contains(failed.get("location").unwrap(), "puppet.rs");
        assert_eq!(restarted.get("message"), Some("actor restarted"));
        assert_eq!(fields(restarted), expected);
    });
}

#[test]
fn a_dead_letter_names_its_actor_even_after_that_has_gone() {
    let _turn = capture::listen(LevelFilter::WARN);
    on_both(|world| {
        let gone = world.puppet("gone", 1);
        gone.stop();
        world.error(gone.ask(Echo(0)));
        let [letter] = &capture::take("dead letter")[..] else {
            panic!("one line is due")
        };
        assert_eq!(
            fields(letter),
            ["Puppet", &gone.id().to_string(), "1", "Echo"]
        );
        assert_eq!(letter.get("reason"), Some("Gone"));
        assert_eq!(letter.get("left_out"), None);
    });
}

#[test]
fn a_flood_of_dead_letters_is_ten_lines_a_second_that_account_for_all() {
    let _turn = capture::listen(LevelFilter::WARN);
    on_sim(|world| {
        let gone = world.puppet("gone", 0);
        gone.stop();
        for left_out in [None, Some("990"), Some("990")] {
            (0..1000).for_each(|number| gone.send(Note(number)));
            world.sim().advance(Duration::from_secs(1));
            let lines = capture::take("dead letter");
            assert_eq!(lines.len(), 10);
            assert_eq!(lines[0].get("left_out"), left_out);
            assert_eq!(lines[1].get("left_out"), None);
        }
        assert_eq!(world.dead_letters.len(), 3000);
        world.finish();
        assert_eq!(
            capture::take("more dead letters")[0].get("left_out"),
            Some("990")
        );
    });
}

#[test]
#[ignore = "needs a process without a subscriber, which another test starts"]
fn failure_without_subscriber_or_hook() {
    let sim = Sim::new(0);
    let role = Role::new("worker", &Log::default());
    let worker = sim.supervise(Restart::on_failure(), role.factory());
    sim.run(worker.ask(Fail("two\nlines"))).unwrap_err();
}

#[test]
fn with_no_subscriber_and_no_hook_a_failure_is_one_line_on_standard_error() {
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "failure_without_subscriber_or_hook",
            "--ignored",
            "--nocapture",
        ])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "qb: Puppet (core 0) failed on Fail: two\\nlines\n"
    );
}
