//! A proxy in front of Postgres that spoils one commit.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Both sides are closed before the server has the commit.
    CutBefore,
    /// Both sides are closed in place of the answer that it was applied.
    CutAfter,
    /// The client's side is closed, and the server gets the commit at `deliver_late`.
    Late,
    /// Both sides stay open, and the answer that it was applied never comes.
    Silence,
}

#[derive(Default)]
struct Shared {
    /// With the bytes that give the client's request away.
    fault: Option<(Fault, &'static [u8])>,
    late: Option<(TcpStream, Vec<u8>)>,
    is_down: bool,
    clients: Vec<TcpStream>,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Mutex<Shared>>,
}

impl Proxy {
    pub fn start(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, shared) = (
            listener.local_addr().unwrap().port(),
            Arc::<Mutex<Shared>>::default(),
        );
        let proxy = Self {
            port,
            shared: shared.clone(),
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock();
                if state.is_down {
                    continue;
                }
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                state.clients.push(client.try_clone().unwrap());
                for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)]
                {
                    let (from, to, shared) = (
                        from.try_clone().unwrap(),
                        to.try_clone().unwrap(),
                        shared.clone(),
                    );
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || forward(from, to, is_request, &shared));
                }
            }
        });
        proxy
    }

    /// Spoils the next commit. One that is to be stopped on its way must hold `marker`.
    pub fn arm(&self, fault: Fault, marker: &'static [u8]) {
        self.shared.lock().fault = Some((fault, marker));
    }

    pub fn has_fired(&self) -> bool {
        self.shared.lock().fault.is_none()
    }

    /// Returns when the server has closed that connection.
    pub fn deliver_late(&self) {
        let (mut server, bytes) = self.shared.lock().late.take().unwrap();
        _ = server.write_all(&bytes);
        _ = server.shutdown(Shutdown::Write);
        _ = io::copy(&mut server, &mut io::sink());
    }

    /// While it is down, it closes every connection.
    pub fn set_down(&self, is_down: bool) {
        let mut shared = self.shared.lock();
        shared.is_down = is_down;
        for client in shared.clients.drain(..).filter(|_| is_down) {
            _ = client.shutdown(Shutdown::Both);
        }
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_request: bool, shared: &Mutex<Shared>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..len];
        let holds = |marker: &[u8]| bytes.windows(marker.len()).any(|window| window == marker);
        let fault = shared.lock().fault.take_if(|(fault, marker)| match fault {
            Fault::CutBefore | Fault::Late => is_request && holds(marker),
            Fault::CutAfter | Fault::Silence => !is_request && holds(b"COMMIT\0"),
        });
        match fault.map(|fault| fault.0) {
            None if to.write_all(bytes).is_ok() => {}
            Some(Fault::Late) => {
                // The rest of the commit follows without waiting for an answer.
                let mut held = bytes.to_vec();
                from.set_read_timeout(Some(std::time::Duration::from_millis(100)))
                    .unwrap();
                _ = from.read_to_end(&mut held);
                shared.lock().late = Some((to, held));
                _ = from.shutdown(Shutdown::Both);
                return;
            }
            Some(Fault::Silence) => return,
            _ => break,
        }
    }
    _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
