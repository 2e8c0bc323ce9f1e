//! A nats-server on a free loopback port.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

pub struct Server {
    pub url: String,
    process: Child,
}

impl Server {
    pub fn start() -> Result<Self> {
        let mut command = Command::new("nats-server");
        command
            .args(["--addr", "127.0.0.1", "--port", "-1"])
            .stderr(Stdio::piped());
        let process = command
            .spawn()
            .context("cannot start nats-server; is it on the PATH?")?;
        let mut server = Self {
            url: String::new(),
            process,
        };
        let log = BufReader::new(server.process.stderr.as_mut().expect("piped above"));
        let address = |line: String| Some(line.split_once("client connections on ")?.1.to_owned());
        server.url = log
            .lines()
            .map_while(Result::ok)
            .find_map(address)
            .context("nats-server did not start")?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
