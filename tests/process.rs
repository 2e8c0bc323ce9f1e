//! What an engine does to its process: threads, descriptors, pins, CPU time and signals.
#![cfg(target_os = "linux")]

mod isolation;

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{panic, thread};

use isolation::{isolated, isolated_under, until};
use procfs::process::Process;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Builder, Exit, Pinning};
use signal_hook::consts::{SIGINT, SIGTERM};

const HOUR: Duration = Duration::from_secs(3600);

fn threads_and_descriptors() -> (i64, usize) {
    let process = Process::myself().unwrap();
    (
        process.stat().unwrap().num_threads,
        process.fd_count().unwrap(),
    )
}

/// The CPUs that the calling thread may run on.
fn allowed_cpus() -> Vec<usize> {
    core_affinity::get_core_ids()
        .unwrap()
        .iter()
        .map(|cpu| cpu.id)
        .collect()
}

#[event]
#[derive(Clone)]
struct Tick;

#[event(reply = Vec<usize>)]
struct CoreCpus;

#[event(reply = Vec<usize>)]
struct HelperCpus;

/// Is answered with a thread that the handler starts.
#[event(reply = thread::JoinHandle<Vec<usize>>)]
struct OnNewThread(fn() -> Vec<usize>);

/// Has an interval of this period.
#[actor]
struct Probe(Duration);

#[actor]
impl Probe {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.every(self.0, Tick);
    }

    #[on]
    fn tick(&self, _: Tick) {}

    #[on]
    fn core_cpus(&self, _: CoreCpus) -> Vec<usize> {
        allowed_cpus()
    }

    #[on]
    fn helper_cpus(&self, _: HelperCpus) -> impl Ask<Reply = Vec<usize>> {
        ask::blocking(allowed_cpus)
    }

    #[on]
    fn on_new_thread(&self, OnNewThread(work): OnNewThread) -> thread::JoinHandle<Vec<usize>> {
        thread::spawn(work)
    }
}

fn cpus_of_each_core(builder: Builder) -> Vec<Vec<usize>> {
    cpus_of(&builder.start().unwrap())
}

fn cpus_of(engine: &Engine) -> Vec<Vec<usize>> {
    let probes = (0..engine.cores()).map(|core| engine.spawn_on(core, || Probe(HOUR)));
    ask::all(probes.map(|probe| probe.ask(CoreCpus)))
        .wait()
        .unwrap()
}

#[test]
fn the_default_engine_has_one_pinned_core_per_usable_cpu() {
    isolated(|| {
        let Some(allowed) = cpus_to_choose_from() else {
            return;
        };
        let expected: Vec<_> = allowed.iter().map(|&cpu| vec![cpu]).collect();
        assert_eq!(cpus_of_each_core(Engine::builder()), expected);
        assert_eq!(allowed_cpus(), allowed);
    });
}

#[test]
fn by_default_two_engines_take_different_cpus_and_each_spreads_its_own_cores() {
    isolated(|| {
        let Some(allowed) = cpus_to_choose_from() else {
            return;
        };
        let (a, b) = (allowed[0], allowed[1]);
        let engines = [(); 2].map(|()| Engine::builder().cores(1).start().unwrap());
        assert_eq!(engines.each_ref().map(cpus_of), [[[a]], [[b]]]);

        let _crowd = [(); 2].map(|()| one_core(Pinning::BestEffort));
        assert_eq!(
            cpus_of_each_core(Engine::builder().cpus([a, b])),
            [[b], [a]]
        );
    });
}

#[test]
fn cores_take_the_cpus_that_they_are_given_in_turn() {
    let allowed = allowed_cpus();
    let (first, last) = (allowed[0], allowed[allowed.len() - 1]);
    let builder = || {
        Engine::builder()
            .cpus([last, first])
            .pinning(Pinning::Required)
    };
    assert_eq!(cpus_of_each_core(builder()), [[last], [first]]);
    assert_eq!(
        cpus_of_each_core(builder().cores(3)),
        [[last], [first], [last]]
    );
}

#[test]
fn with_pinning_off_cores_run_anywhere() {
    let builder = Engine::builder().cores(2).pinning(Pinning::Off);
    assert_eq!(cpus_of_each_core(builder), [allowed_cpus(), allowed_cpus()]);
}

#[test]
fn no_thread_but_the_cores_is_pinned() {
    isolated(|| {
        let builder = Engine::builder()
            .cores(1)
            .stop_on_signals()
            .on_stall(HOUR, |_| ());
        let engine = builder.start().unwrap();
        let probe = engine.spawn(Probe(HOUR));
        assert_eq!(probe.ask(HelperCpus).wait().unwrap(), allowed_cpus());
        pollster::block_on(ask::sleep(Duration::from_millis(1)).into_future()).unwrap();

        let process = Process::myself().unwrap();
        let unpinned = process.status().unwrap().cpus_allowed_list;
        let masks = process
            .tasks()
            .unwrap()
            .map(|task| task.unwrap().status().unwrap().cpus_allowed_list);
        let pinned = masks.filter(|mask| *mask != unpinned).count();
        assert_eq!(pinned, usize::from(allowed_cpus().len() > 1));
    });
}

#[test]
fn a_thread_that_a_handler_starts_is_pinned_until_it_unpins_and_passes_no_pin_to_a_helper() {
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        let probe = engine.spawn(Probe(HOUR));
        let run = |work| probe.ask(OnNewThread(work)).wait().unwrap().join().unwrap();
        assert_eq!(run(allowed_cpus), allowed_cpus()[..1]);
        let unpinned = run(|| {
            qb_runtime::unpin();
            allowed_cpus()
        });
        assert_eq!(unpinned, allowed_cpus());
        let helper = run(|| ask::blocking(allowed_cpus).wait().unwrap());
        assert_eq!(helper, allowed_cpus());
    });
}

fn one_core(pinning: Pinning) -> Engine {
    Engine::builder().cores(1).pinning(pinning).start().unwrap()
}

/// The allowed CPUs, unless a quota keeps `Pinning::Auto` from using them, or there is no choice.
fn cpus_to_choose_from() -> Option<Vec<usize>> {
    let allowed = allowed_cpus();
    if allowed.len() > 1 && allowed.len() == thread::available_parallelism().unwrap().get() {
        return Some(allowed);
    }
    eprintln!("skipped: this needs two CPUs and no quota");
    None
}

#[test]
fn auto_takes_the_cpus_that_running_engines_use_least() {
    isolated(|| {
        let Some(allowed) = cpus_to_choose_from() else {
            return;
        };
        let _unpinned = one_core(Pinning::Off);
        let first = one_core(Pinning::Auto);
        assert_eq!(cpus_of(&first), [[allowed[0]]]);
        let second = one_core(Pinning::Auto);
        assert_eq!(cpus_of(&second), [[allowed[1]]]);
        drop(second);
        assert_eq!(cpus_of(&one_core(Pinning::Auto)), [[allowed[1]]]);
        drop(first);
        assert_eq!(cpus_of(&one_core(Pinning::Auto)), [[allowed[0]]]);

        let _pinned = one_core(Pinning::BestEffort);
        let (a, b) = (allowed[0], allowed[1]);
        let builder = Engine::builder().cpus([a, b]).pinning(Pinning::Auto);
        assert_eq!(cpus_of_each_core(builder.cores(3)), [[b], [a], [b]]);
    });
}

#[test]
fn auto_engines_that_start_at_once_get_a_cpu_each() {
    isolated(|| {
        let Some(allowed) = cpus_to_choose_from() else {
            return;
        };
        let together = Barrier::new(allowed.len());
        let start = || {
            together.wait();
            one_core(Pinning::Auto)
        };
        for _ in 0..20 {
            let engines = thread::scope(|scope| {
                let threads = Vec::from_iter(allowed.iter().map(|_| scope.spawn(start)));
                Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
            });
            let mut taken = Vec::from_iter(engines.iter().flat_map(cpus_of).flatten());
            taken.sort_unstable();
            assert_eq!(taken, allowed);
        }
    });
}

#[test]
fn under_a_quota_the_default_pins_only_to_cpus_that_are_named() {
    /// In namespaces of its own, the process reads a quota of one CPU from files that stand in for its cgroup's.
    const UNDER_QUOTA: [&str; 6] = [
        "unshare",
        "-rmC",
        "sh",
        "-ec",
        "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu
         echo cpu > cgroup.controllers; echo 1000 1000 > cpu.max
         echo 1000 | tee cpu/cpu.cfs_quota_us > cpu/cpu.cfs_period_us
         exec \"$@\"",
        "sh",
    ];
    let mut trial = std::process::Command::new(UNDER_QUOTA[0]);
    let trial = trial.args(&UNDER_QUOTA[1..]).arg("true").output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        return eprintln!("skipped: this needs `unshare` and user namespaces");
    }
    let body = || {
        let auto = Engine::builder().pinning(Pinning::Auto);
        assert_eq!(cpus_of_each_core(auto), [allowed_cpus()]);
        assert_eq!(cpus_of_each_core(Engine::builder()), [allowed_cpus()]);
        let (first, last) = (allowed_cpus()[0], *allowed_cpus().last().unwrap());
        assert_eq!(cpus_of_each_core(Engine::builder().cpus([last])), [[last]]);
        assert_eq!(cpus_of(&one_core(Pinning::BestEffort)), [[first]]);
    };
    isolated_under(&UNDER_QUOTA, body, |status| status.success());
}

fn assert_refused(builder: Builder, cause: &str) {
    let before = threads_and_descriptors();
    let error = builder.start().err().unwrap().to_string();
    assert!(error.contains(cause), "{error}");
    until(|| threads_and_descriptors() == before);
}

#[test]
fn under_taskset_the_engine_keeps_to_its_one_cpu_and_refuses_others() {
    let only = *allowed_cpus().last().unwrap();
    let body = || {
        assert_eq!(cpus_of_each_core(Engine::builder()), [[only]]);
        for foreign in [usize::from(only == 0), 9999, usize::MAX] {
            assert_refused(
                Engine::builder().cpus([only, foreign]),
                &format!("CPU {foreign}"),
            );
        }
    };
    isolated_under(&["taskset", "-c", &only.to_string()], body, |status| {
        status.success()
    });
}

#[test]
fn an_engine_with_no_cores_or_far_too_many_is_refused_and_leaves_no_thread() {
    isolated(|| {
        assert_refused(Engine::builder().cores(0), "core");
        assert_refused(Engine::builder().cpus([]), "core");
        assert_refused(Engine::builder().cores(usize::MAX), "core");
    });
}

#[test]
fn engines_that_are_dropped_at_once_leave_no_thread_or_descriptor() {
    isolated(|| {
        let before = threads_and_descriptors();
        for round in 0..500 {
            let unwound = panic::catch_unwind(|| {
                let engine = Engine::builder()
                    .cores(2)
                    .on_stall(HOUR, |_| ())
                    .start()
                    .unwrap();
                engine.spawn(Probe(Duration::from_millis(1)));
                assert_ne!(round, 250, "planted");
            });
            assert_eq!(unwound.is_err(), round == 250);
        }
        until(|| threads_and_descriptors() == before);
    });
}

#[test]
fn an_idle_engine_uses_no_cpu() {
    /// How often the other threads were taken off a CPU, and the clock ticks that they ran for.
    fn activity() -> (u64, u64) {
        let caller = std::fs::read_link("/proc/thread-self").unwrap();
        let tasks = Process::myself()
            .unwrap()
            .tasks()
            .unwrap()
            .map(Result::unwrap);
        let others = tasks.filter(|task| !caller.ends_with(task.tid.to_string()));
        others.fold((0, 0), |(switches, ticks), task| {
            let (status, stat) = (task.status().unwrap(), task.stat().unwrap());
            let own = status.voluntary_ctxt_switches.unwrap()
                + status.nonvoluntary_ctxt_switches.unwrap();
            (switches + own, ticks + stat.utime + stat.stime)
        })
    }

    isolated(|| {
        let engine = Engine::builder().start().unwrap();
        let probes = [0; 4].map(|_| engine.spawn(Probe(HOUR)));
        ask::all(probes.map(|probe| probe.ask(CoreCpus)))
            .wait()
            .unwrap();
        until(|| {
            let before = activity();
            thread::sleep(Duration::from_millis(1100));
            activity() == before
        });
    });
}

#[test]
fn an_interrupt_or_a_termination_signal_shuts_the_engine_down_in_order() {
    #[actor]
    struct Witness(std::sync::mpsc::Sender<Exit>);

    #[actor]
    impl Witness {
        #[on_stop]
        fn stop(&mut self, exit: &Exit) {
            self.0.send(exit.clone()).unwrap();
        }
    }

    isolated(|| {
        for signal in [SIGINT, SIGTERM] {
            let engine = Engine::builder().stop_on_signals().start().unwrap();
            let (exits, exit) = std::sync::mpsc::channel();
            engine.spawn(Witness(exits)).started().wait().unwrap();
            signal_hook::low_level::raise(signal).unwrap();
            engine.join().into_result().unwrap();
            assert_eq!(exit.try_recv(), Ok(Exit::Stopped));
        }
    });
}

#[test]
fn a_second_signal_ends_a_process_whose_shutdown_hangs() {
    let body = || {
        let engine = Engine::builder()
            .shutdown_timeout(HOUR)
            .stop_on_signals()
            .start()
            .unwrap();
        let probe = engine.spawn_on(0, || {
            thread::sleep(HOUR);
            Probe(HOUR)
        });
        signal_hook::low_level::raise(SIGINT).unwrap();
        until(|| probe.try_send(Tick).is_err());
        signal_hook::low_level::raise(SIGTERM).unwrap();
        std::mem::forget(engine);
    };
    isolated_under(&[], body, |status| status.signal() == Some(SIGTERM));
}

#[test]
fn once_the_engine_is_gone_a_signal_ends_the_process_as_usual() {
    let body = || {
        drop(Engine::builder().stop_on_signals().start().unwrap());
        signal_hook::low_level::raise(SIGTERM).unwrap();
    };
    isolated_under(&[], body, |status| status.signal() == Some(SIGTERM));
}

fn own_handler(signal: i32) -> Arc<AtomicBool> {
    let has_come = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal, has_come.clone()).unwrap();
    has_come
}

#[test]
fn once_the_engine_is_gone_the_programs_earlier_handler_is_in_charge_again() {
    let body = || {
        let has_come = own_handler(SIGINT);
        for is_ended_by_signal in [false, true] {
            let engine = Engine::builder().stop_on_signals().start().unwrap();
            engine.spawn(Probe(HOUR));
            if is_ended_by_signal {
                signal_hook::low_level::raise(SIGINT).unwrap();
            } else {
                engine.begin_shutdown();
            }
            engine.join().into_result().unwrap();
            assert_eq!(has_come.swap(false, Ordering::SeqCst), is_ended_by_signal);
            signal_hook::low_level::raise(SIGINT).unwrap();
            assert!(has_come.swap(false, Ordering::SeqCst));
        }
        // It has no handler for this one.
        signal_hook::low_level::raise(SIGTERM).unwrap();
    };
    isolated_under(&[], body, |status| status.signal() == Some(SIGTERM));
}

#[test]
fn a_second_signal_during_the_shutdown_ends_even_a_program_with_a_handler() {
    let body = || {
        own_handler(SIGTERM);
        let builder = Engine::builder().shutdown_timeout(HOUR);
        let engine = builder.stop_on_signals().start().unwrap();
        let (probe, hold) = (engine.spawn(Probe(HOUR)), engine.hold());
        signal_hook::low_level::raise(SIGTERM).unwrap();
        until(|| probe.try_send(Tick).is_err());
        signal_hook::low_level::raise(SIGTERM).unwrap();
        drop(hold);
    };
    isolated_under(&[], body, |status| status.signal() == Some(SIGTERM));
}

#[test]
fn without_stop_on_signals_the_programs_handler_decides_throughout() {
    isolated(|| {
        let engine = Engine::builder().start().unwrap();
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM]).unwrap();
        let mut raise_and_hear = || {
            signal_hook::low_level::raise(SIGTERM).unwrap();
            assert_eq!(signals.forever().next(), Some(SIGTERM));
        };
        let probe = engine.spawn(Probe(HOUR));
        raise_and_hear();
        probe.ask(CoreCpus).wait().unwrap();
        engine.begin_shutdown();
        raise_and_hear();
        engine.join().into_result().unwrap();
        raise_and_hear();
    });
}

/// Engines of one process take over each other's cores, so this needs a process to itself.
#[test]
fn killing_actors_of_earlier_engines_does_not_change_a_simulated_run() {
    fn run(seed: u64, meddle: impl Fn()) -> (String, Vec<Addr<Probe>>) {
        let sim = Sim::with_cores(seed, 3);
        sim.run_until_idle();
        meddle();
        sim.run_until_idle();
        let actors = Vec::from_iter((0..9).map(|n| sim.spawn_on(n % 3, || Probe(HOUR))));
        sim.broadcast(Tick);
        sim.run_until_idle();
        (sim.sequence_diagram(), actors)
    }

    isolated(|| {
        for seed in 0..10 {
            let (undisturbed, ended) = run(seed, || ());
            let kill_them = || ended.iter().for_each(|actor| actor.kill());
            assert_eq!(run(seed, kill_them).0, undisturbed, "during seed {seed}");
            kill_them();
            assert_eq!(run(seed, || ()).0, undisturbed, "before seed {seed}");
        }
    });
}

#[test]
fn an_engine_that_is_dropped_prints_what_its_shutdown_cut_off() {
    let body = || {
        let builder = Engine::builder().shutdown_timeout(Duration::ZERO);
        let engine = builder.start().unwrap();
        let _hold = engine.hold();
        drop(engine);
    };
    // The launcher succeeds only if the message is among the output.
    let expect = "out=$(\"$@\" 2>&1); echo \"$out\"; echo \"$out\" | grep -q 'qb: .*cut off'";
    isolated_under(&["sh", "-c", expect, "sh"], body, |status| status.success());
}

#[actor]
struct Freezer;

#[actor]
impl Freezer {
    #[call]
    async fn hang(&mut self) {
        std::future::pending().await
    }

    /// Holds the whole process still, as a paused virtual machine or container is.
    #[on_stop]
    fn stop(&mut self) {
        let script = "sleep 0.1; kill -STOP $PPID; sleep 1.5; kill -CONT $PPID; sleep 0.1";
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", script]).status().unwrap().success());
    }
}

#[test]
fn a_pause_of_the_whole_process_makes_no_core_stuck() {
    isolated(|| {
        let builder = Engine::builder().shutdown_timeout(Duration::ZERO);
        let engine = builder.cores(1).start().unwrap();
        engine.spawn(Freezer).hang();
        until(|| engine.stats().handled() == 1);
        let report = engine.shutdown();
        assert!(report.failures().is_empty(), "{report}");
    });
}
