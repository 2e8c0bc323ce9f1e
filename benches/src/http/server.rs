//! A server process of our own, on a free loopback port.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Server {
    pub address: SocketAddr,
    process: Process,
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
            process,
        })
    }

    /// Of all its threads, in nanoseconds.
    pub fn cpu_time(&self) -> Result<f64> {
        let of_thread = |thread: io::Result<fs::DirEntry>| {
            let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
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

    /// The body of the answer to one request.
    pub fn post(&self, path: &str, body: &str) -> Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        write!(
            stream,
            "POST {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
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
