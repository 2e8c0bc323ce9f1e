//! The simulator itself: seeds, virtual time, probes, injected failures and deadlocks.

use std::collections::HashSet;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, Backoff, Topic};

use crate::support::*;

fn puppet(sim: &Sim, name: &'static str, core: usize, journal: &Log<String>) -> Addr<Puppet> {
    sim.spawn_on(core, Role::new(name, journal).factory())
}

/// A run with races between three cores, timers, restarts, a pool and a topic.
fn busy_run(seed: u64) -> (Vec<String>, String) {
    let (sim, journal, topic) = (Sim::with_cores(seed, 3), Log::default(), Topic::new());
    let subscribed = topic.clone();
    let member = Role::new("member", &journal).on_start(move |ctx| {
        ctx.subscribe(&subscribed);
        ctx.after(ms(1), Note(99));
    });
    let pool = sim.pool(3, Restart::on_failure(), move |_| member.build());
    let sink = puppet(&sim, "sink", 0, &journal);
    for number in 0..9 {
        let (topic, others) = (topic.clone(), pool.clone());
        pool.next().send(Run::new(move |_, _| {
            sink.send(Note(number));
            topic.publish(Note(number));
            if number % 4 == 0 {
                others.by_key(&number).send(Fail("planted"));
            }
        }));
    }
    sim.advance(ms(5));
    (journal.entries(), sim.sequence_diagram())
}

#[test]
fn one_seed_gives_one_run_and_other_seeds_give_others() {
    let runs: Vec<_> = (0..20).map(busy_run).collect();
    // Another engine shifts the ids that the next ones get.
    let _other = Sim::with_cores(0, 2);
    let again = thread::spawn(|| Vec::from_iter((0..20).map(busy_run)));
    assert_eq!(again.join().unwrap(), runs);
    assert!(HashSet::<_>::from_iter(&runs).len() > 15);
}

#[test]
fn seeds_reach_every_legal_order_of_two_senders_and_no_other() {
    let mut orders = HashSet::new();
    for seed in 0..400 {
        let (sim, journal) = (Sim::with_cores(seed, 3), Log::default());
        let sink = puppet(&sim, "sink", 0, &journal);
        for (core, first) in [(1, 1), (2, 3)] {
            let sender = puppet(&sim, "sender", core, &journal);
            for number in [first, first + 1] {
                sender.send(Run::new(move |_, _| sink.send(Note(number))));
            }
        }
        sim.run_until_idle();
        orders.insert(journal.of("sink got").concat());
    }
    let legal = ["1234", "1324", "1342", "3124", "3142", "3412"];
    assert_eq!(orders, HashSet::from(legal.map(String::from)));
}

/// The planted bug: it assumes that an event sent directly arrives before one sent later by way of a third core.
#[test]
#[ignore = "fails on purpose, in a process that another test starts"]
fn planted_ordering_bug() {
    Sim::explore_with(
        100,
        |seed| Sim::with_cores(seed, 3),
        |sim| {
            println!("trying seed {}", sim.seed());
            let journal = Log::default();
            let account = puppet(sim, "account", 0, &journal);
            let relay = puppet(sim, "relay", 1, &journal);
            sim.run(ask::all([account.started(), relay.started()]))
                .unwrap();
            puppet(sim, "client", 2, &journal).send(Run::new(move |_, _| {
                account.send(Note(1));
                relay.send(Run::new(move |_, _| account.send(Note(2))));
            }));
            sim.run_until_idle();
            assert_eq!(journal.of("account got"), ["1", "2"]);
        },
    );
}

/// Whether it passed, and all that it printed.
fn run_planted_bug(seed: &str) -> (bool, String) {
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "simulator::planted_ordering_bug",
            "--exact",
            "--ignored",
            "--nocapture",
        ])
        .env("QB_SEED", seed)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[test]
fn explore_finds_a_planted_ordering_bug_and_its_seed_replays_it() {
    let (passed, output) = run_planted_bug("");
    assert!(!passed, "{output}");
    let (_, rest) = output.split_once("QB_SEED=").unwrap();
    let seed = rest.lines().next().unwrap();
    assert!((1..100).contains(&seed.parse::<u64>().unwrap()), "{output}");

    let (passed, replay) = run_planted_bug(&format!(" {seed}\r\n"));
    assert!(!passed);
    assert_eq!(replay.matches("trying seed").count(), 1);
    assert_contains(&replay, &format!("trying seed {seed}\n"));
    assert_contains(&replay, r#"left: ["2", "1"]"#);

    assert!(run_planted_bug("0").0);
    assert_contains(run_planted_bug("seven").1, "set it to a whole number");
}

#[test]
#[should_panic = "no seeds"]
fn exploring_no_seeds_is_not_a_pass() {
    Sim::explore(0, |_| ());
}

#[event]
#[derive(Clone)]
struct Minute;

/// Asks once a minute, and fails when no answer comes in 30 seconds.
#[actor]
struct Impatient(Recipient<Hold>);

#[actor]
impl Impatient {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.every(Duration::from_secs(60), Minute);
    }

    #[on]
    async fn poll(&mut self, _: Minute) -> Result<(), qb_runtime::AskError> {
        self.0
            .ask(Hold)
            .timeout(Duration::from_secs(30))
            .await
            .map(drop)
    }
}

#[test]
fn a_day_of_timeouts_and_restarts_takes_no_real_waiting() {
    on_sim(|world| {
        let (sim, pause) = (world.sim(), Duration::from_secs(10));
        let silent = sim.probe::<Hold>();
        let recipient = silent.recipient();
        let policy = Restart::on_failure().backoff(Backoff::fixed(pause));
        sim.supervise(policy, move || Impatient(recipient));
        sim.advance(24 * HOUR);
        // Each round is 60 + 30 + 10 seconds.
        assert_eq!(sim.elapsed(), 24 * HOUR);
        assert_eq!(sim.stats().restarts(), 864);
        assert_eq!(world.failures.len(), 864);
        assert_eq!(std::iter::from_fn(|| silent.take()).count(), 864);
    });
}

#[test]
fn time_moves_only_as_far_as_it_is_asked_or_needed() {
    let (sim, journal) = (Sim::new(0), Log::default());
    let start = sim.now();
    let sleeper = puppet(&sim, "sleeper", 0, &journal);
    sleeper.send(Run::new(move |_, ctx| {
        assert_eq!(ctx.now(), start);
        ctx.after(HOUR, Note(1));
    }));
    assert_eq!(journal.len(), 0);
    sim.run_until_idle();
    sim.advance(HOUR - ms(1));
    assert_eq!(journal.entries(), ["sleeper started"]);
    sim.advance(ms(1));
    assert_eq!(journal.count("sleeper got 1"), 1);
    sim.run(ask::sleep(HOUR)).unwrap();
    assert_eq!(sim.now() - start, 2 * HOUR);
    assert!(!sim.shutdown().has_error());
}

#[test]
fn blocking_work_runs_in_line() {
    let sim = Sim::new(0);
    let worker = sim.run(ask::blocking(|| thread::current().id()));
    assert_eq!(worker.unwrap(), thread::current().id());
}

#[test]
fn a_probe_keeps_events_in_order_and_answers_or_drops_requests() {
    Sim::explore(10, |sim| {
        let (probe, answers) = (sim.probe::<Echo>(), sim.probe::<Note>());
        assert!(probe.take().is_none());
        for number in [1, 2] {
            let ask = probe.recipient().ask(Echo(number));
            ask.send_to(answers.recipient(), |answer| match answer {
                Ok(number) => Note(number),
                Err(error) => Note((error.kind() == AskErrorKind::Dropped).into()),
            });
        }
        sim.run_until_idle();
        let (Echo(first), reply) = probe.take_request().unwrap();
        reply.send(first * 10);
        sim.run_until_idle();
        assert_eq!(answers.take(), Some(Note(10)));
        assert_eq!(probe.take().unwrap().0, 2);
        sim.run_until_idle();
        assert_eq!([answers.take(), answers.take()], [Some(Note(1)), None]);
    });
}

#[test]
fn an_injected_failure_is_supervised_like_a_real_one() {
    on_sim(|world| {
        let worker = world.supervise(Restart::on_failure(), world.role("worker").factory());
        worker.send(Note(1));
        world.sim().fail(worker.id(), "injected");
        worker.send(Note(2));
        let life = [
            "started",
            "got 1",
            "failed: injected",
            "dropped",
            "started",
            "got 2",
        ];
        assert_eq!(world.finish().of("worker")[..6], life);
    });
}

#[test]
fn an_injected_core_failure_takes_that_core_alone() {
    on_sim(|world| {
        let (safe, doomed) = (world.puppet("safe", 0), world.puppet("doomed", 1));
        world.sim().fail_core(1);
        let error = world.error(doomed.ask(Echo(0)));
        assert_eq!(error.kind(), AskErrorKind::Failed);
        assert_contains(error, "the simulator failed this core");
        assert_eq!(world.get(safe.ask(Echo(1))), 1);
        assert!(world.shutdown().has_error());
    });
}

#[event(reply = ())]
struct Pass;

#[actor]
struct Relay(Addr<Relay>);

#[actor]
impl Relay {
    #[on]
    async fn pass(&mut self, _: Pass) -> Result<(), qb_runtime::AskError> {
        self.0.ask(Pass).await
    }
}

/// Two relays that each wait for the other.
fn cycle(sim: &Sim) -> Addr<Relay> {
    let (left, right) = (
        sim.reserve_on(0).name("left"),
        sim.reserve_on(1).name("right"),
    );
    let (to_left, to_right) = (left.addr(), right.addr());
    right.spawn(move || Relay(to_left));
    left.spawn(move || Relay(to_right))
}

#[test]
fn a_cycle_of_asks_is_an_error_that_names_who_waits_for_whom() {
    on_sim(|world| {
        let error = world.error(cycle(world.sim()).ask(Pass));
        assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
        assert_contains(&error, "left (core 0) waits for Pass to Relay (core 1)");
        assert_contains(&error, "right (core 1) waits for Pass to Relay (core 0)");
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_cycle_is_named_although_an_unrelated_timer_keeps_running() {
    let (sim, journal) = (Sim::new(0), Log::default());
    let beat = |ctx: &mut Ctx<Puppet>| {
        ctx.every(Duration::from_secs(1), Note(0));
    };
    sim.spawn_on(0, Role::new("heart", &journal).on_start(beat).factory());
    let error = sim.run(cycle(&sim).ask(Pass)).unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
    assert_contains(&error, "left (core 0) waits for Pass to Relay (core 1)");
}

#[test]
fn an_ask_that_nobody_answers_names_its_target() {
    let sim = Sim::new(0);
    let probe = sim.probe::<Echo>();
    let error = sim.run(probe.recipient().ask(Echo(1))).unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
    assert_contains(error, "Echo to Probe (core 0)");
    assert_contains(
        probe.recipient().ask(Echo(1)).wait().unwrap_err(),
        "use `sim.run(ask)`",
    );
}

#[event]
#[derive(Clone, Debug, PartialEq)]
struct Headline(u8);

#[test]
fn a_probe_hears_a_topic() {
    Sim::explore(8, |sim| {
        let topic = Topic::new();
        let probe = sim.probe_topic(&topic);
        assert_eq!(topic.publish(Headline(1)), 1);
        sim.run_until_idle();
        assert_eq!((probe.take(), probe.take()), (Some(Headline(1)), None));
    });
}

#[test]
fn a_report_reads_as_one_line_per_failure() {
    assert_eq!(Sim::new(0).shutdown().to_string(), "no failures");
    let sim = Sim::with_cores(0, 1);
    for why in ["no ink", "no paper"] {
        sim.fail(sim.probe::<Headline>().recipient().id(), why);
    }
    let lines = "Probe (core 0) failed: no ink\nProbe (core 0) failed: no paper";
    assert_eq!(sim.shutdown().to_string(), lines);
}
