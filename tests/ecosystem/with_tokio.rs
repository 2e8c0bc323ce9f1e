//! Each test has a single Tokio thread, so whatever blocked that thread would hang it.

use std::future::{self, IntoFuture};
use std::time::Duration;

use futures_util::FutureExt;
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, BoxError, SendErrorKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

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
