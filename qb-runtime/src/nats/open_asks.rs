//! The remote asks that await their reply.
//!
//! async-nats has such a table too, but it keeps the entry of a request that is never answered.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant};

use async_nats::Message;
use parking_lot::Mutex;

/// An ask that is given up this early is still on its way to the server, and is sent as a local one would be.
const MIN_AGE_TO_SWEEP: Duration = Duration::from_millis(100);

/// Why an open ask ends without a reply.
pub enum NoAnswer {
    TimedOut(Duration),
    Closed,
    /// The asker's time ran out while the server was away.
    Unsent,
    Refused(String),
    /// The request was sent, but the server does not let this user hear the reply.
    RepliesRefused(String),
}

/// Whoever waits for one reply. `settle` runs user code, so it is never called under the lock.
pub trait Asker: Send {
    fn has_given_up(&self) -> bool;
    fn settle(self: Box<Self>, outcome: Result<Message, NoAnswer>);
}

pub struct OpenAsks {
    timeout: Option<Duration>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Tokens ascend and all asks have one timeout, so the first entry expires first, and no queue of deadlines is needed.
    by_token: BTreeMap<u64, (Instant, Box<dyn Asker>)>,
    last_token: u64,
    is_closed: bool,
}

impl OpenAsks {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            table: Mutex::default(),
        }
    }

    /// The token for the reply's subject. If the table has closed, the ask ends here.
    pub fn open(&self, asker: Box<dyn Asker>) -> u64 {
        let mut table = self.table.lock();
        table.last_token += 1;
        let token = table.last_token;
        if table.is_closed {
            drop(table);
            asker.settle(Err(NoAnswer::Closed));
        } else {
            table.by_token.insert(token, (Instant::now(), asker));
        }
        token
    }

    pub fn is_open(&self, token: u64) -> bool {
        self.table.lock().by_token.contains_key(&token)
    }

    pub fn is_awaited(&self, token: u64) -> bool {
        let table = self.table.lock();
        table
            .by_token
            .get(&token)
            .is_some_and(|(_, asker)| !asker.has_given_up())
    }

    pub fn take(&self, token: u64) -> Option<Box<dyn Asker>> {
        Some(self.table.lock().by_token.remove(&token)?.1)
    }

    /// Frees the asks whose askers have given up.
    pub fn sweep(&self) {
        let mut table = self.table.lock();
        let given_up: Vec<_> = table
            .by_token
            .extract_if(.., |_, (opened, asker)| {
                asker.has_given_up() && opened.elapsed() >= MIN_AGE_TO_SWEEP
            })
            .collect();
        drop(table);
        drop(given_up);
    }

    /// Ends each ask when its time is up. Never returns.
    pub async fn expire(&self) {
        let Some(timeout) = self.timeout else {
            return std::future::pending().await;
        };
        loop {
            match self.take_expired(timeout) {
                Ok(asker) => asker.settle(Err(NoAnswer::TimedOut(timeout))),
                Err(time_left) => tokio::time::sleep(time_left.max(Duration::from_millis(1))).await,
            }
        }
    }

    /// An expired ask, or else the least time until there can be one.
    fn take_expired(&self, timeout: Duration) -> Result<Box<dyn Asker>, Duration> {
        let mut table = self.table.lock();
        let oldest = table.by_token.first_entry().ok_or(timeout)?;
        match timeout.checked_sub(oldest.get().0.elapsed()) {
            Some(time_left) => Err(time_left),
            None => Ok(oldest.remove().1),
        }
    }

    /// Ends every ask, and each later one at once.
    pub fn close(&self) {
        let open = {
            let mut table = self.table.lock();
            table.is_closed = true;
            mem::take(&mut table.by_token)
        };
        for (_, asker) in open.into_values() {
            asker.settle(Err(NoAnswer::Closed));
        }
    }
}
