//! A NATS server of the test's own, and the actor that the tests put on it.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use futures_channel::oneshot;
use qb_runtime::DeadLetterReason;
use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::support::{PATIENCE, Process, eventually, tool};

pub struct Server {
    pub process: Process,
    command: Command,
    port: String,
}

impl Server {
    /// `None` if nats-server is not installed.
    pub fn start() -> Option<Self> {
        Self::start_with(&[])
    }

    pub fn start_with(options: &[&str]) -> Option<Self> {
        let mut command = tool("nats-server")?;
        // The port -1 stands for any free one.
        command
            .args(options)
            .args(["--addr", "127.0.0.1", "--port", "-1"]);
        let (process, port) = listen(&mut command);
        // Of two ports the later counts, so a restart takes this one.
        command.args(["--port", &port]);
        Some(Self {
            process,
            command,
            port,
        })
    }

    /// With a configuration file that holds `text`.
    pub fn configured(text: &str) -> Option<Self> {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("nats.conf");
        std::fs::write(&file, text).unwrap();
        Self::start_with(&["--config", file.to_str().unwrap()])
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn restart(&mut self) {
        self.process.kill();
        self.process = listen(&mut self.command).0;
    }
}

fn listen(command: &mut Command) -> (Process, String) {
    let mut process = Process::start(command);
    let port = process
        .stderr
        .after("Listening for client connections on 127.0.0.1:");
    (process, port)
}

/// An engine with its bridge: what one process of a cluster has.
pub struct Node {
    pub bridge: Bridge,
    pub engine: Engine,
    dead_letters: mpsc::Receiver<(&'static str, DeadLetterReason)>,
}

impl Node {
    pub fn join(server: &Server) -> Self {
        Self::with_timeout(server, PATIENCE)
    }

    pub fn with_timeout(server: &Server, timeout: Duration) -> Self {
        Self::connect(&server.url(), timeout)
    }

    pub fn connect(url: &str, timeout: Duration) -> Self {
        let (sender, dead_letters) = mpsc::channel();
        let builder = Engine::builder().cores(2);
        let engine = builder
            .on_dead_letter(move |letter| _ = sender.send((letter.event(), letter.reason())));
        let engine = engine.start().unwrap();
        let options = ConnectOptions::new().request_timeout(Some(timeout));
        let bridge = Bridge::connect_with(&engine, url, options).unwrap();
        Self {
            bridge,
            engine,
            dead_letters,
        }
    }

    /// Spawns a [`Scribe`] and exports it as `order` and `note`.
    pub fn serve(&self) -> Served {
        let (sender, notes) = mpsc::channel();
        let scribe = self.engine.spawn(Scribe {
            notes: sender,
            kept: Vec::new(),
        });
        self.bridge
            .export::<Order>("order", scribe.recipient())
            .unwrap();
        self.bridge
            .export::<Note>("note", scribe.recipient())
            .unwrap();
        Served { scribe, notes }
    }

    /// Spawns a [`Clerk`] and exports it as `subject`.
    pub fn serve_desk(&self, subject: &str) -> Desk {
        let (clerk, desk) = Clerk::new();
        self.bridge
            .export::<Job>(subject, self.engine.spawn(clerk).recipient())
            .unwrap();
        desk
    }

    pub fn next_dead_letter(&self) -> (&'static str, DeadLetterReason) {
        self.dead_letters.recv_timeout(PATIENCE).unwrap()
    }
}

pub struct Served {
    pub scribe: Addr<Scribe>,
    pub notes: mpsc::Receiver<String>,
}

impl Served {
    pub fn next_note(&self) -> String {
        self.notes.recv_timeout(PATIENCE).unwrap()
    }
}

#[event]
#[derive(Serialize, Deserialize)]
pub struct Note(pub String);

#[event(reply = String)]
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Notes the text and answers with it.
    Echo(String),
    /// Answers with so many bytes.
    Fill(usize),
    Refuse(String),
    Panic(String),
    Forget,
    /// Notes "kept" and never answers.
    Keep,
}

pub fn echo(text: impl ToString) -> Order {
    Order::Echo(text.to_string())
}

#[actor]
pub struct Scribe {
    notes: mpsc::Sender<String>,
    kept: Vec<Reply<String>>,
}

#[actor]
impl Scribe {
    #[on]
    fn note(&self, Note(text): Note) {
        _ = self.notes.send(text);
    }

    #[on]
    fn obey(&mut self, order: Order, reply: Reply<String>) {
        match order {
            Order::Echo(text) => {
                self.note(Note(text.clone()));
                reply.send(text);
            }
            Order::Fill(bytes) => reply.send("x".repeat(bytes)),
            Order::Refuse(reason) => reply.fail(reason),
            Order::Panic(message) => panic!("{message}"),
            Order::Forget => drop(reply),
            Order::Keep => {
                self.kept.push(reply);
                self.note(Note("kept".into()));
            }
        }
    }
}

/// A request that the test itself answers.
#[event(reply = u32)]
#[derive(Serialize, Deserialize)]
pub struct Job(pub u32);

/// Hands each job to its [`Desk`].
#[actor]
pub struct Clerk(mpsc::Sender<Taken>);

pub struct Taken {
    pub number: u32,
    pub reply: Reply<u32>,
    pub time_left: Option<Duration>,
}

pub struct Desk(pub mpsc::Receiver<Taken>);

impl Desk {
    pub fn next(&self) -> Taken {
        self.0.recv_timeout(PATIENCE).unwrap()
    }
}

impl Clerk {
    pub fn new() -> (Self, Desk) {
        let (sender, jobs) = mpsc::channel();
        (Self(sender), Desk(jobs))
    }
}

#[actor]
impl Clerk {
    #[on]
    fn take(&self, Job(number): Job, reply: Reply<u32>, ctx: &mut Ctx<Self>) {
        _ = self.0.send(Taken {
            number,
            reply,
            time_left: ctx.time_left(),
        });
    }
}

/// One of a series, with so much ballast.
#[event]
#[derive(Clone, Serialize, Deserialize)]
pub struct Numbered(pub u64, pub String);

impl Numbered {
    pub fn new(number: u64, bytes: usize) -> Self {
        Self(number, "x".repeat(bytes))
    }
}

/// Tells the test the number of each event. It takes none until its gate is dropped.
#[actor]
pub struct Collector {
    numbers: mpsc::Sender<u64>,
    gate: Option<oneshot::Receiver<()>>,
}

pub struct Collected {
    pub gate: Option<oneshot::Sender<()>>,
    pub numbers: mpsc::Receiver<u64>,
}

impl Collector {
    pub fn paused() -> (Self, Collected) {
        let ((sender, numbers), (open, gate)) = (mpsc::channel(), oneshot::channel());
        (
            Self {
                numbers: sender,
                gate: Some(gate),
            },
            Collected {
                gate: Some(open),
                numbers,
            },
        )
    }
}

#[actor]
impl Collector {
    #[on]
    async fn collect(&mut self, Numbered(number, _): Numbered) {
        if let Some(gate) = self.gate.take() {
            _ = gate.await;
        }
        _ = self.numbers.send(number);
    }
}

impl Collected {
    /// Lets the actor go on, and checks that it gets just these.
    pub fn expect(&mut self, numbers: std::ops::Range<u64>) {
        self.gate = None;
        for number in numbers {
            assert_eq!(self.numbers.recv_timeout(PATIENCE), Ok(number));
        }
    }
}

/// Waits until `count` is above zero and has stopped growing, and returns it. Nothing announces that a producer is held
/// back. If this returns too early, a test proves less but does not fail.
pub fn standstill(mut count: impl FnMut() -> u64) -> u64 {
    let (mut last, mut repeats) = (0, 0);
    eventually("the count stands still", || {
        let now = count();
        repeats = if now == last { repeats + 1 } else { 0 };
        last = now;
        now > 0 && repeats >= 60
    });
    last
}

/// Ends the load, also when the test fails.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
