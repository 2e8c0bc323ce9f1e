//! `send_durably`: exactly once, in order, with retries and events that are set aside.

use std::sync::atomic::Ordering;
use std::time::Duration;

use qb_runtime::Store;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::notebook::*;
use crate::size::size;
use crate::stores::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn send_lines(
    study: &Study,
    from: u64,
    to: u64,
    lines: impl IntoIterator<Item = u32> + Send + 'static,
) {
    study.run(from, move |notebook, ctx| {
        for line in lines {
            ctx.send_durably(&notebook.me.entities().get(to), Write(line));
        }
    });
}

#[test]
fn many_events_arrive_once_and_in_order_through_crashes() {
    study(|mut study| {
        let end = size(1600, 2500);
        send_lines(&study, 1, 2, 1000..end);
        for _ in 0..3 {
            study = study.after_a_crash();
            study.sim.advance(ms(2));
        }
        send_lines(&study, 1, 2, end..end + 10);
        study.sim.advance(MINUTE);
        assert!(study.lines(2).into_iter().eq(1000..end + 10));
    });
}

#[test]
fn events_left_by_a_crash_wake_their_entities_unasked() {
    on_every_store(|store| {
        let study = Study::open(0, store, Desk::default());
        study.run(0, |notebook, ctx| {
            (1..=600).for_each(|key| ctx.send_durably(&notebook.me.entities().get(key), Write(1)))
        });
        let study = study.after_a_crash();
        study.sim.advance(MINUTE);
        assert_eq!(study.notebooks.awake(), 600);
        assert!((1..=600).all(|key| study.lines(key) == [1]));
    });
}

#[test]
fn events_keep_their_order_for_an_entity_that_is_busy_or_sends_to_itself() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            ctx.send_durably(&notebook.me, WriteSlowly(0))
        });
        for first in (1..600).step_by(100) {
            send_lines(&study, 1, 1, first..first + 100);
        }
        study.sim.advance(MINUTE);
        assert!(study.lines(1).into_iter().eq(0..=600));
    });
}

#[test]
fn an_event_whose_handler_fails_is_tried_again_and_only_its_senders_later_events_wait() {
    study(|study| {
        study.desk.bad_tries.store(5, Ordering::Relaxed);
        send_lines(&study, 1, 3, [10, BAD, 11]);
        study.sim.advance(ms(50));
        send_lines(&study, 1, 3, [12]);
        send_lines(&study, 2, 3, [20]);
        study.sim.advance(ms(3000));
        assert_eq!(study.lines(3), [10, 20]);
        study.sim.advance(ms(500));
        assert_eq!(study.lines(3), [10, 20, BAD, 11, 12]);
        assert_eq!(study.desk.failures.len(), 5);
        assert!(study.sim.run(study.store.set_aside()).unwrap().is_empty());
    });
}

#[test]
fn once_its_attempts_are_used_up_an_event_is_set_aside_and_its_senders_later_ones_go_on() {
    let six_tries = qb_runtime::Backoff::exponential(ms(100), MINUTE).attempts(6);
    crate::notebook::study_with(Some(six_tries), |study| {
        study.desk.bad_tries.store(12, Ordering::Relaxed);
        study.run(1, |notebook, ctx| {
            ctx.send_durably(&notebook.me.entities().get(2), WriteSlowly(BAD))
        });
        send_lines(&study, 1, 2, [1, BAD, 2]);
        study.sim.advance(ms(1000));
        // The tries that it has used are stored too.
        let study = study.after_a_crash();
        study.sim.advance(MINUTE);
        assert_eq!(
            (study.lines(2), study.desk.bad_tries.load(Ordering::Relaxed)),
            (vec![1, 2], 0)
        );
        let failures = study.desk.failures.take();
        assert_eq!(failures.len(), 14);
        assert_contains(
            &failures[13],
            "the stored event \"write\" was set aside after 6 tries",
        );

        let [first, second] = &study.sim.run(study.store.set_aside()).unwrap()[..] else {
            panic!("two events")
        };
        assert_eq!(
            (first.entities(), first.key().as_str(), first.sender()),
            ("notebooks", "2", Some("notebooks/1"))
        );
        assert_eq!(
            (first.event(), second.event(), &*second.json()),
            ("write slowly", "write", "666")
        );
        assert_contains(first.cause(), "a bad line");
        let outcomes = [
            first.retry().boxed(),
            second.discard().boxed(),
            second.retry().boxed(),
            first.discard().boxed(),
        ];
        assert_eq!(
            outcomes.map(|ask| study.sim.run(ask).unwrap()),
            [true, true, false, false]
        );
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(2), [1, 2, BAD]);
        assert!(study.sim.run(study.store.set_aside()).unwrap().is_empty());
    });
}

#[test]
fn failed_commits_and_outages_use_up_no_try() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            ctx.send_durably(&notebook.me.entities().get(2), Write(1))
        });
        study.sim.fail_commits(1.0);
        study.sim.advance(2 * MINUTE);
        assert!(study.desk.failures.len() > 6);
        study.sim.fail_commits(0.0);
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(2), [1]);
    });
}

#[test]
fn a_postponed_event_stays_stored_until_it_is_handled() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            ctx.send_durably(&notebook.me.entities().get(2), WriteWhenSigned(1))
        });
        study.sim.advance(ms(100));
        study.run(2, |notebook, _| notebook.lines.push(0));
        let study = study.after_a_crash();
        study.sim.advance(ms(100));
        study.run(2, |_, ctx| ctx.stop());
        study.run(2, |notebook, _| notebook.cover = Cover::Signed);
        study.sim.advance(ms(100));
        assert_eq!(study.lines(2), [0, 1]);
        let study = study.after_a_crash();
        study.run(2, |notebook, _| notebook.cover = Cover::Signed);
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(2), [0, 1]);
    });
}

#[test]
fn an_event_that_no_handler_takes_is_set_aside_and_not_lost() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            ctx.send_durably(&notebook.me.entities().get(2), WriteIfSigned(1))
        });
        study.sim.advance(MINUTE);
        let set_aside = study.sim.run(study.store.set_aside()).unwrap();
        assert_contains(
            &set_aside[0],
            "write if signed for notebooks/2 was set aside: it has no handler for this stored event",
        );
        assert_eq!(study.desk.dead_letters.len(), 0);
    });
}

/// The notebook of an earlier program, which knows only one event.
#[actor]
struct OldNotebook(Vec<u32>);

#[actor(durable = self.0)]
impl OldNotebook {
    #[on]
    fn write(&mut self, Write(line): Write) {
        self.0.push(line);
    }

    #[call]
    fn old_lines(&self) -> Vec<u32> {
        self.0.clone()
    }
}

#[test]
fn an_unknown_wire_name_waits_for_a_program_that_knows_it() {
    study(|study| {
        study.sim.fail_commits(0.0);
        study.send(1, |notebook, ctx| {
            let other = notebook.me.entities().get(2);
            ctx.send_durably(&other, WriteSlowly(1));
            ctx.send_durably(&other, Write(2));
        });
        study.sim.advance(ms(15));
        study.sim.crash();
        let sim = Sim::new(0);
        let old = sim
            .entities("notebooks")
            .store(&study.store)
            .capacity(1)
            .start(|_| OldNotebook(Vec::new()))
            .unwrap();
        sim.advance(10 * MINUTE);
        assert_eq!(sim.run(old.get(2).old_lines()).unwrap(), [0_u32; 0]);
        assert!(sim.shutdown().is_complete());
        let study = study.after_a_crash();
        study.sim.advance(ms(6000));
        assert_eq!((study.lines(2), study.desk.failures.len()), (vec![1, 2], 0));
    });
}

#[test]
fn events_pass_between_names_and_a_full_entity_takes_them_all() {
    study(|study| {
        let old = study
            .sim
            .entities("old")
            .store(&study.store)
            .capacity(1)
            .start(|_| OldNotebook(Vec::new()))
            .unwrap();
        let target = old.get("x");
        study.run(1, move |_, ctx| {
            (0..300).for_each(|line| ctx.send_durably(&target, Write(line)))
        });
        study.sim.advance(MINUTE);
        assert!(
            study
                .sim
                .run(old.get("x").old_lines())
                .unwrap()
                .into_iter()
                .eq(0..300)
        );
    });
}

#[test]
fn events_pass_between_two_engines_on_one_store() {
    on_every_store(|store| {
        let engines = [(); 2].map(|()| Engine::builder().cores(1).start().unwrap());
        let accounts = crate::account::accounts(&engines[0], store);
        let taken = engines[1]
            .entities("accounts")
            .store(store)
            .start(|_| OldNotebook(Vec::new()));
        assert_contains(taken.unwrap_err(), "another engine has them");

        #[actor]
        struct Payer((), qb_runtime::Entity<crate::account::Account>);

        #[actor(durable = self.0)]
        impl Payer {
            #[call]
            fn give(&self, #[ctx] ctx: &mut Ctx<Self>) -> () {
                ctx.send_durably(&self.1, crate::account::Credit(1));
            }
        }

        let payee = accounts.get(1);
        let payers = engines[1]
            .entities("payers")
            .store(store)
            .start(move |_| Payer((), payee.clone()))
            .unwrap();
        ask::all((0..20).map(|key| payers.get(key).give()))
            .wait()
            .unwrap();
        let balance = move || {
            use crate::account::AccountCalls;
            accounts.get(1).balance().and_ask(|balance| {
                if balance == 120 {
                    ask::ready(())
                } else {
                    ask::fail("not yet")
                }
            })
        };
        within_patience("credits", move || while balance().wait().is_err() {});
    });
}

#[test]
fn an_event_that_cannot_be_stored_fails_the_turn_that_sends_it() {
    study(|study| {
        let elsewhere = study
            .sim
            .entities("old")
            .store(&Store::memory())
            .start(|_| OldNotebook(Vec::new()))
            .unwrap()
            .get(1);
        let too_long = study.notebooks.get("k".repeat(1025));
        let attempts = [
            (
                code(move |_, ctx| ctx.send_durably(&elsewhere, Write(1))),
                "reaches only entities of the same store",
            ),
            (
                code(move |_, ctx| ctx.send_durably(&too_long, Write(1))),
                "its key is over 1024 bytes",
            ),
            (
                code(|_, ctx| ctx.remind(&"n".repeat(1025), ms(1), Write(1))),
                "the name of a reminder has 1025 bytes",
            ),
        ];
        for (attempt, why) in attempts {
            let turn = code(|notebook, ctx| {
                notebook.lines.push(1);
                attempt(notebook, ctx);
            });
            assert_contains(
                study.sim.run(study.notebooks.get(1).run(turn)).unwrap_err(),
                why,
            );
        }
        assert_eq!(study.lines(1), [0_u32; 0]);
    });
}

#[test]
fn the_events_of_a_failed_cores_keys_are_handled_on_another() {
    study(|study| {
        for key in 1..9 {
            send_lines(&study, 0, key, [1]);
        }
        study.sim.fail_core(study.sim.seed() as usize % 2);
        study.sim.advance(ms(100));
        for key in 1..9 {
            send_lines(&study, 0, key, [2, 3]);
        }
        study.sim.advance(MINUTE);
        assert_eq!(study.notebooks.awake(), 9);
        assert!((1..9).all(|key| study.lines(key) == [1, 2, 3]));
    });
}

#[test]
fn failing_events_from_many_senders_keep_no_ask_waiting() {
    let study = Study::open(0, &Store::memory(), Desk::default());

    let send = |key| {
        study.notebooks.get(key).run(code(|notebook, ctx| {
            ctx.send_durably(&notebook.me.entities().get(0), WriteIfSigned(1))
        }))
    };
    study.sim.run(ask::all((1..400).map(send))).unwrap();
    let before = study.desk.failures.len();
    assert_eq!(study.lines(0), [0_u32; 0]);
    assert!(study.desk.failures.len() - before <= 2);
}
