//! Reminders, and `forget`.

use std::time::Duration;

use qb_runtime::prelude::*;

use crate::account::*;
use crate::notebook::*;
use crate::size::size;
use crate::stores::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn a_reminder_wakes_its_entity_once_on_time_across_a_crash() {
    study(|study| {
        study.run(1, |_, ctx| ctx.remind("tea", HOUR, Write(1)));
        study.sim.advance(40 * MINUTE);
        let study = study.after_a_crash();
        study.sim.advance(20 * MINUTE - ms(100));
        assert_eq!(study.notebooks.awake(), 0);
        study.sim.advance(ms(200));
        assert_eq!((study.notebooks.awake(), study.lines(1)), (1, vec![1]));
        let study = study.after_a_crash();
        study.sim.advance(2 * HOUR);
        assert_eq!(study.lines(1), [1]);
    });
}

#[test]
fn a_reminder_fires_on_the_real_clock() {
    on_every_store(|store| {
        let engine = Engine::builder().start().unwrap();
        let account = accounts(&engine, store).get(1);
        for (name, delay, amount) in [
            ("now", Duration::ZERO, 1),
            ("soon", ms(20), 2),
            ("never", Duration::MAX, 4),
            ("cancelled", HOUR, 8),
        ] {
            account.credit_later(name, delay, amount).wait().unwrap();
        }
        account.cancel("cancelled").wait().unwrap();
        let polled = account.clone();
        within_patience("reminders", move || {
            while polled.balance().wait().unwrap() != 103 {}
        });
        account.close().wait().unwrap();
        assert_eq!(account.balance().wait().unwrap(), 100);
    });
}

#[test]
fn hundreds_that_are_due_together_all_fire() {
    on_every_store(|store| {
        let study = Study::open(0, store, Desk::default());
        let remind = |key| {
            study
                .notebooks
                .get(key)
                .run(code(|_, ctx| ctx.remind("tea", MINUTE, Write(1))))
        };
        study.sim.run(ask::all((1..700).map(remind))).unwrap();
        study.run(0, |_, ctx| {
            (0..600).for_each(|line| ctx.remind(&line.to_string(), MINUTE, Write(line)))
        });
        study.sim.advance(HOUR);
        // Asking would load them, and so hide a reminder that had not woken its entity.
        study.sim.fail_commits(1.0);
        assert!(study.lines(0).into_iter().eq(0..600));
        assert!((1..700).all(|key| study.lines(key) == [1]));
    });
}

#[test]
fn one_that_was_replaced_or_cancelled_never_fires_however_close_it_came() {
    // The entity is busy from before the reminder is due until `busy` later, and then replaces or cancels it.
    for busy in (0..40).step_by(size(9, 3)) {
        study(|study| {
            study.run(1, |_, ctx| {
                ctx.remind("replaced", ms(30), Write(1));
                ctx.remind("cancelled", ms(30), Write(2));
                ctx.remind("kept", ms(30), Write(3));
            });
            let handler = async_code(move |_, ctx| {
                Box::pin(async move {
                    ask::sleep(ms(15 + busy)).await.unwrap();
                    ctx.remind("replaced", ms(100), Write(4));
                    ctx.cancel_reminder("cancelled");
                })
            });
            study
                .sim
                .run(study.notebooks.get(1).run_async(handler))
                .unwrap();
            study.sim.advance(MINUTE);
            assert_eq!(study.lines(1), [3, 4]);
        });
    }
}

#[test]
fn one_that_was_postponed_and_then_cancelled_never_fires() {
    study(|study| {
        study.run(1, |_, ctx| {
            ctx.remind("tea", Duration::ZERO, WriteWhenSigned(1))
        });
        study.sim.advance(ms(100));
        study.run(1, |notebook, ctx| {
            notebook.cover = Cover::Signed;
            ctx.cancel_reminder("tea");
        });
        study.sim.advance(MINUTE);
        assert_eq!((study.lines(1), study.desk.failures.len()), (vec![], 0));
    });
}

#[test]
fn a_reminder_can_set_itself_again() {
    #[actor]
    struct Clock(u32);

    #[actor(durable = self.0)]
    impl Clock {
        #[call(wire)]
        fn strike(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> u32 {
            self.0 += 1;
            ctx.remind("strike", HOUR, ClockStrike);
            self.0
        }
    }

    simulate(|sim, store| {
        let clock = sim
            .entities("clocks")
            .store(store)
            .start(|_| Clock(0))
            .unwrap()
            .get("hall");
        sim.fail_commits(0.3);
        clock.send(ClockStrike);
        sim.advance(10 * HOUR + MINUTE);
        assert_eq!(sim.run(clock.strike()).unwrap(), 12);
    });
}

#[test]
fn forget_deletes_the_state_and_the_reminders_and_keeps_stored_events() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            notebook.lines.push(1);
            ctx.remind("tea", MINUTE, Write(2));
            ctx.send_durably(&notebook.me, WriteWhenSigned(3));
        });
        study.run(1, |notebook, ctx| {
            notebook.on_stop = Some(code(|notebook, _| notebook.lines.push(4)));
            ctx.send_durably(&notebook.me.entities().get(2), Write(5));
            ctx.remind("coffee", MINUTE, Write(6));
            ctx.forget();
            notebook.lines.push(7);
        });
        study.sim.advance(HOUR);
        // The event that is still stored has woken a new value, which has gone to sleep in turn.
        assert_eq!(study.desk.journal.count("1 started with []"), 2);
        let study = study.after_a_crash();
        assert_eq!((study.lines(1), study.lines(2)), (vec![], vec![5]));
        study.run(1, |notebook, _| notebook.cover = Cover::Signed);
        study.sim.advance(HOUR);
        assert_eq!(study.lines(1), [3]);
    });
}

#[test]
fn one_whose_replacement_was_never_stored_fires_after_the_outage() {
    study(|study| {
        study.run(1, |_, ctx| ctx.remind("tea", ms(100), WriteWhenSigned(1)));
        study.sim.advance(ms(200));
        study.sim.fail_commits(1.0);
        study.send(1, |_, ctx| ctx.remind("tea", HOUR, Write(2)));
        study.sim.advance(ms(10_500));
        assert_eq!(study.desk.journal.count("1 started with []"), 2);
    });
}

#[test]
fn a_timer_that_falls_due_during_its_end_does_not_wake_a_forgotten_entity() {
    study(|study| {
        study.run(1, |notebook, _| notebook.lines.push(1));
        study.run(1, |_, ctx| {
            ctx.after(Duration::ZERO, Write(2));
            ctx.forget();
        });
        study.sim.advance(ms(100));
        assert_eq!(
            (study.notebooks.awake(), study.desk.journal.of("1")),
            (0, vec!["started with []".to_owned(), "stopped".to_owned()])
        );
    });
}

#[test]
fn a_congested_entity_holds_up_no_other_entitys_reminders() {
    let study = Study::open(0, &qb_runtime::Store::memory(), Desk::default());
    for key in 0..8 {
        study.run(key, move |_, ctx| {
            ctx.remind("tea", MINUTE * (1 + key as u32), Write(1))
        });
    }
    let stuck = async_code(|_, _| Box::pin(async { ask::sleep(HOUR).await.unwrap() }));
    study
        .notebooks
        .get(0)
        .send(NotebookRunAsync { code: stuck });
    (0..5000).for_each(|_| study.notebooks.get(0).send(NotebookLines));
    study.sim.advance(30 * MINUTE);
    // A reminder that fired only now, at the load, would make the reply wait for a commit.
    study.sim.fail_commits(1.0);
    assert!((1..8).all(|key| study.lines(key) == [1]));
}
