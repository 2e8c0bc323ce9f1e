//! A child process that cannot hang a test or outlive it.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use super::{PATIENCE, eventually};

/// A running program, killed when this is dropped.
pub struct Process {
    child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

/// How a program ended, and all that it printed.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = Lines::read(child.stdout.take().unwrap());
        let stderr = Lines::read(child.stderr.take().unwrap());
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    /// Closes the program's input and waits for its end.
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        eventually("the program ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        Finished {
            status: self.child.wait().unwrap(),
            stdout: self.stdout.all(),
            stderr: self.stderr.all(),
        }
    }

    /// Sends a signal, such as `"INT"`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Presses Ctrl-C and waits for the end.
    pub fn interrupt(self) -> Finished {
        self.signal("INT");
        self.finish()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        // It may have ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// The program's resident memory, on Linux.
    pub fn resident_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    }

    /// How many files and sockets the program has open, on Linux.
    pub fn open_files(&self) -> usize {
        let files = fs::read_dir(format!("/proc/{}/fd", self.child.id()));
        files.unwrap().count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// One output of a program. A thread reads it, so that the program never waits on a full pipe.
pub struct Lines {
    incoming: Receiver<String>,
    seen: String,
}

impl Lines {
    fn read(pipe: impl Read + Send + 'static) -> Self {
        let (sender, incoming) = mpsc::channel();
        let mut lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok);
        thread::spawn(move || {
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Self {
            incoming,
            seen: String::new(),
        }
    }

    /// Waits for the next line that holds `marker`, and gives what follows it on that line.
    #[track_caller]
    pub fn after(&mut self, marker: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(line) = self
            .incoming
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.seen.extend([&line, "\n"]);
            if let Some((_, rest)) = line.split_once(marker) {
                return rest.to_owned();
            }
        }
        panic!("no line with {marker:?} came after:\n{}", self.seen);
    }

    fn all(&mut self) -> String {
        self.seen
            .extend(self.incoming.iter().map(|line| line + "\n"));
        self.seen.clone()
    }
}
