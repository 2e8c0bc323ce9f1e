//! What one durable entity sends to another: writes are stored with the turn, and nothing overtakes them.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, AskErrorKind, Entities, Entity, Store};
use serde::{Deserialize, Serialize};

use crate::notebook::{
    BAD, Desk, Notebook, NotebookCalls, NotebookRun, Study, Write, WriteSlowly, WriteWhenSigned,
    async_code, code, study,
};
use crate::size::size;
use crate::support::{Log, assert_contains, ms};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Declined(u64);

#[actor]
struct Purse {
    coins: u64,
    purses: Entities<Purse>,
}

#[actor(durable = self.coins)]
impl Purse {
    #[call(wire)]
    fn credit(&mut self, coins: u64) -> u64 {
        assert!(coins != 13, "unlucky");
        self.coins += coins;
        self.coins
    }

    #[call(wire)]
    fn debit(&mut self, coins: u64) -> Result<u64, Declined> {
        self.coins = self.coins.checked_sub(coins).ok_or(Declined(coins))?;
        Ok(self.coins)
    }

    #[call(wire)]
    fn coins(&self) -> u64 {
        self.coins
    }

    #[call]
    async fn pay_awaiting(&mut self, to: u64, coins: u64) -> Result<u64, AskError> {
        self.coins -= coins;
        self.purses.get(to).credit(coins).await
    }

    #[call(wire)]
    fn pay_asking(&mut self, to: u64, coins: u64) -> impl Ask<Reply = u64> {
        self.coins -= coins;
        self.purses.get(to).credit(coins)
    }

    #[call]
    fn pay_sending(&mut self, to: u64, coins: u64) -> () {
        self.coins -= coins;
        self.purses.get(to).send(PurseCredit { coins });
    }

    #[call]
    async fn pay_sending_later(&mut self, to: u64, coins: u64) -> () {
        self.purses.get(to).recipient().send(PurseCredit { coins });
        ask::sleep(ms(3)).await.unwrap();
        self.coins -= coins;
    }

    #[call]
    fn pay_through_another(&mut self, to: u64, coins: u64) -> impl Ask<Reply = u64> {
        self.coins -= coins;
        self.purses.get(to).pay_asking(9, coins)
    }

    #[call]
    fn charge(&self, from: u64, coins: u64) -> () {
        self.purses.get(from).send(PurseDebit { coins });
    }

    #[call]
    fn charge_asking(&self, from: u64, coins: u64) -> impl Ask<Reply = Result<u64, Declined>> {
        self.purses.get(from).debit(coins)
    }

    #[call]
    async fn top_up(&self, to: u64, coins: u64) -> Result<u64, AskError> {
        self.purses.get(to).credit(coins).await
    }
}

fn purses(seed: u64, store: &Store) -> (Sim, Entities<Purse>, Log<String>) {
    let log = Log::<String>::default();
    let failures = log.clone();
    let sim = Sim::from_builder(
        seed,
        Engine::builder().on_failure(move |failure| failures.push(failure.to_string())),
    );
    let open = |me: Entity<Purse>| Purse {
        coins: 100,
        purses: me.entities(),
    };
    let purses = sim.entities("purses").store(store).start(open).unwrap();
    (sim, purses, log)
}

fn on_every_store(test: impl Fn(Sim, Entities<Purse>, Log<String>)) {
    crate::stores::on_every_store(|store| {
        let (sim, purses, failures) = purses(0, store);
        test(sim, purses, failures);
    });
}

#[test]
fn however_a_payment_is_written_no_crash_makes_or_loses_money() {
    let ways: [fn(&Entity<Purse>); 4] = [
        |purse| purse.send(PursePayAwaiting { to: 2, coins: 30 }),
        |purse| purse.send(PursePayAsking { to: 2, coins: 30 }),
        |purse| purse.send(PursePaySending { to: 2, coins: 30 }),
        |purse| purse.send(PursePaySendingLater { to: 2, coins: 30 }),
    ];
    for (way, pay) in ways.into_iter().enumerate() {
        let mut outcomes = std::collections::BTreeSet::new();
        for moment in 0..80 {
            let store = Store::memory();
            let (sim, all, _) = purses(moment, &store);
            pay(&all.get(1));
            sim.advance(Duration::from_micros(200 * moment));
            sim.crash();
            let (sim, all, _) = purses(moment, &store);
            sim.advance(MINUTE);
            outcomes.insert([1, 2].map(|key| sim.run(all.get(key).coins()).unwrap()));
        }
        let expected: &[_] = if way == 0 {
            &[[100, 100]]
        } else {
            &[[70, 130], [100, 100]]
        };
        assert_eq!(Vec::from_iter(outcomes), expected, "way {way}");
    }
}

#[test]
fn an_async_handler_that_may_change_its_state_cannot_ask_for_a_write() {
    on_every_store(|sim, purses, _| {
        let error = sim.run(purses.get(1).pay_awaiting(2, 30)).unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Failed);
        assert_contains(&error, "asks for the write PurseCredit to purses/2");
        assert_contains(&error, "send the write");
        assert_eq!(sim.run(purses.get(1).top_up(2, 5)).unwrap().unwrap(), 105);
        assert_eq!(sim.run(purses.get(1).coins()).unwrap(), 100);
    });
}

#[test]
fn nor_can_it_ask_for_one_late_in_a_chain_or_inside_a_future() {
    study(|study| {
        let other = study.notebooks.get(2);
        let write = move || other.run(code(|notebook, _| notebook.lines.push(1)));
        let (chained, wrapped) = (write.clone(), write);
        let codes = [
            async_code(|_, _| {
                Box::pin(async { _ = ask::sleep(ms(1)).and_ask(move |()| chained()).await })
            }),
            async_code(|_, _| {
                Box::pin(async { _ = ask::future(async move { wrapped().await }).await })
            }),
        ];
        for code in codes {
            let error = study
                .sim
                .run(study.notebooks.get(1).run_async(code))
                .unwrap_err();
            assert_contains(error, "asks for the write NotebookRun");
        }
        study.sim.advance(MINUTE);
        assert!(study.lines(2).is_empty());
    });
}

#[test]
fn a_write_that_a_plain_handler_asks_for_is_answered() {
    on_every_store(|sim, purses, failures| {
        assert_eq!(sim.run(purses.get(1).pay_asking(2, 30)).unwrap(), 130);
        assert_eq!(sim.run(purses.get(1).pay_asking(1, 30)).unwrap(), 70);
        assert_eq!(
            sim.run(purses.get(1).charge_asking(2, 500)).unwrap(),
            Err(Declined(500))
        );
        sim.fail_commits(0.5);
        let all = sim
            .run(ask::all((0..20).map(|_| purses.get(3).pay_asking(4, 1))))
            .unwrap();
        assert_eq!(all, Vec::from_iter(101..=120));
        assert_eq!(failures.take(), [""; 0]);
    });
}

#[test]
fn a_shutdown_waits_for_such_an_answer() {
    on_every_store(|sim, purses, _| {
        let answers = sim.probe::<Write>();
        let sink = answers.recipient();
        let log = Log::default();
        let heard = log.clone();
        purses
            .get(1)
            .pay_asking(2, 30)
            .send_to(sink, move |answer| {
                heard.push(answer.map_err(|error| error.to_string()));
                Write(0)
            });
        sim.shutdown().into_result().unwrap();
        assert_eq!(log.take(), [Ok(130)]);
    });
}

#[test]
fn its_asker_hears_when_it_keeps_failing_and_does_not_repeat_it() {
    on_every_store(|sim, purses, _| {
        let payer = purses.get(1);
        let error = sim
            .run(ask::retry(qb_runtime::Backoff::fixed(ms(1)), move || {
                payer.pay_asking(2, 13)
            }))
            .unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Uncertain);
        assert_contains(&error, "is stored, and was set aside");
        assert_contains(&error, "unlucky");
        let error = sim.run(purses.get(1).pay_asking(2, 1)).unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Uncertain);
        assert_contains(&error, "waits behind an earlier event that is failing");
        assert_eq!(sim.run(purses.get(1).coins()).unwrap(), 86);
    });
}

#[test]
fn an_error_in_a_reply_that_nobody_waits_for_is_reported() {
    on_every_store(|sim, purses, failures| {
        sim.run(purses.get(1).charge(2, 60)).unwrap();
        sim.run(purses.get(1).charge(2, 61)).unwrap();
        sim.advance(MINUTE);
        let [failure] = &failures.take()[..] else {
            panic!("one report")
        };
        assert_contains(
            failure,
            "\"debit\" for purses/2 was answered with an error, which nobody waits for: 61",
        );
        assert_eq!(sim.run(purses.get(2).coins()).unwrap(), 40);
    });
}

#[test]
fn a_write_that_cannot_be_stored_fails_only_a_turn_that_changed_its_state() {
    on_every_store(|sim, purses, _| {
        let error = sim
            .run(purses.get(1).pay_through_another(2, 30))
            .unwrap_err();
        assert_contains(error, "its handler returns an ask");
        assert_eq!(sim.run(purses.get(1).coins()).unwrap(), 100);
    });
    study(|study| {
        let write = || NotebookRun {
            code: code(|notebook, _| notebook.lines.push(2)),
        };
        let (long, to) = (
            study.notebooks.get("k".repeat(2000)),
            study.notebooks.get(2),
        );
        let turns = [
            (code(move |_, _| to.send(write())), "write `#[call(wire)]`"),
            (
                code(move |_, ctx| ctx.addr().send(write())),
                "it has no wire name",
            ),
            (
                code(move |_, _| long.send(Write(2))),
                "its key is over 1024 bytes",
            ),
        ];
        for (send, cure) in turns {
            let turn = code(|notebook, ctx| {
                notebook.lines.push(1);
                send(notebook, ctx);
            });
            assert_contains(
                study.sim.run(study.notebooks.get(1).run(turn)).unwrap_err(),
                cure,
            );
        }
        study.run(1, move |notebook, _| {
            notebook.me.entities().get(2).send(write())
        });
        study.sim.advance(MINUTE);
        assert_eq!((study.lines(1), study.lines(2)), (vec![], vec![2]));
    });
}

#[test]
fn a_write_to_an_entitys_own_address_is_stored_too() {
    study(|study| {
        study.run(1, |notebook, ctx| {
            notebook.lines.push(1);
            ctx.addr().send(WriteSlowly(2));
        });
        let study = study.after_a_crash();
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(1), [1, 2]);
    });
}

/// Has notebook 1 ask for the lines of notebook 2.
fn read_other(
    notebook: &Notebook,
    ctx: &mut Ctx<Notebook>,
    answers: &Log<Result<Vec<u32>, AskErrorKind>>,
) {
    let answers = answers.clone();
    let read = notebook.me.entities().get(2).lines();
    read.on_reply(ctx, move |_, lines, _| {
        answers.push(lines.map_err(|error| error.kind()))
    });
}

#[test]
fn writes_and_other_events_of_one_sender_keep_their_order() {
    let test = |study: Study| {
        let answers = Log::default();
        for round in 0..3 {
            let answers = answers.clone();
            study.send(1, move |notebook, ctx| {
                let other = notebook.me.entities().get(2);
                read_other(notebook, ctx, &answers);
                (0..300).for_each(|_| other.send(Write(round)));
                other.send(NotebookRun {
                    code: code(move |notebook, _| notebook.lines.push(10 + round)),
                });
                other.send(Write(20 + round));
                read_other(notebook, ctx, &answers);
            });
        }
        study.sim.advance(MINUTE);
        let all = Vec::from_iter(
            (0..3).flat_map(|round| [round; 300].into_iter().chain([10 + round, 20 + round])),
        );
        let expected = [0, 302, 302, 604, 604, 906].map(|len| Ok(all[..len].to_vec()));
        assert!(answers.take() == expected, "seed {}", study.sim.seed());
    };
    study(test);
    (3..size(4, 40)).for_each(|seed| test(Study::open(seed, &Store::memory(), Desk::default())));
}

#[test]
fn behind_a_write_that_is_failing_an_ask_is_unavailable_and_a_send_waits() {
    study(|study| {
        study
            .desk
            .bad_tries
            .store(8, std::sync::atomic::Ordering::Relaxed);
        study.run(1, |notebook, _| {
            notebook.me.entities().get(2).send(Write(BAD))
        });
        study.sim.advance(ms(50));
        // The sender's next value knows nothing of that write.
        let (study, answers) = (study.after_a_crash(), Log::default());
        let heard = answers.clone();
        study.run(1, move |notebook, ctx| {
            read_other(notebook, ctx, &heard);
            let other = notebook.me.entities().get(2);
            other.send(NotebookRun {
                code: code(|notebook, _| notebook.lines.push(1)),
            });
            other.send(Write(2));
        });
        study.run(3, |notebook, _| {
            notebook.me.entities().get(2).send(Write(3))
        });
        study.sim.advance(ms(1000));
        assert_eq!(
            (answers.take(), study.lines(2)),
            (vec![Err(AskErrorKind::Unavailable)], vec![3])
        );
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(2), [3, BAD, 1, 2]);
    });
}

#[test]
fn a_write_that_is_postponed_holds_nothing_up() {
    study(|study| {
        study.run(1, |notebook, _| {
            let other = notebook.me.entities().get(2);
            other.send(WriteWhenSigned(1));
            other.send(Write(2));
            other.send(NotebookRun {
                code: code(|notebook, _| notebook.cover = crate::notebook::Cover::Signed),
            });
        });
        study.sim.advance(MINUTE);
        assert_eq!(study.lines(2), [2, 1]);
    });
}

#[test]
fn an_async_handler_cannot_await_what_must_follow_its_own_write() {
    study(|study| {
        let answers = Log::default();
        let heard = answers.clone();
        let turn = async_code(move |notebook, ctx| {
            Box::pin(async move {
                let other = notebook.me.entities().get(2);
                heard.push(other.lines().await.map_err(|error| error.kind()));
                other.send(Write(1));
                heard.push(other.lines().await.map_err(|error| error.kind()));
                read_other(notebook, ctx, &heard);
                ask::sleep(ms(100)).await.unwrap();
            })
        });
        study
            .sim
            .run(study.notebooks.get(1).run_async(turn))
            .unwrap();
        study.sim.advance(MINUTE);
        assert_eq!(
            answers.take(),
            [Ok(vec![]), Err(AskErrorKind::WouldDeadlock), Ok(vec![1])]
        );
    });
}

#[actor]
struct Order {
    is_cancelled: bool,
    purses: Entities<Purse>,
}

#[actor(durable = self.is_cancelled)]
impl Order {
    #[call]
    fn cancel(&mut self) -> () {
        self.is_cancelled = true;
        self.purses.get(1).send(PurseCredit { coins: 5 });
    }
}

#[test]
fn a_write_for_entities_that_are_only_reserved_waits_for_their_start() {
    crate::stores::simulate(|sim, store| {
        let reserved = sim.entities("purses").store(store).reserve().unwrap();
        let purses = reserved.entities();
        let orders = sim.entities("orders").store(store).start(move |_| Order {
            is_cancelled: false,
            purses: purses.clone(),
        });
        sim.run(orders.unwrap().get(7).cancel()).unwrap();
        sim.advance(MINUTE);
        let purses = reserved
            .start(|me| Purse {
                coins: 0,
                purses: me.entities(),
            })
            .unwrap();
        sim.advance(MINUTE);
        assert_eq!(sim.run(purses.get(1).coins()).unwrap(), 5);
    });
}
