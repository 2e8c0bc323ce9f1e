//! Leaves a server that has gone silent or is about to shut down, if there is another.
//!
//! async-nats notices silence only after minutes, may then choose the same server, and only reports lame-duck mode.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::{ConnectOptions, ReconnectToServer, ServerAddr};
use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::link::Link;

/// It looks this many times within the limit.
const LOOKS: u32 = 4;
/// The token of the messages that a bridge sends to itself.
pub const PING_TOKEN: u64 = 0;

#[derive(Clone)]
pub struct Liveness(Arc<Mutex<State>>);

struct State {
    /// How long a server may be silent.
    limit: Duration,
    /// Whether somebody wants to know `silence`, even with one server.
    is_watched: bool,
    /// The sum of the pauses in which nothing came. A pause of this process itself is not the server's silence.
    silence: Duration,
    /// For the next try to connect only.
    preferred: Option<ServerAddr>,
}

impl Default for Liveness {
    fn default() -> Self {
        let state = State {
            limit: Duration::from_secs(4),
            is_watched: false,
            silence: Duration::ZERO,
            preferred: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }
}

impl Liveness {
    /// Lets a failover choose the next server.
    pub fn steer(&self, options: ConnectOptions) -> ConnectOptions {
        let state = self.0.clone();
        options.reconnect_to_server_callback(move |_, _| {
            ready(state.lock().preferred.take().map(|addr| ReconnectToServer {
                addr,
                delay: Some(Duration::ZERO),
            }))
        })
    }
}

#[cfg(feature = "postgres")]
impl Liveness {
    pub fn watch(&self, limit: Duration) {
        let mut state = self.0.lock();
        (state.limit, state.is_watched, state.silence) =
            (limit.min(state.limit), true, Duration::ZERO);
    }

    pub fn silence(&self) -> Duration {
        self.0.lock().silence
    }
}

/// Never returns. `urls` is how many servers the user has named.
pub async fn run(link: &Link, urls: usize) {
    let (client, statistics) = (&link.client, link.client.statistics());
    loop {
        let (before, pause) = (
            statistics.in_bytes.load(Relaxed),
            link.liveness.0.lock().limit / LOOKS,
        );
        let has_others = urls > 1 || client.server_info().connect_urls.len() > 1;
        let is_watched = has_others || link.liveness.0.lock().is_watched;
        if is_watched && link.is_connected() {
            // Under `no_echo`, what comes back is the server's word that nobody listens.
            let own = format!("{}.{PING_TOKEN}", link.inbox);
            _ = timeout(
                Duration::ZERO,
                client.publish_with_reply(own.clone(), own, Default::default()),
            )
            .await;
        }
        sleep(pause).await;
        let is_silent = {
            let mut state = link.liveness.0.lock();
            let has_heard = statistics.in_bytes.load(Relaxed) != before;
            state.silence = if has_heard || !is_watched {
                Duration::ZERO
            } else {
                state.silence + pause
            };
            state.silence >= state.limit
        };
        if has_others && link.is_connected() && (is_silent || client.server_info().lame_duck_mode) {
            fail_over(link, pause).await;
        }
    }
}

/// Reconnects to the first server that greets a new connection.
async fn fail_over(link: &Link, patience: Duration) -> Option<()> {
    let pool = timeout(patience, link.client.server_pool())
        .await
        .ok()?
        .ok()?;
    let greetings = pool
        .iter()
        .map(|server| Box::pin(greeting_of(&server.addr)));
    // Some servers say nothing before a TLS handshake, and the client then chooses.
    if let Ok(greeted) = timeout(patience, select_ok(greetings)).await {
        link.liveness.0.lock().preferred = Some(greeted.ok()?.0);
    }
    timeout(patience, link.client.force_reconnect())
        .await
        .ok()?
        .ok()
}

/// A server in lame-duck mode takes no connection.
async fn greeting_of(server: &ServerAddr) -> std::io::Result<ServerAddr> {
    let stream = TcpStream::connect(&Vec::from_iter(server.socket_addrs().await?)[..]).await?;
    match stream.peek(&mut [0]).await? {
        0 => Err(std::io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(server.clone()),
    }
}
