//! Leaves a server that has gone silent or is about to shut down, if there is another.
//!
//! async-nats notices silence only after minutes, may then choose the same server, and only reports lame-duck mode.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::ServerAddr;
use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::link::Link;

/// It looks this many times within the limit.
const LOOKS: u32 = 4;
/// The token of the messages that a bridge sends to itself.
pub const PING_TOKEN: u64 = 0;

pub struct Liveness(Mutex<State>);

struct State {
    /// How long a server may be silent.
    limit: Duration,
    /// Whether somebody wants to know `silence`, even with one server.
    is_watched: bool,
    /// The sum of the pauses in which nothing came. A pause of this process itself is not the server's silence.
    silence: Duration,
}

impl Default for Liveness {
    fn default() -> Self {
        Self(Mutex::new(State {
            limit: Duration::from_secs(4),
            is_watched: false,
            silence: Duration::ZERO,
        }))
    }
}

#[cfg(feature = "postgres")]
impl Liveness {
    pub fn watch(&self, limit: Duration) {
        let mut state = self.0.lock();
        (state.limit, state.is_watched) = (limit.min(state.limit), true);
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
        if (has_others || link.liveness.0.lock().is_watched) && link.is_connected() {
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
            state.silence = if has_heard {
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

/// The client has no way to choose a server, so its pool holds only that one while it reconnects.
async fn fail_over(link: &Link, patience: Duration) -> Option<()> {
    let client = &link.client;
    let pool = timeout(patience, client.server_pool()).await.ok()?.ok()?;
    let pool = Vec::from_iter(pool.into_iter().map(|server| server.addr));
    let greetings = pool.iter().map(|server| Box::pin(greeting_of(server)));
    let chosen = timeout(patience, select_ok(greetings))
        .await
        .ok()
        .map(|greeted| greeted.map(|first| first.0));
    match chosen {
        Some(Ok(server)) => timeout(patience, client.set_server_pool(vec![server]))
            .await
            .ok()?
            .ok()?,
        Some(Err(_)) => return None,
        // Some servers say nothing before a TLS handshake.
        None => {}
    }
    let connects = link.connects();
    _ = client.force_reconnect().await;
    let reconnected = async {
        while link.connects() == connects {
            sleep(patience / 16).await;
        }
    };
    _ = timeout(LOOKS * patience, reconnected).await;
    // It may wait for the reconnection, and the silence must go on being counted.
    let client = client.clone();
    tokio::spawn(async move { client.set_server_pool(pool).await });
    Some(())
}

/// A server in lame-duck mode takes no connection.
async fn greeting_of(server: &ServerAddr) -> std::io::Result<ServerAddr> {
    let stream = TcpStream::connect(&Vec::from_iter(server.socket_addrs().await?)[..]).await?;
    match stream.peek(&mut [0]).await? {
        0 => Err(std::io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(server.clone()),
    }
}
