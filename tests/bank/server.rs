//! A running bank, and a client that keeps one connection to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::servers::{ANY_PORT, Socket};
use crate::support::{Process, example};

pub struct Server {
    pub process: Process,
    pub address: String,
}

/// The command that serves the accounts in `file`.
pub fn on_sqlite(file: &Path) -> Command {
    example("bank", &["--sqlite", file.to_str().unwrap()])
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command.arg(ANY_PORT));
        Self {
            address: process.stdout.after("listening on "),
            process,
        }
    }

    pub fn connect(&self) -> Client {
        Client(BufReader::new(Socket::connect(&self.address).0))
    }
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    /// The status and the body, which is a JSON string if it is not JSON. It fails if the server goes away.
    pub fn try_request(&mut self, method_and_path: &str, body: &str) -> io::Result<(u16, Value)> {
        // The field `id` goes as the idempotency key.
        let mut json = serde_json::from_str::<Value>(body).unwrap_or_default();
        let key = json.as_object_mut().and_then(|fields| fields.remove("id"));
        let header = key.as_ref().map_or(String::new(), |key| {
            format!("Idempotency-Key: {}\r\n", key.as_str().unwrap())
        });
        let body = key.map_or(body.to_owned(), |_| json.to_string());
        let request = format!(
            "{method_and_path} HTTP/1.1\r\n{header}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let word_after = |marker| head.split_once(marker)?.1.split_whitespace().next();
        let status = word_after("HTTP/1.1 ").unwrap().parse().unwrap();
        let mut body = vec![0; word_after("content-length: ").unwrap().parse().unwrap()];
        self.0.read_exact(&mut body)?;
        let json = serde_json::from_slice(&body);
        Ok((
            status,
            json.unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
        ))
    }

    /// The data of each server-sent event.
    pub fn events(mut self, path: &str) -> impl Iterator<Item = String> + use<> {
        write!(self.0.get_mut(), "GET {path} HTTP/1.1\r\n\r\n").unwrap();
        self.0
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| Some(line.strip_prefix("data: ")?.to_owned()))
    }

    pub fn request(&mut self, method_and_path: &str, body: Value) -> (u16, Value) {
        self.try_request(method_and_path, &body.to_string())
            .unwrap()
    }

    #[track_caller]
    pub fn expect_ok(&mut self, method_and_path: &str, body: Value) -> Value {
        let (status, answer) = self.request(method_and_path, body);
        assert_eq!(status, 200, "{method_and_path}: {answer}");
        answer
    }

    #[track_caller]
    pub fn statement(&mut self, account: &str) -> Value {
        self.expect_ok(&format!("GET /accounts/{account}"), Value::Null)
    }

    #[track_caller]
    pub fn balance(&mut self, account: &str) -> u64 {
        self.statement(account)["balance"].as_u64().unwrap()
    }
}
