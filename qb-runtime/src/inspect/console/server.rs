//! The console's thread. It sleeps until a client asks, and however many do, it takes one snapshot a second.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mio::net::UnixListener;
use mio::{Events, Interest, Poll, Token, Waker};

use super::client::Client;
use super::json;
use super::socket;
use crate::engine::Service;
use crate::inspect::sampler::Window;
use crate::inspect::survey::Survey;
use crate::scheduler::{Shared, Stage};
use crate::sys::SocketFile;
use crate::sys::spawn_unpinned;

const MAX_CLIENTS: usize = 32;
const SHORTEST_WINDOW: Duration = Duration::from_millis(200);
/// There are so few clients that every wake-up looks at them all.
const ANY: Token = Token(0);

struct Console {
    waker: Waker,
    thread: Option<JoinHandle<()>>,
    _file: SocketFile,
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.waker.wake().is_ok() {
            _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

pub fn start(engine: &Arc<Shared>, path: &Path) -> io::Result<Service> {
    let (mut listener, file) = socket::listen(path).map_err(|error| {
        let why = format!("the console cannot listen at {}: {error}", path.display());
        io::Error::new(error.kind(), why)
    })?;
    let poll = Poll::new()?;
    (poll.registry()).register(&mut listener, ANY, Interest::READABLE)?;
    let (waker, engine) = (Waker::new(poll.registry(), ANY)?, engine.clone());
    let thread = spawn_unpinned("qb-console", move || {
        let server = Server {
            poll,
            listener,
            clients: Vec::new(),
        };
        if let Err(error) = server.run(&engine) {
            tracing::warn!(target: "qb", %error, "the console has stopped");
        }
    })?;
    Ok(Box::new(Console {
        waker,
        thread: Some(thread),
        _file: file,
    }))
}

struct Server {
    poll: Poll,
    listener: UnixListener,
    clients: Vec<Client>,
}

impl Server {
    fn run(mut self, engine: &Arc<Shared>) -> io::Result<()> {
        let (mut events, mut answered_at) = (Events::with_capacity(MAX_CLIENTS), None);
        while engine.stage() != Stage::Closed {
            self.serve();
            if !self.clients.iter().any(Client::is_asking) {
                match self.poll.poll(&mut events, None) {
                    Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                    _ => continue,
                }
            }
            let rested = answered_at.map_or(Duration::MAX, |then: Instant| then.elapsed());
            let window = Window {
                length: (Window::STEADY.length.saturating_sub(rested)).max(SHORTEST_WINDOW),
                ..Window::STEADY
            };
            let Some(survey) = Survey::take(engine, window, None) else {
                break;
            };
            let line: Rc<str> = json::line(&survey.snapshot(engine), engine).into();
            answered_at = Some(Instant::now());
            // Whoever has asked meanwhile shares it.
            self.serve();
            for client in self.clients.iter_mut().filter(|client| client.is_asking()) {
                client.answer(line.clone());
            }
        }
        Ok(())
    }

    fn serve(&mut self) {
        self.clients.retain_mut(Client::advance);
        while let Ok((mut stream, _)) = self.listener.accept() {
            let both = Interest::READABLE | Interest::WRITABLE;
            let is_registered = (self.poll.registry().register(&mut stream, ANY, both)).is_ok();
            let mut client = Client::new(stream);
            if is_registered && client.advance() {
                self.admit(client);
            }
        }
    }

    /// Silent clients make room, so that they cannot lock others out.
    fn admit(&mut self, client: Client) {
        if self.clients.len() == MAX_CLIENTS {
            (self.clients).sort_by_key(|client| (client.is_asking(), client.heard_at));
            self.clients.remove(0);
        }
        self.clients.push(client);
    }
}
