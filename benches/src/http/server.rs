//! A server process of our own, on a free loopback port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Server {
    pub address: SocketAddr,
    _process: Process,
}

impl Server {
    /// The program must begin by printing where it listens.
    pub fn start(command: &mut Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child = command.stdout(Stdio::piped()).spawn();
        let mut process = Process(child.with_context(|| format!("cannot start {program}"))?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().expect("piped above")).read_line(&mut line)?;
        let address = line.trim().strip_prefix("listening on ");
        Ok(Self {
            address: address
                .with_context(|| format!("{program} did not start"))?
                .parse()?,
            _process: process,
        })
    }

    /// The body of the answer to one request.
    pub fn report(&self, series: &str) -> Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        write!(
            stream,
            "POST /reports HTTP/1.1\r\nHost: {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{series}",
            self.address,
            series.len()
        )?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        ensure!(answer.starts_with("HTTP/1.1 200"), "the answer is {answer}");
        let (_, body) = answer
            .split_once("\r\n\r\n")
            .context("the answer has no body")?;
        Ok(body.to_owned())
    }
}

/// Killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
