//! An actor that owns one connection and obeys its lines, and a plain client for the other end.

#[path = "../driver/mod.rs"]
mod driver;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Conn, ConnOptions, DisconnectReason, Disconnected, Frame, Stream};
use qb_runtime::prelude::*;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const MIB: usize = 1024 * 1024;

pub fn engine(cores: usize) -> Engine {
    driver::builder().cores(cores).start().unwrap()
}

pub fn next<T>(news: &Receiver<T>) -> T {
    news.recv_timeout(PATIENCE).unwrap()
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.socket().write_all(bytes.as_ref()).unwrap();
    }

    pub fn line(&mut self) -> String {
        self.0.by_ref().lines().next().unwrap().unwrap()
    }

    pub fn rest(mut self) -> String {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn assert_echoes(&mut self) {
        self.send("hello\n");
        assert_eq!(self.line(), "hello");
    }
}

pub fn pair() -> (Stream, Client) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (
        Stream::from_std(listener.accept().unwrap().0).unwrap(),
        Client::new(client),
    )
}

/// The lines of a `flood`: 16 bytes each, with the line's end.
pub fn numbered(index: usize) -> String {
    format!("{index:015}")
}

#[track_caller]
pub fn assert_flood(text: &str, bytes: usize) {
    assert_eq!(text.len(), bytes);
    assert!(
        text.lines()
            .enumerate()
            .all(|(index, line)| line.parse() == Ok(index))
    );
}

#[event(reply = ())]
pub struct Serve(pub Stream, pub ConnOptions);

#[actor]
pub struct Servant {
    conn: Option<Conn<LinesCodec>>,
    endings: Sender<DisconnectReason>,
}

#[actor]
impl Servant {
    pub fn new(endings: Sender<DisconnectReason>) -> Self {
        Self {
            conn: None,
            endings,
        }
    }

    #[on]
    fn serve(&mut self, Serve(stream, options): Serve, ctx: &mut Ctx<Self>) {
        self.conn = Some(ctx.attach_with(stream, LinesCodec::new(), options));
    }

    /// A line is a list of orders. Any other word is echoed.
    #[on]
    fn obey(&self, line: Frame<String>, ctx: &mut Ctx<Self>) {
        let conn = self.conn.unwrap();
        assert_eq!(line.conn, conn.id());
        for order in line.item.split(' ') {
            match (order, order.strip_prefix("flood=")) {
                (_, Some(bytes)) => {
                    (0..bytes.parse::<usize>().unwrap() / 16)
                        .for_each(|index| conn.send(numbered(index)));
                }
                ("close", _) => conn.close(),
                ("close_write", _) => conn.close_write(),
                ("stop", _) => ctx.stop(),
                ("panic", _) => panic!("as ordered"),
                _ => conn.send(order),
            }
        }
    }

    #[on]
    fn gone(&self, gone: Disconnected) {
        _ = self.endings.send(gone.reason);
    }
}

pub struct Served {
    pub client: Client,
    pub actor: Addr<Servant>,
    pub endings: Receiver<DisconnectReason>,
}

/// On core 0.
pub fn serve(engine: &Engine, options: ConnOptions) -> Served {
    let ((stream, client), (tell, endings)) = (pair(), mpsc::channel());
    let actor = engine.spawn_on(0, || Servant::new(tell));
    actor.ask(Serve(stream, options)).wait().unwrap();
    Served {
        client,
        actor,
        endings,
    }
}
