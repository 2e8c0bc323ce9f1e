//! Each test has a single Tokio thread, so whatever blocked that thread would hang it.

use std::future::{self, IntoFuture};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, BoxError, SendErrorKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::coop::unconstrained;

use crate::support::eventually;

fn engine() -> Engine {
    Engine::builder()
        .cores(2)
        .tokio(Handle::current())
        .start()
        .unwrap()
}

#[event(reply = bool)]
struct TimeOut;

#[event(reply = String)]
struct Download(std::net::SocketAddr);

#[event(reply = u32)]
struct SpawnTask;

/// Keeps the actor busy until the sender fires or is dropped.
#[event]
struct Hold(oneshot::Receiver<()>);

#[event]
struct Push(u32);

#[event(reply = Vec<u32>)]
struct Pushed;

#[event(reply = u32)]
struct HandOver(mpsc::UnboundedSender<Reply<u32>>);

#[actor]
#[derive(Default)]
struct Client(Vec<u32>);

#[actor]
impl Client {
    #[on]
    async fn time_out(&mut self, _: TimeOut) -> bool {
        tokio::time::timeout(Duration::from_millis(5), future::pending::<()>())
            .await
            .is_err()
    }

    #[on]
    async fn download(&mut self, Download(address): Download) -> Result<String, BoxError> {
        let mut text = String::new();
        TcpStream::connect(address)
            .await?
            .read_to_string(&mut text)
            .await?;
        Ok(text)
    }

    #[on]
    fn spawn_task(&mut self, _: SpawnTask, reply: Reply<u32>) {
        tokio::spawn(async { reply.send(7) });
    }

    #[on]
    async fn hold(&mut self, Hold(release): Hold) {
        _ = release.await;
    }

    #[on]
    fn push(&mut self, Push(n): Push) {
        self.0.push(n);
    }

    #[on]
    fn pushed(&self, _: Pushed) -> Vec<u32> {
        self.0.clone()
    }

    #[on]
    fn hand_over(&self, HandOver(sender): HandOver, reply: Reply<u32>) {
        _ = sender.send(reply);
    }
}

#[tokio::test]
async fn handlers_use_tokio_timers_sockets_and_tasks() {
    let engine = engine();
    let client = engine.spawn(Client::default());
    assert!(client.ask(TimeOut).await.unwrap());
    assert_eq!(client.ask(SpawnTask).await.unwrap(), 7);

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let download = Download(listener.local_addr().unwrap());
    tokio::spawn(async move { listener.accept().await?.0.write_all(b"hello").await });
    assert_eq!(client.ask(download).await.unwrap(), "hello");
    assert!(!engine.shutdown_async().await.has_error());
}

#[tokio::test]
async fn without_the_handle_a_tokio_timer_fails_its_actor_and_says_why() {
    let engine = Engine::builder().cores(1).start().unwrap();
    let error = engine
        .spawn(Client::default())
        .ask(TimeOut)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Failed);
    assert!(error.to_string().contains("Tokio"), "{error}");
}

#[tokio::test]
async fn each_of_many_tasks_gets_its_own_answer() {
    let engine = engine();
    let client = engine.spawn(Client::default());
    let tasks: Vec<_> = (0..1000)
        .map(|n| {
            tokio::spawn(async move {
                let (sender, mut replies) = mpsc::unbounded_channel::<Reply<u32>>();
                tokio::spawn(async move { replies.recv().await.unwrap().send(n) });
                client.ask(HandOver(sender)).await
            })
        })
        .collect();
    for (task, n) in tasks.into_iter().zip(0..) {
        assert_eq!(task.await.unwrap().unwrap(), n);
    }
}

#[tokio::test]
async fn send_async_suspends_the_task_until_there_is_room() {
    let engine = engine();
    let client = engine.reserve().capacity(4).spawn(Client::default);
    let (release, held) = oneshot::channel();
    client.send(Hold(held));
    let producer = tokio::spawn(async move {
        for n in 0..1000 {
            client.send_async(Push(n)).await.unwrap();
        }
    });
    tokio::task::yield_now().await;
    assert!(!producer.is_finished());

    release.send(()).unwrap();
    producer.await.unwrap();
    let pushed = ask::retry(
        qb_runtime::Backoff::exponential(Duration::from_millis(1), Duration::from_millis(10)),
        move || client.ask(Pushed),
    );
    assert_eq!(pushed.await.unwrap(), Vec::from_iter(0..1000));
}

#[tokio::test]
async fn send_async_hands_the_event_back_when_the_engine_shuts_down_meanwhile() {
    let engine = engine();
    let client = engine.reserve().capacity(4).spawn(Client::default);
    let (_release, held) = oneshot::channel();
    client.send(Hold(held));
    let producer = tokio::spawn(async move {
        loop {
            if let Err(error) = client.send_async(Push(9)).await {
                return error;
            }
        }
    });
    tokio::task::yield_now().await;
    engine.begin_shutdown();
    let error = producer.await.unwrap();
    assert_eq!(error.kind(), SendErrorKind::Gone);
    assert_eq!(error.into_inner().0, 9);
}

#[tokio::test]
async fn shutdown_async_lets_other_tasks_run_while_it_drains() {
    let engine = engine();
    let client = engine.spawn(Client::default());
    let (release, held) = oneshot::channel();
    client.send(Hold(held));
    client.send(Push(1));
    let mut pushed = Box::pin(client.ask(Pushed).into_future());
    assert!(pushed.as_mut().now_or_never().is_none());

    // This task runs only once the shutdown has yielded the thread.
    tokio::spawn(async { release.send(()) });
    assert!(!engine.shutdown_async().await.has_error());
    assert_eq!(pushed.await.unwrap(), [1]);
}

#[actor(aggregate)]
struct Pair {
    left: u32,
    right: u32,
}

#[tokio::test]
async fn dropping_the_future_of_an_ask_frees_its_aggregator_and_closures() {
    let engine = engine();
    let client = engine.spawn(Client::default());
    client.started().await.unwrap();
    let (sender, mut replies) = mpsc::unbounded_channel();
    let (captured, freed) = oneshot::channel::<()>();
    let sum = Pair::gather()
        .left(client.ask(HandOver(sender.clone())))
        .right(client.ask(HandOver(sender)))
        .map(move |pair| (pair.left + pair.right, captured))
        .timeout(Duration::from_secs(3600));
    let task = tokio::spawn(sum.into_future());
    let _unanswered = (replies.recv().await.unwrap(), replies.recv().await.unwrap());
    eventually("the aggregator is counted", || engine.stats().actors() == 2);

    task.abort();
    freed.await.unwrap_err();
    eventually("only the client is left", || {
        let stats = engine.stats();
        (stats.actors(), stats.pending_asks(), stats.timers()) == (1, 0, 0)
    });
}

/// Its async handler awaits the future.
#[event(reply = u32)]
struct Await(BoxFuture<'static, u32>);

/// Its handler returns the future as an ask.
#[event(reply = u32)]
struct Forward(BoxFuture<'static, u32>);

/// Its plain handler calls the closure.
#[event(reply = u32)]
struct Call(Box<dyn FnOnce() -> u32 + Send>);

/// Its handler adds a stream, which runs the future and has no item.
#[event]
struct Drain(BoxFuture<'static, u32>);

#[actor]
struct Runner;

#[actor]
impl Runner {
    #[on]
    async fn run(&mut self, Await(future): Await) -> u32 {
        future.await
    }

    #[on]
    fn forward(&self, Forward(future): Forward) -> impl Ask<Reply = u32> {
        ask::future(future)
    }

    #[on]
    fn call(&self, Call(closure): Call) -> u32 {
        closure()
    }

    #[on]
    fn drain(&self, Drain(future): Drain, ctx: &mut Ctx<Self>) {
        ctx.add_stream(stream::once(future).filter_map(|_| async { None::<Call> }));
    }
}

/// Many times Tokio's budget.
const STEPS: u32 = 10_000;

fn one_core() -> Engine {
    let builder = Engine::builder().cores(1).tokio(Handle::current());
    builder.start().unwrap()
}

/// Receives from a channel that is always ready, and counts until `is_done`.
async fn spin_on_channel(is_done: Arc<AtomicBool>) -> u32 {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let mut steps = 0;
    while steps < STEPS && !is_done.load(Ordering::SeqCst) {
        sender.send(1).unwrap();
        steps += receiver.recv().await.unwrap();
    }
    steps
}

/// The same over a socket, whose bytes have all arrived.
async fn spin_on_socket(mut socket: TcpStream, is_done: Arc<AtomicBool>) -> u32 {
    let mut steps = 0;
    while steps < STEPS && !is_done.load(Ordering::SeqCst) {
        steps += u32::from(socket.read_u8().await.unwrap());
    }
    steps
}

async fn full_socket() -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap());
    let socket = socket.await.unwrap();
    let (mut peer, _) = listener.accept().await.unwrap();
    peer.write_all(&[1; STEPS as usize]).await.unwrap();
    while socket.peek(&mut [0; STEPS as usize]).await.unwrap() < STEPS as usize {}
    socket
}

#[tokio::test]
async fn a_loop_that_is_always_ready_lets_another_actor_on_its_core_run() {
    let engine = one_core();
    let (looper, neighbour) = (engine.spawn(Runner), engine.spawn(Runner));
    for place in ["handler", "ask", "stream"] {
        for source in ["channel", "socket"] {
            let is_done = Arc::new(AtomicBool::new(false));
            let spin = match source {
                "channel" => spin_on_channel(is_done.clone()).boxed(),
                _ => spin_on_socket(full_socket().await, is_done.clone()).boxed(),
            };
            let (tell, steps) = oneshot::channel();
            let future = async move {
                neighbour.send(Call(Box::new(move || {
                    is_done.swap(true, Ordering::SeqCst).into()
                })));
                tell.send(spin.await).unwrap();
                0
            };
            match place {
                "handler" => looper.send(Await(future.boxed())),
                "ask" => _ = looper.ask(Forward(future.boxed())).await.unwrap(),
                _ => looper.send(Drain(future.boxed())),
            }
            let steps = steps.await.unwrap();
            assert!((1..=256).contains(&steps), "{steps}: {source} in {place}");
        }
    }
}

#[tokio::test]
async fn a_loop_that_was_made_to_yield_goes_on_to_its_end() {
    let engine = one_core();
    let runner = engine.spawn(Runner);
    let spin = || spin_on_channel(Arc::default());
    let nested = async move { ask::future(spin()).await.unwrap() };
    assert_eq!(runner.ask(Await(spin().boxed())).await.unwrap(), STEPS);
    assert_eq!(runner.ask(Forward(spin().boxed())).await.unwrap(), STEPS);
    assert_eq!(runner.ask(Await(nested.boxed())).await.unwrap(), STEPS);
}

#[tokio::test]
async fn the_budget_outlasts_a_panic_in_a_stream() {
    let engine = one_core();
    let runner = engine.supervise(Restart::on_failure(), || Runner);
    runner.send(Drain(async { panic!("planted") }.boxed()));
    eventually("it restarts", || engine.stats().restarts() == 1);
    let is_constrained = async {
        let mut spin = spin_on_channel(Arc::default()).boxed();
        spin.as_mut().now_or_never().is_none().into()
    };
    assert_eq!(runner.ask(Await(is_constrained.boxed())).await.unwrap(), 1);
}

#[tokio::test]
async fn handlers_may_block_on_tokios_channels_and_nest_an_executor() {
    fn through_blocking_calls() -> u32 {
        let (sender, mut receiver) = mpsc::channel(1);
        let pass = |_| {
            sender.blocking_send(1).unwrap();
            receiver.blocking_recv().unwrap()
        };
        (0..STEPS).map(pass).sum()
    }
    let engine = one_core();
    let runner = engine.spawn(Runner);
    let spin = || spin_on_channel(Arc::default());

    let in_async_handler: [Box<dyn FnOnce() -> u32 + Send>; 3] = [
        Box::new(through_blocking_calls),
        Box::new(move || Handle::current().block_on(spin())),
        Box::new(move || pollster::block_on(unconstrained(spin()))),
    ];
    for work in in_async_handler {
        let future = async { work() }.boxed();
        assert_eq!(runner.ask(Await(future)).await.unwrap(), STEPS);
    }
    // No budget is left behind for a plain handler.
    let in_plain_handler: [Box<dyn FnOnce() -> u32 + Send>; 3] = [
        Box::new(through_blocking_calls),
        Box::new(move || Handle::current().block_on(spin())),
        Box::new(move || pollster::block_on(spin())),
    ];
    for work in in_plain_handler {
        assert_eq!(runner.ask(Call(work)).await.unwrap(), STEPS);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn with_unpin_a_blocking_thread_that_a_handler_makes_tokio_start_is_not_pinned() {
    fn cpu_count() -> u32 {
        core_affinity::get_core_ids().unwrap().len() as u32
    }
    let cpus_of_blocking_thread = |on_thread_start: fn()| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).on_thread_start(on_thread_start);
        let runtime = builder.build().unwrap();
        // Workers wait in the same queue as blocking calls, so a worker's thread that starts late could take ours.
        runtime.block_on(runtime.spawn(async {})).unwrap();
        let builder = Engine::builder().cores(1).tokio(runtime.handle().clone());
        let engine = builder.start().unwrap();
        let count = async { tokio::task::spawn_blocking(cpu_count).await.unwrap() };
        let runner = engine.spawn(Runner);
        runner.ask(Await(count.boxed())).wait().unwrap()
    };
    assert_eq!(cpus_of_blocking_thread(|| ()), 1);
    assert_eq!(cpus_of_blocking_thread(qb_runtime::unpin), cpu_count());
}

#[tokio::test]
async fn a_tokio_channel_as_a_stream_holds_its_sender_back_and_loses_nothing() {
    #[actor]
    struct Slow(Vec<u32>, Option<mpsc::Receiver<Push>>);

    #[actor]
    impl Slow {
        #[on_start]
        fn start(&mut self, ctx: &mut Ctx<Self>) {
            let mut receiver = self.1.take().unwrap();
            ctx.add_stream(stream::poll_fn(move |context| receiver.poll_recv(context)));
        }

        #[on]
        async fn hold(&mut self, Hold(release): Hold) {
            _ = release.await;
        }

        #[on]
        fn push(&mut self, Push(n): Push) {
            self.0.push(n);
        }

        #[on]
        fn pushed(&self, _: Pushed) -> Vec<u32> {
            self.0.clone()
        }
    }

    let engine = one_core();
    let (sender, receiver) = mpsc::channel(4);
    let slow = engine.spawn(Slow(Vec::new(), Some(receiver)));
    let (release, held) = oneshot::channel();
    slow.send(Hold(held));
    let neighbour = engine.spawn(Client::default());
    neighbour.ask(Pushed).await.unwrap();
    for n in 0..4 {
        sender.send(Push(n)).await.unwrap();
    }
    neighbour.ask(Pushed).await.unwrap();
    assert_eq!(sender.capacity(), 0);

    release.send(()).unwrap();
    for n in 4..STEPS {
        sender.send(Push(n)).await.unwrap();
    }
    drop(sender.reserve_many(4).await.unwrap());
    assert_eq!(slow.ask(Pushed).await.unwrap(), Vec::from_iter(0..STEPS));
}

#[actor]
struct Prompt;

#[actor]
impl Prompt {
    #[call]
    fn answer(&self) -> u8 {
        1
    }
}

#[tokio::test]
async fn a_task_yields_at_each_ask_however_soon_the_reply_comes() {
    let engine = engine();
    let prompt = engine.spawn(Prompt);
    for _ in 0..2_000 {
        let mut answer = std::pin::pin!(prompt.answer().into_future());
        assert!(answer.as_mut().now_or_never().is_none());
        assert_eq!(answer.await.unwrap(), 1);
    }
}
