//! Tasks and actors that share a core's thread.

use std::io::{BufRead, BufReader, Write};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;
use std::{future, thread};

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Conn, Disconnected, Frame, Stream};
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Builder, SendErrorKind, StartError};
use tokio::sync::oneshot;

use crate::support::{PATIENCE, assert_in_order};

tokio::task_local!(static USER: u32);

#[actor]
#[derive(Default)]
pub struct Clerk {
    notes: Vec<u32>,
}

#[actor]
impl Clerk {
    #[call]
    pub fn note(&mut self, number: u32) {
        self.notes.push(number);
    }

    #[call]
    pub fn notes(&self) -> Vec<u32> {
        self.notes.clone()
    }

    #[call]
    pub fn core(&self, #[ctx] ctx: &mut Ctx<Self>) -> usize {
        ctx.core()
    }

    #[call]
    fn surroundings(&self) -> (thread::ThreadId, Option<u32>, bool) {
        (
            thread::current().id(),
            USER.try_with(|user| *user).ok(),
            tracing::Span::current()
                .metadata()
                .is_none_or(|span| span.name() != "task"),
        )
    }

    /// Keeps its core busy for ever.
    #[call]
    fn churn(&self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.addr().churn();
    }

    #[call]
    async fn use_tokio(&self) -> u32 {
        tokio::time::sleep(Duration::from_millis(1)).await;
        tokio::spawn(async { 7 }).await.unwrap()
    }

    #[call]
    fn block(&self, until: mpsc::Receiver<()>) {
        _ = until.recv();
    }
}

pub fn builder() -> Builder {
    Engine::builder().cores(2).tokio_on_cores()
}

/// Runs a future as a task of Tokio's own, as a server's connections are.
#[track_caller]
fn in_task<T: Send + 'static>(
    engine: &Engine,
    core: usize,
    task: impl Future<Output = T> + Send + 'static,
) -> T {
    let spawned = engine.spawn_task_on(core, || tokio::spawn(task));
    spawned.timeout(PATIENCE).wait().unwrap().unwrap()
}

#[test]
fn an_ask_crosses_no_thread_and_its_handler_sees_nothing_of_the_task() {
    let engine = builder().start().unwrap();
    let clerk = engine.spawn_on(1, Clerk::default);
    let ask = move || {
        USER.scope(5, async move {
            let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
            // qb may put the handler in a span of its own, which is named `request`.
            let span = tracing::error_span!("task");
            assert!(!span.is_none());
            let seen =
                tracing::Instrument::instrument(clerk.surroundings().into_future(), span).await;
            (seen.unwrap(), thread::current().id())
        })
    };
    for ((handler, user, is_outside_its_span), task) in [
        in_task(&engine, 1, ask()),
        engine.spawn_task_on(1, ask).wait().unwrap(),
    ] {
        assert_eq!((handler, user, is_outside_its_span), (task, None, true));
    }
}

#[test]
fn one_tasks_events_keep_their_order_on_either_core() {
    let engine = builder().start().unwrap();
    for core in 0..2 {
        let clerk = engine.spawn_on(core, Clerk::default);
        let notes = in_task(&engine, 0, async move {
            for number in 0..30_000 {
                match number % 1000 {
                    0 => tokio::task::yield_now().await,
                    1 => _ = clerk.core().await.unwrap(),
                    2 => ask::sleep(Duration::from_micros(100)).await.unwrap(),
                    _ => {}
                }
                clerk.note(number);
            }
            clerk.notes().await.unwrap()
        });
        assert!(notes.into_iter().eq(0..30_000));
    }
}

/// Each wait ends at another point of the loop's way to sleep, and nothing else would wake it.
#[test]
fn a_core_that_is_spinning_or_asleep_acts_on_what_a_task_does() {
    let engine = builder().start().unwrap();
    let clerk = engine.spawn_on(1, Clerk::default);
    in_task(&engine, 0, async move {
        for round in 0..2000 {
            for _ in 0..round % 50 {
                tokio::task::yield_now().await;
            }
            assert_eq!(clerk.core().await.unwrap(), 1);
        }
    });
}

#[test]
fn tasks_and_actors_do_not_starve_each_other() {
    let engine = builder().shutdown_timeout(Duration::ZERO).start().unwrap();
    let clerk = engine.spawn_on(0, Clerk::default);
    clerk.churn();
    in_task(&engine, 0, async move {
        for _ in 0..10 {
            tokio::spawn(async {
                loop {
                    tokio::task::yield_now().await
                }
            });
            tokio::spawn(async move { while clerk.core().await.is_ok() {} });
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    });
    assert_eq!(clerk.use_tokio().timeout(PATIENCE).wait().unwrap(), 7);
}

#[test]
fn a_task_that_floods_is_held_back() {
    let engine = builder().start().unwrap();
    for core in 0..2 {
        let clerk = engine.spawn_on(core, Clerk::default);
        let (release, held) = mpsc::channel();
        clerk.started().wait().unwrap();
        if core == 1 {
            clerk.block(held);
        }
        let (sent, notes) = in_task(&engine, 0, async move {
            let sent = (0..)
                .take_while(|&number| clerk.try_send(ClerkNote { number }).is_ok())
                .count() as u32;
            assert_eq!(
                clerk.try_send(ClerkNote { number: 0 }).unwrap_err().kind(),
                SendErrorKind::Overloaded
            );
            drop(release);
            for number in sent..3 * sent {
                clerk.send_async(ClerkNote { number }).await.unwrap();
            }
            (sent, clerk.notes().await.unwrap())
        });
        assert!(
            sent < 1_000_000 && notes.into_iter().eq(0..3 * sent),
            "{sent}"
        );
    }
}

#[test]
fn a_task_need_not_be_send_and_ends_with_its_ask() {
    let engine = builder().start().unwrap();
    let local = engine.spawn_task_on(0, async || {
        let shared = Rc::new(3);
        tokio::task::yield_now().await;
        *shared
    });
    assert_eq!(local.wait().unwrap(), 3);

    let (is_alive, has_ended) = mpsc::channel::<()>();
    let endless = engine.spawn_task_on(1, async move || {
        let _held = is_alive;
        future::pending::<()>().await;
    });
    let error = endless
        .timeout(Duration::from_millis(1))
        .wait()
        .unwrap_err();
    assert_in_order(&error.to_string(), &["a task"]);
    assert_eq!(
        has_ended.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
    assert!(engine.shutdown().is_complete());
}

#[test]
fn a_shutdown_names_a_task_that_never_ends_and_drops_those_in_the_background() {
    let engine = builder()
        .shutdown_timeout(Duration::from_millis(50))
        .start()
        .unwrap();
    let (tell, has_begun) = mpsc::channel();
    let endless = engine.spawn_task_on(0, async move || {
        tell.send(()).unwrap();
        future::pending::<()>().await;
    });
    let asker = thread::spawn(|| endless.wait());
    has_begun.recv().unwrap();
    let error = engine.shutdown().into_result().unwrap_err();
    assert_in_order(&error.to_string(), &["a task from `spawn_task_on`"]);
    asker.join().unwrap().unwrap_err();

    let engine = builder().shutdown_timeout(PATIENCE).start().unwrap();
    let clerk = engine.spawn_on(0, Clerk::default);
    let (is_alive, has_ended) = mpsc::channel::<()>();
    let asking = async move {
        let _held = is_alive;
        loop {
            _ = clerk.core().await;
            tokio::task::yield_now().await;
        }
    };
    engine
        .spawn_task_on(0, async || drop(tokio::spawn(asking)))
        .wait()
        .unwrap();
    assert!(engine.shutdown().is_complete());
    assert_eq!(has_ended.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn a_tasks_panic_stops_no_core_and_forbidden_calls_name_their_cure() {
    let engine = builder().start().unwrap();
    let clerk = engine.spawn_on(0, Clerk::default);
    let spawned = engine.spawn_task_on(0, || tokio::spawn(async { panic!("boom") }));
    assert!(spawned.wait().unwrap().unwrap_err().is_panic());

    let forbidden: [fn(); 4] = [
        || tokio::runtime::Handle::current().block_on(async {}),
        || tokio::task::block_in_place(|| ()),
        || _ = oneshot::channel::<()>().1.blocking_recv(),
        || {
            drop(
                tokio::runtime::Builder::new_current_thread()
                    .build()
                    .unwrap(),
            )
        },
    ];
    for call in forbidden {
        let error = engine
            .spawn_task_on(0, async move || call())
            .wait()
            .unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Failed);
        assert_in_order(&error.to_string(), &["`ask::blocking`"]);
    }
    let error = in_task(&engine, 0, async move { clerk.core().wait().unwrap_err() });
    assert_eq!(error.kind(), AskErrorKind::WouldDeadlock);
    assert_in_order(&error.to_string(), &["`.await`", "`ask::blocking`"]);
    assert_eq!(clerk.core().wait().unwrap(), 0);
    engine.shutdown().into_result().unwrap();
}

#[test]
fn a_task_that_blocks_is_named_by_on_stall_and_in_a_snapshot() {
    let (tell, stalls) = mpsc::channel();
    let engine = builder()
        .on_stall(Duration::from_millis(20), move |stall| _ = tell.send(stall))
        .start()
        .unwrap();
    let (release, held) = mpsc::channel::<()>();
    let block = async move || drop(tokio::spawn(async move { held.recv() }));
    engine.spawn_task_on(1, block).wait().unwrap();
    let stall = stalls.iter().find(|stall| stall.core() == 1).unwrap();
    assert_in_order(&stall.to_string(), &["a Tokio task has blocked core 1"]);
    let snapshot = engine.inspect().wait().unwrap();
    let blocker = snapshot.cores()[1].blocked_by().unwrap();
    let blocker = snapshot
        .actors()
        .iter()
        .find(|actor| actor.id() == blocker)
        .unwrap();
    assert_eq!(blocker.name(), "a Tokio task");
    drop(release);
}

#[test]
fn misuse_names_the_cure() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let both = builder().tokio(runtime.handle().clone()).start();
    assert!(matches!(both, Err(StartError::TwoTokios)));

    let engine = Engine::builder().cores(1).start().unwrap();
    let error = engine.spawn_task_on(0, async || ()).wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Refused);
    assert_in_order(&error.to_string(), &["tokio_on_cores()"]);
}

#[test]
fn a_pool_has_a_local_member_on_each_core() {
    let engine = builder().start().unwrap();
    let pool = engine.pool(2, Restart::on_failure(), |_| Clerk::default());
    ask::all(pool.members().iter().map(|member| member.started()))
        .wait()
        .unwrap();
    for core in [0, 0, 1, 1] {
        let pool = pool.clone();
        assert_eq!(
            in_task(
                &engine,
                core,
                async move { pool.local().core().await.unwrap() }
            ),
            core
        );
    }
    let outside = [(); 2].map(|()| pool.local().core().wait().unwrap());
    assert_ne!(outside[0], outside[1]);
}

#[actor]
struct Echo(Option<Stream>, Option<Conn<LinesCodec>>);

#[actor]
impl Echo {
    #[on_start]
    fn attach(&mut self, ctx: &mut Ctx<Self>) {
        self.1 = Some(ctx.attach(self.0.take().unwrap(), LinesCodec::new()));
    }

    #[on]
    fn line(&mut self, line: Frame<String>) {
        self.1.as_ref().unwrap().send(line.item);
    }

    #[on]
    fn disconnected(&mut self, _: Disconnected) {}
}

#[test]
fn a_sleeping_core_wakes_for_its_own_sockets() {
    let engine = builder().start().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    let stream = listener.accept().unwrap().0;
    engine.spawn_on(0, || Echo(Some(Stream::from_std(stream).unwrap()), None));
    let mut lines = BufReader::new(client.try_clone().unwrap()).lines();
    for number in 0..200 {
        client.write_all(format!("{number}\n").as_bytes()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), number.to_string());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_engine_is_never_woken() {
    crate::isolation::isolated(|| {
        let engine = builder().start().unwrap();
        engine.spawn(Clerk::default()).use_tokio().wait().unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        engine
            .serve(listener, |listener, stop| {
                axum::serve(listener, axum::Router::new()).with_graceful_shutdown(stop)
            })
            .unwrap();
        let on_cpu = || {
            let threads = procfs::process::Process::myself()
                .unwrap()
                .tasks()
                .unwrap()
                .flatten();
            let cores = threads.filter(|thread| thread.stat().unwrap().comm.starts_with("qb-"));
            cores
                .map(|thread| thread.schedstat().unwrap().sum_exec_runtime)
                .sum::<u64>()
        };
        crate::isolation::until(|| {
            let before = on_cpu();
            thread::sleep(Duration::from_millis(300));
            on_cpu() == before
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn by_default_the_cores_are_pinned_only_to_cpus_that_are_named() {
    let allowed = || {
        Vec::from_iter(
            core_affinity::get_core_ids()
                .unwrap()
                .iter()
                .map(|cpu| cpu.id),
        )
    };
    let cpus_of = |builder: Builder| {
        let engine = builder.cores(1).tokio_on_cores().start().unwrap();
        engine
            .spawn_task_on(0, move || async move { allowed() })
            .wait()
            .unwrap()
    };
    let first = [allowed()[0]];
    assert_eq!(cpus_of(Engine::builder()), allowed());
    assert_eq!(cpus_of(Engine::builder().cpus(first)), first);
    assert_eq!(
        cpus_of(Engine::builder().pinning(qb_runtime::Pinning::BestEffort)),
        first
    );
}
