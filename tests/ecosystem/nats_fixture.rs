//! A NATS server of the test's own, and the actor that the tests put on it.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use qb_runtime::DeadLetterReason;
use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::support::{PATIENCE, Process, tool};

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
        let (sender, dead_letters) = mpsc::channel();
        let builder = Engine::builder().cores(2);
        let engine = builder
            .on_dead_letter(move |letter| _ = sender.send((letter.event(), letter.reason())));
        let engine = engine.start().unwrap();
        let options = ConnectOptions::new().request_timeout(Some(timeout));
        let bridge = Bridge::connect_with(&engine, &server.url(), options).unwrap();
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
