//! A turn is a transaction, and nothing is told before it is stored.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, Exit, Topic};

use crate::account::*;
use crate::notebook::*;
use crate::stores::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn state_outlives_an_engine_and_a_new_key_keeps_the_factorys_value() {
    on_every_store(|store| {
        let engine = Engine::builder().start().unwrap();
        let first = accounts(&engine, store);
        assert_eq!(first.get(1).pay(2, 30).wait().unwrap(), Ok(70));
        assert_eq!(first.get(1).pay(2, 71).wait().unwrap(), Err(Declined));
        assert!(engine.shutdown().is_complete());
        let engine = Engine::builder().cores(1).start().unwrap();
        let second = accounts(&engine, store);
        assert_eq!(
            [1, 2, 3].map(|key| second.get(key).balance().wait().unwrap()),
            [70, 130, 100]
        );
    });
}

#[test]
fn state_is_loaded_before_on_start_and_what_on_stop_changes_is_stored() {
    study(|study| {
        study.run(1, |notebook, _| {
            notebook.lines.push(1);
            notebook.on_stop = Some(code(|notebook, _| notebook.lines.push(2)));
        });
        let Study {
            sim, store, desk, ..
        } = study;
        assert!(sim.shutdown().is_complete());
        let study = Study::open(0, &store, desk);
        assert_eq!(study.lines(1), [1, 2]);
        assert_eq!(study.desk.journal.count("1 started with [1, 2]"), 1);
    });
}

/// Sends a number by each way that a turn can tell the world something. `heard` gets those that arrive.
struct Outputs {
    heard: Log<String>,
    listener: Addr<Puppet>,
    victims: [Addr<Puppet>; 2],
    topic: Topic<Note>,
    pool: qb_runtime::Pool<Puppet>,
}

const EVERY_OUTPUT: [&str; 13] = [
    "listener got 1",
    "listener got 2",
    "listener got 3",
    "listener got 4",
    "listener got 5",
    "member got 6",
    "local started",
    "remote started",
    "top started",
    "stopped stopped",
    "killed killed",
    "blocking",
    "future",
];

impl Outputs {
    fn new(sim: &Sim) -> Self {
        let (heard, topic) = (Log::default(), Topic::new());
        let subscribed = topic.clone();
        let listener =
            Role::new("listener", &heard).on_start(move |ctx| _ = ctx.subscribe(&subscribed));
        let member = Role::new("member", &heard);
        let outputs = Self {
            listener: sim.spawn(listener.build()),
            victims: ["stopped", "killed"].map(|name| sim.spawn(Role::new(name, &heard).build())),
            pool: sim.pool(1, Restart::never(), move |_| member.build()),
            topic,
            heard,
        };
        sim.run_until_idle();
        outputs.heard.take();
        outputs
    }

    fn emit(self, ctx: &mut Ctx<Notebook>) {
        let Self {
            heard, listener, ..
        } = self;
        listener.send(Note(1));
        listener.try_send(Note(2)).unwrap();
        self.topic.publish(Note(3));
        ask::sleep(ms(1)).send_to(listener, |_| Note(4));
        listener.started().send_to(listener, |_| Note(5));
        self.pool.send(Note(6));
        ctx.spawn(Role::new("local", &heard).build());
        ctx.spawn_on(1 - ctx.core(), Role::new("remote", &heard).factory());
        ctx.engine().spawn(Role::new("top", &heard).build());
        self.victims[0].stop();
        self.victims[1].kill();
        let log = heard.clone();
        ask::blocking(move || log.write("blocking")).on_reply(ctx, |_, _, _| ());
        ask::future(async move { heard.write("future") }).on_reply(ctx, |_, _, _| ());
    }
}

#[test]
fn no_output_leaves_before_its_commit() {
    study(|study| {
        let outputs = Outputs::new(&study.sim);
        let (heard, _keeps_the_subscription) = (outputs.heard.clone(), outputs.topic.clone());
        study.sim.fail_commits(1.0);
        study.send(1, |notebook, _| notebook.lines.push(1));
        // It changes nothing itself, but could reveal the turn before.
        study.send(1, |_, ctx| outputs.emit(ctx));
        let error = study
            .sim
            .run(study.notebooks.get(1).lines().timeout(SECOND))
            .unwrap_err();
        assert_eq!((error.kind(), heard.len()), (AskErrorKind::TimedOut, 0));
        study.sim.fail_commits(0.0);
        study.sim.advance(SECOND);
        let (mut heard, mut expected) = (heard.take(), EVERY_OUTPUT.to_vec());
        heard.retain(|line| !line.ends_with("dropped"));
        heard.sort();
        expected.sort_unstable();
        assert_eq!(heard, expected);
    });
}

#[test]
fn a_turn_that_fails_leaves_no_change_and_no_output_and_earlier_turns_keep_theirs() {
    let failures: [fn(&mut Ctx<Notebook>); 2] = [|_| panic!("a blot"), |ctx| ctx.fail("a blot")];
    for fail in failures {
        study(|study| {
            let (outputs, probe) = (Outputs::new(&study.sim), study.sim.probe::<Note>());
            let (heard, earlier, _keeps_the_subscription) = (
                outputs.heard.clone(),
                probe.recipient(),
                outputs.topic.clone(),
            );
            study.send(1, move |notebook, _| {
                notebook.lines.push(1);
                earlier.send(Note(1));
            });
            let failing = study.notebooks.get(1).run(code(move |notebook, ctx| {
                notebook.lines.push(2);
                notebook.on_stop = Some(code(move |_, _| earlier.send(Note(2))));
                notebook.on_drop = Some(Box::new(move || earlier.send(Note(3))));
                ctx.send_durably(&notebook.me.entities().get(2), Write(2));
                ctx.remind("later", ms(1), Write(2));
                outputs.emit(ctx);
                fail(ctx);
            }));
            assert_eq!(
                study
                    .sim
                    .run(failing)
                    .unwrap_err()
                    .failure()
                    .unwrap()
                    .message(),
                "a blot"
            );
            study.sim.advance(SECOND);
            assert_eq!((study.lines(1), study.lines(2)), (vec![1], vec![]));
            assert_eq!((probe.take(), probe.take()), (Some(Note(1)), None));
            assert!(
                heard.entries().iter().all(|line| line.ends_with("dropped")),
                "{:?}",
                heard.entries()
            );
            assert_eq!(
                (study.desk.failures.len(), study.desk.dead_letters.len()),
                (1, 0)
            );
            assert!(study.sim.shutdown().is_complete());
        });
    }
}

#[test]
fn a_callback_and_a_timer_are_transactions_too() {
    study(|study| {
        study.run(1, |_, ctx| {
            ask::sleep(ms(10)).on_reply(ctx, |notebook, _, _| notebook.lines.push(1));
            ctx.after(ms(100), Write(2));
            ask::sleep(ms(200)).on_reply(ctx, |notebook, _, ctx| {
                notebook.lines.push(3);
                ctx.fail("a blot");
            });
        });
        study.sim.advance(SECOND);
        assert_eq!(study.after_a_crash().lines(1), [1, 2]);
    });
}

#[test]
fn a_stop_is_seen_only_once_the_state_is_stored_and_the_next_value_starts_from_it() {
    study(|study| {
        let (tell, told) = std::sync::mpsc::channel();
        study.run(1, move |_, ctx| tell.send(ctx.addr()).unwrap());
        let addr = told.recv().unwrap();
        study.sim.fail_commits(1.0);
        study.send(1, |notebook, ctx| {
            notebook.lines.push(1);
            ctx.stop();
        });
        study.notebooks.get(1).send(Write(2));
        assert!(study.sim.run(addr.stopped().timeout(SECOND)).is_err());
        study.sim.fail_commits(0.0);
        assert_eq!(study.sim.run(addr.stopped()).unwrap(), Exit::Stopped);
        assert_eq!(study.lines(1), [1, 2]);
    });
}

#[test]
fn a_turn_that_reads_or_changes_nothing_writes_nothing_and_waits_for_no_commit() {
    study(|study| {
        study.sim.fail_commits(1.0);
        assert_eq!(study.lines(1), [0_u32; 0]);
        study.run(1, |notebook, _| {
            notebook.lines.push(1);
            notebook.lines.clear();
        });
        let stats = study.store.stats();
        assert_eq!(
            (stats.commits(), stats.failed_commits(), study.sim.elapsed()),
            (0, 0, Duration::ZERO)
        );
    });
}

#[test]
fn an_entity_goes_on_handling_and_all_entities_share_commits() {
    study(|study| {
        let write = |turn: u32| {
            study
                .notebooks
                .get(u64::from(turn % 50))
                .run(code(move |notebook, _| notebook.lines.push(turn)))
        };
        study.sim.run(ask::all((0..1000).map(write))).unwrap();
        let stats = study.store.stats();
        assert!(stats.commits() <= 10 && stats.writes() <= 150, "{stats:?}");
        assert!(
            study
                .after_a_crash()
                .lines(7)
                .into_iter()
                .eq((7..1000).step_by(50))
        );
    });
}

#[test]
fn an_async_handler_is_stored_when_it_ends_and_its_plain_sends_wait_only_for_earlier_turns() {
    study(|study| {
        let (probe, sim) = (study.sim.probe::<Note>(), &study.sim);
        let (plain, replied) = (probe.recipient(), probe.recipient());
        sim.fail_commits(1.0);
        study.send(1, |notebook, _| notebook.lines.push(1));
        let handler = async_code(move |notebook, ctx| {
            Box::pin(async move {
                notebook.lines.push(2);
                plain.send(Note(1));
                ctx.send_durably(&notebook.me.entities().get(2), Write(2));
                ask::sleep(5 * SECOND).await.unwrap();
            })
        });
        study
            .notebooks
            .get(1)
            .run_async(handler)
            .send_to(replied, |result| Note(result.map_or(0, |()| 2)));
        sim.advance(SECOND);
        assert_eq!(probe.take(), None);
        sim.fail_commits(0.0);
        sim.advance(SECOND);
        assert_eq!(
            (probe.take(), probe.take(), study.lines(2)),
            (Some(Note(1)), None, vec![])
        );
        sim.fail_commits(1.0);
        sim.advance(5 * SECOND);
        assert_eq!(probe.take(), None);
        sim.fail_commits(0.0);
        sim.advance(SECOND);
        assert_eq!((probe.take(), study.lines(2)), (Some(Note(2)), vec![2]));
        assert_eq!(study.after_a_crash().lines(1), [1, 2]);
    });
}

#[test]
fn an_async_handler_that_fails_is_killed_or_is_cut_off_leaves_no_change() {
    for ending in ["panic", "kill", "crash"] {
        study(|mut study| {
            let handler = async_code(move |notebook, ctx| {
                Box::pin(async move {
                    notebook.lines.push(1);
                    ctx.send_durably(&notebook.me.entities().get(2), Write(1));
                    ask::sleep(ms(50)).await.unwrap();
                    assert_ne!(ending, "panic");
                    if ending == "kill" {
                        ctx.addr().kill();
                    }
                    ask::sleep(HOUR).await.unwrap();
                })
            });
            study
                .notebooks
                .get(1)
                .send(NotebookRunAsync { code: handler });
            study.sim.advance(SECOND);
            if ending == "crash" {
                study = study.after_a_crash();
            }
            assert_eq!((study.lines(1), study.lines(2)), (vec![], vec![]));
        });
    }
}

#[test]
fn a_waker_that_a_failed_turn_has_called_still_wakes() {
    study(|study| {
        let (sender, receiver) = futures_channel::oneshot::channel();
        let probe = study.sim.probe::<Note>();
        let waiter = study
            .sim
            .spawn(Role::new("waiter", &Log::default()).build());
        let recipient = probe.recipient();
        waiter.send(Run::new(move |_, _| {
            ask::future(receiver).send_to(recipient, |note| note.unwrap().unwrap())
        }));
        study.sim.run_until_idle();
        study.send(1, |_, ctx| {
            sender.send(Note(1)).unwrap();
            ctx.fail("a blot");
        });
        study.sim.advance(SECOND);
        assert_eq!(probe.take(), Some(Note(1)));
    });
}

#[test]
fn a_socket_write_waits_for_its_commit() {
    use qb_runtime::net::codec::LinesCodec;
    use qb_runtime::net::{Accepted, Conn, Disconnected, Frame};

    #[actor]
    struct Till(u64, Option<Conn<LinesCodec>>);

    #[actor(durable = self.0)]
    impl Till {
        #[call]
        fn open(&self, #[ctx] ctx: &mut Ctx<Self>) -> std::net::SocketAddr {
            ctx.listen("127.0.0.1:0").unwrap().local_addr()
        }

        #[on]
        fn accepted(&mut self, accepted: Accepted, ctx: &mut Ctx<Self>) {
            self.1 = Some(ctx.attach(accepted.stream, LinesCodec::new()));
        }

        #[on]
        fn line(&mut self, frame: Frame<String>, ctx: &mut Ctx<Self>) {
            self.0 += 1;
            self.1.unwrap().send(self.0.to_string());
            if frame.item == "last" {
                ctx.stop();
            }
        }

        #[on]
        fn disconnected(&self, _: Disconnected) {}
    }

    simulate(|sim, store| {
        let tills = sim
            .entities("tills")
            .store(store)
            .start(|_| Till(0, None))
            .unwrap();
        let peer = sim.connect(sim.run(tills.get(1).open()).unwrap()).unwrap();
        sim.fail_commits(1.0);
        peer.write(b"first\nlast\n");
        sim.advance(SECOND);
        assert_eq!((peer.read(), peer.is_closed()), (vec![], false));
        sim.fail_commits(0.0);
        sim.advance(SECOND);
        assert_eq!((peer.read(), peer.is_closed()), (b"1\n2\n".to_vec(), true));
    });
}

#[test]
fn what_a_cancelled_async_handler_sends_as_it_is_dropped_does_not_leave() {
    struct Guard(Recipient<Note>);

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.send(Note(1));
        }
    }

    study(|study| {
        let probe = study.sim.probe::<Note>();
        let guard = Guard(probe.recipient());
        let handler = async_code(move |_, ctx| {
            Box::pin(async move {
                guard.0.send(Note(2));
                ctx.fail("a blot");
                ask::sleep(HOUR).await.unwrap();
                drop(guard);
            })
        });
        assert_contains(
            study
                .sim
                .run(study.notebooks.get(1).run_async(handler))
                .unwrap_err(),
            "a blot",
        );
        study.sim.advance(SECOND);
        assert_eq!(probe.take(), None);
    });
}
