//! The thread that keeps this process in step with Postgres. It has a connection of its own, and never waits for a core,
//! so neither a slow commit nor a slow handler costs a lease.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::hosting::Hosting;
use super::member::Member;
use super::node::Node;
use super::outbound::{Command, Paths};
use crate::outcome::catch;
use crate::scheduler::Stage;
use crate::store::{Leases, StoreError};
use crate::sys::LogLimit;

/// How often it looks at moves that are under way, and at most reads the owners.
const STEP: Duration = Duration::from_millis(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// One `Entities` that this process hosts or asks.
pub struct Duty {
    pub paths: Arc<Paths>,
    pub hosting: Option<Hosting>,
    /// It is dropped after the first round.
    pub is_starting: Option<mpsc::Sender<()>>,
}

pub struct Keeper {
    node: Arc<Node>,
    leases: Leases,
    duties: Vec<Duty>,
    log_limit: LogLimit,
}

impl Keeper {
    pub fn new(node: Arc<Node>, leases: Leases) -> Self {
        Self {
            node,
            leases,
            duties: Vec::new(),
            log_limit: LogLimit::default(),
        }
    }

    /// Ends after the engine or the bridge.
    pub fn run(mut self, new_duties: mpsc::Receiver<Duty>) {
        let (mut next_round, mut not_before) = (Instant::now(), Instant::now());
        loop {
            let is_moving = self.hostings().any(|hosting| hosting.is_moving());
            if is_moving {
                thread::sleep(STEP);
            }
            let mut has_news = self.node.wakeup.wait_until(if is_moving {
                Instant::now()
            } else {
                next_round
            });
            self.duties.extend(new_duties.try_iter());
            for hosting in self.hostings() {
                has_news |= hosting.move_shards();
            }
            self.end_hostings();
            if (self.node.stage() == Stage::Closed || self.node.link.is_closed())
                && self.hostings().next().is_none()
            {
                return;
            }
            if has_news {
                next_round = next_round.min(not_before);
            }
            let now = Instant::now();
            if now >= next_round {
                let pause = match self.round() {
                    Ok(()) => STEP,
                    Err(error) => {
                        self.warn("the cluster's leases could not be read or renewed", &error);
                        PAUSE_AFTER_ERROR
                    }
                };
                not_before = Instant::now() + pause;
                next_round = not_before.max(now + self.node.tick());
                for duty in &mut self.duties {
                    duty.is_starting = None;
                }
            }
        }
    }

    fn hostings(&mut self) -> impl Iterator<Item = &mut Hosting> {
        self.duties
            .iter_mut()
            .filter_map(|duty| duty.hosting.as_mut())
    }

    fn end_hostings(&mut self) {
        let ended: Vec<_> = self
            .duties
            .iter_mut()
            .filter_map(|duty| duty.hosting.take_if(|hosting| hosting.has_ended()))
            .collect();
        for hosting in ended {
            if let Err(error) = hosting.leave(&mut self.leases) {
                self.warn("this host could not leave the cluster, so its shards wait for the end of its lease", &error);
            }
        }
    }

    fn round(&mut self) -> Result<(), StoreError> {
        let Self {
            node,
            leases,
            duties,
            ..
        } = self;
        for hosting in duties.iter_mut().filter_map(|duty| duty.hosting.as_mut()) {
            hosting.renew(leases)?;
        }
        for Duty { paths, hosting, .. } in duties {
            let mut owners = leases.owners(&paths.entities)?;
            if let Some(hosting) = hosting {
                if owners.hosts.iter().any(|host| host.is_overdue) {
                    leases.expel_overdue(&paths.entities)?;
                    owners = leases.owners(&paths.entities)?;
                }
                if hosting.balance(leases, &owners)? {
                    node.announce_change();
                    owners = leases.owners(&paths.entities)?;
                }
            }
            if paths.routes.write().update(node, &paths.entities, &owners) {
                paths.command(Command::Reroute);
            }
        }
        self.read_members()
    }

    pub fn read_members(&mut self) -> Result<(), StoreError> {
        let rows = self.leases.members()?.into_iter();
        *self.node.members.lock() = rows
            .map(|(id, shards, is_leaving)| Member {
                id,
                shards,
                is_leaving,
            })
            .collect();
        Ok(())
    }

    fn warn(&mut self, what: &str, error: &StoreError) {
        if let Some(left_out) = self.log_limit.admit(Instant::now()) {
            let (cluster, left_out) = (&self.node.cluster, (left_out > 0).then_some(left_out));
            // A subscriber is user code.
            _ = catch(|| tracing::warn!(target: "qb", cluster, %error, left_out, "{what}"));
        }
    }
}
