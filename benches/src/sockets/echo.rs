//! An echo server with an actor for each connection, beside one with a Tokio task for each, with TLS or without.

use std::net::SocketAddr;
use std::sync::Arc;
use std::{io, thread};

use anyhow::{Result, ensure};
use qb_runtime::net::bytes::BytesMut;
use qb_runtime::net::codec::BytesCodec;
use qb_runtime::net::{Accepted, Conn, Disconnected, Frame};
use qb_runtime::prelude::*;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use super::load::{Exchange, Load};
use super::tls::Configs;
use super::{Effort, LOOPBACK};
use crate::pinning::pin_this_thread;

const CONNECTIONS: [usize; 3] = [1, 100, 5000];
const MESSAGE_BYTES: u8 = 64;
/// Both ends of each connection, and the server's ends from the run before.
const DESCRIPTORS: u64 = 16_000;

impl Effort {
    pub fn echo(&self) -> Result<()> {
        self.compare_echoes("Tokio", None)
    }

    pub fn tls_echo(&self) -> Result<()> {
        self.compare_echoes("tokio-rustls", Some(Configs::new()?))
    }

    fn compare_echoes(&self, peer: &str, tls: Option<Configs>) -> Result<()> {
        let (server_tls, client_tls) = tls.map(|tls| (tls.server, tls.client)).unzip();
        let limit = rlimit::increase_nofile_limit(DESCRIPTORS)?;
        ensure!(
            limit >= DESCRIPTORS,
            "this needs {DESCRIPTORS} descriptors, and the limit is {limit}"
        );
        let engine = Engine::builder().cores(1).start()?;
        let servers = [
            engine
                .spawn(Server(server_tls.clone()))
                .ask(Listen)
                .wait()??,
            start_tokio(server_tls)?,
        ];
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
                tls: client_tls.clone(),
                ..Load::default()
            };
            (format!("connections: {clients}"), load)
        });
        self.compare("round trips a second", peer, servers, &loads)?;
        Ok(engine.shutdown().into_result()?)
    }
}

#[event(reply = io::Result<SocketAddr>)]
struct Listen;

#[actor]
struct Server(Option<Arc<ServerConfig>>);

#[actor]
impl Server {
    #[on]
    fn listen(&self, _: Listen, ctx: &mut Ctx<Self>) -> io::Result<SocketAddr> {
        Ok(ctx.listen(LOOPBACK)?.local_addr())
    }

    #[on]
    fn admit(&self, mut client: Accepted, ctx: &mut Ctx<Self>) -> io::Result<()> {
        if let Some(config) = &self.0 {
            client.stream = client.stream.tls_server(config.clone())?;
        }
        ctx.spawn(Echo(None)).send(client);
        Ok(())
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
fn start_tokio(tls: Option<Arc<ServerConfig>>) -> Result<SocketAddr> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let listener = runtime.block_on(TcpListener::bind(LOOPBACK))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        pin_this_thread(0);
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                match &tls {
                    None => tokio::spawn(echo_on_tokio(stream)),
                    Some(config) => {
                        tokio::spawn(echo_on_tokio_rustls(config.clone().into(), stream))
                    }
                };
            }
        });
    });
    Ok(address)
}

async fn echo_on_tokio(stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    copy_back(stream).await
}

async fn echo_on_tokio_rustls(acceptor: TlsAcceptor, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    copy_back(acceptor.accept(stream).await?).await
}

/// It needs no flush: with one short message on its way, the socket is never full.
async fn copy_back(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let mut buffer = [0; 1024];
    while let count @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..count]).await?;
    }
    Ok(())
}
