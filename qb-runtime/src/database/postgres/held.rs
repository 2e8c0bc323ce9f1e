//! A claim as its holder has it, with the lease that lets entities answer from memory.
//!
//! The server frees a claim's lock as soon as the connection ends, which the holder may notice only later. So the holder
//! counts on its claims for `LEASE` from the last time that it asked and its session was there, and whoever finds a
//! claim that was not given up waits longer than that. Each measures on its own clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{mem, thread};

use tokio::time::sleep;

use super::address::{Address, Host};
use super::connection::Connection;
use super::link::Link;
use crate::database::backend::Claimed;
use crate::database::error::StoreError;

const LEASE: Duration = Duration::from_secs(3);
pub const RENEWAL: Duration = Duration::from_millis(500);
/// Clocks differ in speed, and a session's locks are not all freed at one instant.
pub const WAIT_FOR_LEASE: Duration = LEASE.saturating_add(Duration::from_millis(250));

/// For all the claims of one link.
pub struct Lease {
    start: Instant,
    /// In microseconds from `start`. After a reconnection it grows only once the lost claims have been marked.
    end: AtomicU64,
}

impl Lease {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            end: AtomicU64::new(0),
        }
    }

    fn time_left(&self) -> Duration {
        Duration::from_micros(self.end.load(SeqCst)).saturating_sub(self.start.elapsed())
    }

    fn extend_from(&self, asked: Instant) {
        self.end
            .fetch_max((asked + LEASE - self.start).as_micros() as u64, SeqCst);
    }

    /// Whether a renewal has been missed.
    pub fn is_ending(&self) -> bool {
        self.time_left() < LEASE - 2 * RENEWAL
    }

    /// It asks only if a renewal is due. Returns `false` if the connection must be replaced.
    pub async fn renew(&self, connection: &Connection) -> bool {
        let asked = Instant::now();
        if self.time_left() > LEASE - RENEWAL {
            return true;
        }
        let is_sound = connection.is_sound().await;
        if is_sound {
            self.extend_from(asked);
        }
        is_sound
    }

    /// While a slow call keeps the connection busy, a second one looks whether `session` still has its lock.
    pub async fn renew_from_outside(
        &self,
        address: &Address,
        host: &Host,
        session: Option<i64>,
    ) -> Infallible {
        let mut second = None;
        loop {
            sleep(RENEWAL).await;
            let Some(session) = session.filter(|_| self.is_ending()) else {
                continue;
            };
            if second.is_none() {
                second = Connection::log_in(address, host).await.ok();
            }
            let (asked, is_free) = (
                Instant::now(),
                format!("pg_try_advisory_xact_lock_shared({session})"),
            );
            if let Some(second) = &second
                && second
                    .evaluate_on_primary(&is_free)
                    .await
                    .is_ok_and(|is_free| is_free == "f")
            {
                self.extend_from(asked);
            }
        }
    }
}

/// Dropping it gives the claim up.
pub struct Held {
    link: Link,
    entities: String,
    /// `None` in a cluster, whose shards have leases of their own.
    is_lost: Option<Arc<AtomicBool>>,
}

impl Held {
    /// Blocks until it has the claim. If it `is_shared`, that is with the other hosts of a cluster.
    pub fn take(link: &Link, entities: &str, is_shared: bool) -> Result<Self, StoreError> {
        loop {
            let name = entities.to_owned();
            let (wait, is_lost) = link.call(async move |connection, claims| {
                let wait = claims.take(connection, &name, is_shared).await?;
                Ok((wait, claims.loss_flag(&name)))
            })?;
            let Some(wait) = wait else {
                return Ok(Self {
                    link: link.clone(),
                    entities: entities.to_owned(),
                    is_lost,
                });
            };
            thread::sleep(wait);
        }
    }
}

impl Claimed for Held {
    /// The lease is read first: a new one must not vouch for a claim that was lost with the old.
    fn is_certain(&self) -> bool {
        let has_lease = || !self.link.lease.time_left().is_zero();
        self.is_lost
            .as_ref()
            .is_none_or(|is_lost| has_lease() && !is_lost.load(SeqCst))
    }
}

impl Drop for Held {
    /// It waits for the server, or else a process that ends now would leave the next one to wait for the lease.
    fn drop(&mut self) {
        let patience = match self.is_lost {
            Some(_) => self.link.lease.time_left(),
            None => Duration::ZERO,
        };
        self.link.release(mem::take(&mut self.entities), patience);
    }
}
