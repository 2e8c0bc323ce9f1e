//! The `message_broker` example's PUBLISH beside redis-server's.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use qb_runtime::{Ask, Engine};

use super::load::{Audience, Exchange, Load};
use super::{Effort, LOOPBACK, broker};
use crate::pinning::pin_this_thread;

const PUBLISHERS: usize = 50;

impl Effort {
    pub fn broker(&self) -> Result<()> {
        let redis = Redis::start()?;
        let engine = Engine::builder().cores(1).start()?;
        let ours = broker::start(&engine, LOOPBACK, Arc::new(Ok)).wait()??;
        let loads = [(1, 0), (1, 10), (16, 0), (16, 10)].map(|(pipeline, subscribers)| {
            (
                format!("pipeline {pipeline}, {subscribers} subscribers"),
                load(pipeline, subscribers),
            )
        });
        self.compare(
            "PUBLISH a second",
            "redis-server",
            [ours, redis.address],
            &loads,
        )?;
        Ok(engine.shutdown().into_result()?)
    }
}

fn load(pipeline: usize, subscribers: usize) -> Load {
    let bulk = |word: &str| format!("${}\r\n{word}\r\n", word.len());
    let on_news = |kind| {
        format!(
            "*3\r\n{}{}{}",
            bulk(kind),
            bulk("news"),
            bulk(&"x".repeat(64))
        )
    };
    let change = |command, count| Exchange {
        request: format!("{command} news\r\n").into(),
        answer: format!("*3\r\n{}{}:{count}\r\n", bulk(command), bulk("news")).into(),
    };
    Load {
        tls: None,
        clients: PUBLISHERS,
        exchange: Exchange {
            request: on_news("PUBLISH").repeat(pipeline).into(),
            answer: format!(":{subscribers}\r\n").repeat(pipeline).into(),
        },
        operations: pipeline,
        audience: Audience {
            size: subscribers,
            join: change("subscribe", 1),
            leave: change("unsubscribe", 0),
            message: on_news("message").into(),
        },
    }
}

/// A server of our own, killed when this is dropped.
struct Redis {
    process: Child,
    address: SocketAddr,
}

impl Redis {
    fn start() -> Result<Self> {
        let address = TcpListener::bind(LOOPBACK)?.local_addr()?;
        let mut command = Command::new("redis-server");
        command
            .args([
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--port",
                &address.port().to_string(),
            ])
            .current_dir(env::temp_dir())
            .stdout(Stdio::piped());
        // A process inherits the pin of the thread that starts it.
        let started = thread::spawn(move || {
            pin_this_thread(0);
            command.spawn()
        });
        let process = started.join().expect("starting a process does not panic");
        let process = process.context("cannot start redis-server; is it installed?")?;
        let mut redis = Self { process, address };
        let log = redis
            .process
            .stdout
            .as_mut()
            .context("redis-server has no output")?;
        let mut lines = BufReader::new(log).lines().map_while(Result::ok);
        ensure!(
            lines.any(|line| line.contains("Ready to accept")),
            "redis-server did not start"
        );
        Ok(redis)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
