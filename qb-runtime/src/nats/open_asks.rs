//! The remote asks that await their reply.
//!
//! async-nats has such a table too, but it keeps the entry of a request that is never answered.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant};

use async_nats::Message;
use parking_lot::Mutex;

/// Why an open ask ends without a reply.
#[derive(Clone, Copy)]
pub enum Silence {
    TimedOut(Duration),
    Closed,
}

/// Ends one ask. It runs user code, so it is never called under the lock.
pub trait Settle: FnOnce(Result<Message, Silence>) + Send + 'static {}

impl<F: FnOnce(Result<Message, Silence>) + Send + 'static> Settle for F {}

pub struct OpenAsks {
    timeout: Option<Duration>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Tokens ascend and all asks have one timeout, so the first entry is the first to expire.
    by_token: BTreeMap<u64, (Instant, Box<dyn Settle>)>,
    last_token: u64,
    closed: bool,
}

impl OpenAsks {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            table: Mutex::default(),
        }
    }

    /// The token for the reply's subject. If the table has closed, the ask ends here.
    pub fn open(&self, settle: impl Settle) -> u64 {
        let mut table = self.table.lock();
        table.last_token += 1;
        let token = table.last_token;
        if table.closed {
            drop(table);
            settle(Err(Silence::Closed));
        } else {
            table
                .by_token
                .insert(token, (Instant::now(), Box::new(settle)));
        }
        token
    }

    pub fn is_open(&self, token: u64) -> bool {
        self.table.lock().by_token.contains_key(&token)
    }

    /// A late or a second reply finds no ask, and is dropped.
    pub fn answer(&self, token: u64, reply: Message) {
        let entry = self.table.lock().by_token.remove(&token);
        if let Some((_, settle)) = entry {
            settle(Ok(reply));
        }
    }

    /// Ends each ask when its time is up. Never returns.
    pub async fn expire(&self) {
        let Some(timeout) = self.timeout else {
            return std::future::pending().await;
        };
        loop {
            match self.take_expired(timeout) {
                Ok(settle) => settle(Err(Silence::TimedOut(timeout))),
                Err(time_left) => tokio::time::sleep(time_left.max(Duration::from_millis(1))).await,
            }
        }
    }

    /// An expired ask, or else the least time until there can be one.
    fn take_expired(&self, timeout: Duration) -> Result<Box<dyn Settle>, Duration> {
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
            table.closed = true;
            mem::take(&mut table.by_token)
        };
        for (_, settle) in open.into_values() {
            settle(Err(Silence::Closed));
        }
    }
}
