//! A server process of our own, on a free loopback port.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub struct Server {
    pub address: SocketAddr,
    process: Process,
}

impl Server {
    /// The program must begin by printing where it listens.
    pub fn start(command: &mut Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let mut process = Process::start(command.stdout(Stdio::piped()))?;
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().expect("piped above")).read_line(&mut line)?;
        let address = line.trim().strip_prefix("listening on ");
        let address = address.with_context(|| format!("{program} did not start"))?;
        Ok(Self::at(address.parse()?, process))
    }

    pub fn at(address: SocketAddr, process: Process) -> Self {
        Self { address, process }
    }

    /// Of all its threads, in nanoseconds.
    pub fn cpu_time(&self) -> Result<f64> {
        let of_thread = |thread: io::Result<fs::DirEntry>| {
            // A thread may end meanwhile.
            let Ok(figures) = fs::read_to_string(thread?.path().join("schedstat")) else {
                return Ok(0.0);
            };
            Ok(figures
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse::<f64>()?)
        };
        fs::read_dir(format!("/proc/{}/task", self.process.0.id()))?
            .map(of_thread)
            .sum()
    }

    pub fn post(&self, path: &str, body: &str) -> Result<String> {
        post(self.address, path, body)
    }
}

/// The body of the answer to one request.
pub fn post(address: SocketAddr, path: &str, body: &str) -> Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    write!(
        stream,
        "POST {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    ensure!(answer.starts_with("HTTP/1.1 20"), "the answer is {answer}");
    let (_, body) = answer
        .split_once("\r\n\r\n")
        .context("the answer has no body")?;
    Ok(body.to_owned())
}

/// Killed when dropped.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        Ok(Self(child.with_context(|| {
            format!("cannot start {}", command.get_program().display())
        })?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
