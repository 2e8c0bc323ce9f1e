//! One end of a connection that a test drives from outside, and that writes down what it hears.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{
    self, Accepted, Conn, ConnOptions, DisconnectReason, Disconnected, Drained, Frame, Listener,
    Stream,
};
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Peer, Sim};

pub const SECOND: Duration = Duration::from_secs(1);

#[actor]
#[derive(Default)]
pub struct Door(Vec<Accepted>);

#[actor]
impl Door {
    #[call]
    pub fn listen(&self, address: String, #[ctx] ctx: &mut Ctx<Self>) -> io::Result<Listener> {
        ctx.listen(address)
    }

    #[on]
    fn admit(&mut self, client: Accepted) {
        self.0.push(client);
    }

    #[call]
    pub fn clients(&mut self) -> Vec<Accepted> {
        std::mem::take(&mut self.0)
    }
}

pub fn listen(sim: &Sim) -> (Addr<Door>, SocketAddr) {
    let door = sim.spawn(Door::default());
    let listener = sim.run(door.listen("127.0.0.1:0".into())).unwrap();
    (door, listener.unwrap().local_addr())
}

fn accept(sim: &Sim, door: Addr<Door>) -> Stream {
    sim.run_until_idle();
    sim.run(door.clients()).unwrap().pop().unwrap().stream
}

/// The server's end, and the test's.
pub fn with_peer(sim: &Sim) -> (Stream, Peer) {
    let (door, address) = listen(sim);
    let peer = sim.connect(address).unwrap();
    (accept(sim, door), peer)
}

/// The server's end, and the client's.
pub fn pair(sim: &Sim) -> (Stream, Stream) {
    let (door, address) = listen(sim);
    let client = sim.run(net::connect(address)).unwrap();
    (accept(sim, door), client)
}

#[derive(Debug, Default)]
pub struct Heard {
    pub lines: Vec<String>,
    pub drained: usize,
    pub end: Option<DisconnectReason>,
}

impl Heard {
    #[track_caller]
    pub fn reason(&self) -> String {
        self.end.as_ref().expect("it is still open").to_string()
    }
}

pub type Lines = Conn<LinesCodec>;

#[actor]
pub struct Recorder {
    conn: Option<Lines>,
    heard: Heard,
}

#[actor]
impl Recorder {
    #[call]
    fn own(&mut self, stream: Stream, options: ConnOptions, #[ctx] ctx: &mut Ctx<Self>) {
        self.conn = Some(ctx.attach_with(stream, LinesCodec::new(), options));
    }

    #[call]
    fn act(&self, action: Box<dyn FnOnce(Lines) + Send>) {
        action(self.conn.unwrap());
    }

    #[call]
    fn report(&mut self) -> Heard {
        std::mem::take(&mut self.heard)
    }

    #[on]
    fn line(&mut self, line: Frame<String>) {
        if line.item == "pause" {
            self.conn.unwrap().pause();
        }
        self.heard.lines.push(line.item);
    }

    #[cfg(feature = "tls")]
    #[on]
    fn secured(&mut self, _: net::Secured) {
        self.heard.lines.push("(secured)".into());
    }

    #[on]
    fn drained(&mut self, _: Drained) {
        self.heard.drained += 1;
    }

    #[on]
    fn gone(&mut self, gone: Disconnected) {
        self.heard.end = Some(gone.reason);
    }
}

pub struct End<'a> {
    sim: &'a Sim,
    pub actor: Addr<Recorder>,
}

impl<'a> End<'a> {
    pub fn new(sim: &'a Sim, stream: Stream) -> Self {
        Self::with(sim, stream, ConnOptions::new())
    }

    pub fn with(sim: &'a Sim, stream: Stream, options: ConnOptions) -> Self {
        let actor = sim.spawn_on(sim.seed() as usize % sim.cores(), || Recorder {
            conn: None,
            heard: Heard::default(),
        });
        actor.own(stream, options);
        Self { sim, actor }
    }

    /// It happens when the simulator next runs.
    pub fn act(&self, action: impl FnOnce(Lines) + Send + 'static) {
        self.actor.act(Box::new(action));
    }

    pub fn get<T: Send + 'static>(&self, read: impl FnOnce(Lines) -> T + Send + 'static) -> T {
        let (tell, told) = std::sync::mpsc::channel();
        self.act(move |conn| tell.send(read(conn)).unwrap());
        self.sim.run_until_idle();
        told.try_recv().unwrap()
    }

    /// What it has heard since the last call, after this much more time.
    pub fn after(&self, time: Duration) -> Heard {
        self.sim.advance(time);
        self.sim.run(self.actor.report()).unwrap()
    }
}

/// `count` lines of 1 KiB.
pub fn long_lines(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{index:01023}")).collect()
}
