//! A store that fails or stalls, and shutdowns and crashes meanwhile.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, DeadLetterReason, SendErrorKind, Store};

use crate::notebook::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

fn write(study: &Study, key: u64, line: u32) -> impl Ask<Reply = ()> + use<> {
    study
        .notebooks
        .get(key)
        .run(code(move |notebook, _| notebook.lines.push(line)))
}

#[test]
fn commits_that_fail_before_or_after_they_were_applied_only_delay() {
    study(|study| {
        study.sim.fail_commits(0.6);
        for line in 0..30 {
            study.run(1, move |notebook, ctx| {
                notebook.lines.push(line);
                ctx.send_durably(&notebook.me.entities().get(2), Write(line));
            });
        }
        study.sim.advance(10 * SECOND);
        assert!(study.store.stats().failed_commits() > 10 && study.desk.failures.len() == 0);
        let study = study.after_a_crash();
        assert!(
            [1, 2]
                .iter()
                .all(|&key| study.lines(key).into_iter().eq(0..30))
        );
    });
}

#[test]
fn after_ten_seconds_the_entity_fails_and_its_askers_get_uncertain() {
    study(|study| {
        let (sim, probe) = (&study.sim, study.sim.probe::<Note>());
        sim.run(write(&study, 1, 1)).unwrap();
        sim.fail_commits(1.0);
        let (began, recipient) = (sim.elapsed(), probe.recipient());
        study.send(1, move |notebook, _| {
            notebook.lines.push(2);
            recipient.send(Note(2));
        });
        let waits = study.notebooks.get(1).run_async(async_code(|_, _| {
            Box::pin(async { ask::sleep(HOUR).await.unwrap() })
        }));
        let asks = [
            write(&study, 1, 3).boxed(),
            study.notebooks.get(1).lines().map(drop).boxed(),
            waits.boxed(),
        ];
        for outcome in sim.run(ask::all(asks.map(Ask::settled))).unwrap() {
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), AskErrorKind::Uncertain);
            assert_contains(&error, "to notebooks/1");
            assert_contains(
                &error,
                "not confirmed within 10s, and may or may not have been applied: the simulator failed this commit",
            );
        }
        assert_eq!(
            (
                sim.elapsed() - began,
                study.desk.failures.len(),
                probe.take()
            ),
            (10 * SECOND, 1, None)
        );
        assert_eq!(
            study.desk.dead_letters.take()[0].reason(),
            DeadLetterReason::Failed
        );

        sim.fail_commits(0.0);
        sim.advance(SECOND);
        sim.run(write(&study, 1, 4)).unwrap();
        assert_eq!(study.lines(1), [1, 4]);
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_stalled_store_pushes_back_on_producers_and_blocks_no_core() {
    // One entity, and a new one for each event.
    for keys in [1, u64::MAX] {
        let study = Study::open(0, &Store::memory(), Desk::default());
        let bystander = study
            .sim
            .spawn(Role::new("bystander", &Log::default()).build());
        study.sim.fail_commits(1.0);
        let fill = || NotebookRun {
            code: code(|notebook, _| {
                notebook.lines =
                    vec![notebook.lines.first().map_or(1_000_000, |last| last + 1); 200]
            }),
        };
        let (sent, refusal) = (0..100_000)
            .find_map(|sent| {
                study.sim.run_until_idle();
                Some((
                    sent,
                    study.notebooks.get(sent % keys).try_send(fill()).err()?,
                ))
            })
            .unwrap();
        assert_eq!(refusal.kind(), SendErrorKind::Overloaded);
        assert!((4096..20_000).contains(&sent), "{sent}");
        assert_eq!(study.sim.run(bystander.ask(Echo(1))).unwrap(), 1);

        study.sim.fail_commits(0.0);
        study.sim.advance(SECOND);
        study.notebooks.get(sent % keys).try_send(fill()).unwrap();
        assert_eq!(
            u64::from(study.lines(0)[0] - 1_000_000),
            if keys == 1 { sent } else { 0 }
        );
        assert_eq!(
            (study.desk.failures.len(), study.desk.dead_letters.len()),
            (0, 0)
        );
    }
}

#[test]
fn an_entity_with_too_much_unconfirmed_takes_no_more_even_in_async_handlers() {
    let study = Study::open(0, &Store::memory(), Desk::default());
    study.sim.fail_commits(1.0);
    for line in 0..6000 {
        let handler =
            async_code(move |notebook, _| Box::pin(async move { notebook.lines = vec![line] }));
        study
            .notebooks
            .get(1)
            .send(NotebookRunAsync { code: handler });
    }
    study.sim.advance(SECOND);
    assert_eq!(study.sim.stats().handled(), 4097);
    study.sim.fail_commits(0.0);
    assert_eq!(study.lines(1), [5999]);
}

#[test]
fn a_shutdown_waits_for_commits() {
    study(|study| {
        let log = Log::default();
        let (listener, notebook) = (
            study.sim.spawn(Role::new("listener", &log).build()),
            study.notebooks.get(1),
        );
        study.sim.fail_commits(0.5);
        listener.send(Run::new(move |_, ctx| {
            notebook
                .run(code(|notebook, _| notebook.lines.push(1)))
                .on_reply(ctx, |listener, result, _| listener.write(result.is_ok()));
        }));
        let Study {
            sim, store, desk, ..
        } = study;
        assert!(sim.shutdown().is_complete());
        assert_eq!(log.count("listener true"), 1);
        assert_eq!(Study::open(0, &store, desk).lines(1), [1]);
    });
}

#[test]
fn a_shutdown_that_times_out_on_a_commit_says_so() {
    study(|study| {
        study.sim.fail_commits(1.0);
        let mut asked = Box::pin(write(&study, 1, 1).into_future());
        let mut poll = || {
            asked
                .as_mut()
                .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
        };
        assert!(poll().is_pending());
        let report = study.sim.shutdown();
        let unfinished = report.unfinished();
        assert_eq!(
            (report.is_complete(), unfinished.asks(), unfinished.actors()),
            (false, 1, 1)
        );
        assert_eq!(
            poll().map(|result| result.unwrap_err().kind()),
            std::task::Poll::Ready(AskErrorKind::Uncertain)
        );
    });
}

#[test]
fn a_crash_runs_no_hook_and_may_or_may_not_apply_the_commit_under_way() {
    let outcomes: std::collections::BTreeSet<_> = (0..30)
        .map(|seed| {
            let study = Study::open(seed, &Store::memory(), Desk::default());
            study.notebooks.get(1).send(Write(1));
            study.sim.advance(ms(1));
            study.notebooks.get(1).send(Write(2));
            let study = study.after_a_crash();
            assert_eq!(
                (
                    study.desk.journal.count("1 stopped"),
                    study.desk.dead_letters.len()
                ),
                (0, 0)
            );
            study.lines(1)
        })
        .collect();
    assert_eq!(outcomes, [vec![], vec![1]].into());
}

#[test]
fn a_crash_fails_an_ask_whose_reply_waits_for_its_commit() {
    let study = Study::open(0, &Store::memory(), Desk::default());
    study.sim.run(write(&study, 1, 1)).unwrap();
    study.sim.fail_commits(1.0);
    let mut written = pin!(write(&study, 1, 2).into_future());
    let mut poll = || {
        written
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
    };
    assert!(poll().is_pending());
    study.sim.advance(SECOND);
    assert!(poll().is_pending());
    study.sim.crash();
    let kind = poll().map_err(|error| error.kind());
    assert_eq!(kind, Poll::Ready(Err(AskErrorKind::Gone)));
}

#[test]
fn an_ask_fails_even_if_the_reply_that_is_withheld_panics_as_it_is_dropped() {
    #[derive(Debug)]
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("the reply went off");
        }
    }

    #[actor]
    struct Armoury(u32);

    #[actor(durable = self.0)]
    impl Armoury {
        #[call]
        fn issue(&mut self) -> Bomb {
            self.0 += 1;
            Bomb
        }
    }

    let sim = Sim::new(0);
    let armouries = sim.entities("armouries").store(&Store::memory());
    let armoury = armouries.start(|_| Armoury(0)).unwrap().get(1);
    std::mem::forget(sim.run(armoury.issue()).unwrap());
    sim.fail_commits(1.0);
    let error = sim.run(armoury.issue()).unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Uncertain, "{error}");
}
