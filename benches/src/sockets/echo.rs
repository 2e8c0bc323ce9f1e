//! An echo server with an actor for each connection, beside one with a Tokio task for each.

use std::net::SocketAddr;
use std::{io, thread};

use anyhow::{Result, ensure};
use qb_runtime::net::bytes::BytesMut;
use qb_runtime::net::codec::BytesCodec;
use qb_runtime::net::{Accepted, Conn, Disconnected, Frame};
use qb_runtime::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::load::{Exchange, Load};
use super::{Effort, LOOPBACK};
use crate::pinning::pin_this_thread;

const CONNECTIONS: [usize; 3] = [1, 100, 5000];
const MESSAGE_BYTES: u8 = 64;
/// Both ends of each connection, and the server's ends from the run before.
const DESCRIPTORS: u64 = 16_000;

impl Effort {
    pub fn echo(&self) -> Result<()> {
        let limit = rlimit::increase_nofile_limit(DESCRIPTORS)?;
        ensure!(
            limit >= DESCRIPTORS,
            "this needs {DESCRIPTORS} descriptors, and the limit is {limit}"
        );
        let engine = Engine::builder().cores(1).start()?;
        let servers = [engine.spawn(Server).ask(Listen).wait()??, start_tokio()?];
        let loads = CONNECTIONS.map(|clients| {
            let message = Vec::from_iter(0..MESSAGE_BYTES);
            let exchange = Exchange {
                request: message.clone(),
                answer: message,
            };
            let load = Load {
                clients,
                exchange,
                operations: 1,
                ..Load::default()
            };
            (format!("connections: {clients}"), load)
        });
        self.compare("round trips a second", "Tokio", servers, &loads)?;
        Ok(engine.shutdown().into_result()?)
    }
}

#[event(reply = io::Result<SocketAddr>)]
struct Listen;

#[actor]
struct Server;

#[actor]
impl Server {
    #[on]
    fn listen(&self, _: Listen, ctx: &mut Ctx<Self>) -> io::Result<SocketAddr> {
        Ok(ctx.listen(LOOPBACK)?.local_addr())
    }

    #[on]
    fn admit(&self, client: Accepted, ctx: &mut Ctx<Self>) {
        ctx.spawn(Echo(None)).send(client);
    }
}

#[actor]
struct Echo(Option<Conn<BytesCodec>>);

#[actor]
impl Echo {
    #[on]
    fn serve(&mut self, client: Accepted, ctx: &mut Ctx<Self>) {
        self.0 = Some(ctx.attach(client.stream, BytesCodec::new()));
    }

    #[on]
    fn echo(&self, frame: Frame<BytesMut>) {
        self.0.inspect(|conn| conn.send(frame.item));
    }

    #[on]
    fn gone(&self, _: Disconnected, ctx: &mut Ctx<Self>) {
        ctx.stop();
    }
}

/// It serves until the process ends, with plain reads and writes and no codec.
fn start_tokio() -> Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let listener = runtime.block_on(TcpListener::bind(LOOPBACK))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        pin_this_thread(0);
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(echo_on_tokio(stream));
            }
        });
    });
    Ok(address)
}

async fn echo_on_tokio(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 1024];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}
