//! A cluster's servers in a simulator: a database, and a network that delays and loses packets as a seed says.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::courier::Command;
use super::handle::Cluster;
use super::join::ClusterBuilder;
use super::keeper::{Action, Keeper};
use super::node::Node;
use super::transport::{Packet, Transport};
use crate::actor::EngineHandle;
use crate::database::leases::{Leases, Round, View};
use crate::database::{SimulatedDatabase, SimulatedLeases, Store, StoreError, StoreFaults};
use crate::nats::{Buffer, Counters};
use crate::outcome::BoxError;
use crate::sys::{Clock, Executor, Time};

/// As a NATS server and its client have them by default.
const MAX_PAYLOAD: usize = 1 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct SimulatedServers {
    database: SimulatedDatabase,
    network: Arc<Mutex<Network>>,
    /// It goes on while any host is paused.
    executor: Arc<Executor>,
}

struct Network {
    clock: Clock,
    rng: Rng,
    delay: RangeInclusive<Duration>,
    loss: f64,
    processes: BTreeMap<Arc<str>, Process>,
    /// By time of arrival and number.
    in_transit: BTreeMap<(Time, u64), InTransit>,
    sent: u64,
}

/// With its sender and its receiver.
type InTransit = (Arc<str>, Arc<str>, Packet);

#[derive(Default)]
struct Process {
    commands: Option<mpsc::UnboundedSender<Command>>,
    cut_off_since: Option<Time>,
    /// Of its last packet to each process, which a later one does not overtake.
    arrivals: BTreeMap<Arc<str>, Time>,
}

pub struct SimulatedHost {
    pub cluster: Cluster,
    pub store: Store,
    network: Arc<Mutex<Network>>,
}

struct Connection {
    process: Arc<str>,
    network: Arc<Mutex<Network>>,
    buffer: Buffer,
    counters: Counters,
    closing: watch::Sender<()>,
}

impl SimulatedServers {
    pub fn new(seed: u64, executor: Arc<Executor>) -> Self {
        let network = Network {
            clock: executor.clock.clone(),
            rng: Rng::with_seed(seed),
            delay: Duration::from_micros(100)..=Duration::from_millis(2),
            loss: 0.0,
            processes: BTreeMap::new(),
            in_transit: BTreeMap::new(),
            sent: 0,
        };
        Self {
            database: SimulatedDatabase::default(),
            network: Arc::new(Mutex::new(network)),
            executor,
        }
    }

    pub fn set_delay(&self, delay: RangeInclusive<Duration>) {
        self.network.lock().delay = delay;
    }

    pub fn set_loss(&self, rate: f64) {
        self.network.lock().loss = rate;
    }

    pub fn join(
        &self,
        builder: &ClusterBuilder,
        process: &str,
        engine: &EngineHandle,
    ) -> Result<SimulatedHost, BoxError> {
        let (mut leases, store) = (
            self.database.leases(self.executor.clock.clone()),
            self.database.connect(),
        );
        let shards = builder.create(&mut leases)?;
        let connection = Connection {
            process: process.into(),
            network: self.network.clone(),
            buffer: Buffer::new(engine.clone()),
            counters: Counters::default(),
            closing: watch::Sender::new(()),
        };
        let (cluster, keeper, courier) = builder.assemble(
            process.into(),
            shards,
            engine.clone(),
            Arc::new(connection),
            store.clone(),
        );
        let node = cluster.0.node.clone();
        self.network.lock().processes.insert(
            process.into(),
            Process {
                commands: Some(node.commands.clone()),
                ..Process::default()
            },
        );
        node.executor.spawn(courier);
        node.executor
            .spawn(keep(node.clone(), keeper, leases, self.executor.clone()));
        Ok(SimulatedHost {
            cluster,
            store,
            network: self.network.clone(),
        })
    }

    pub fn next_arrival(&self) -> Option<Time> {
        Some(self.network.lock().in_transit.first_key_value()?.0.0)
    }

    /// Delivers one packet that is due. Returns whether there was one.
    pub fn deliver(&self) -> bool {
        let mut network = self.network.lock();
        let now = network.clock.now();
        let Some(first) = network
            .in_transit
            .first_entry()
            .filter(|first| first.key().0 <= now)
        else {
            return false;
        };
        let (from, to, Packet { token, payload, .. }) = first.remove();
        let is_noticed = network.rng.bool();
        let tell = |process: &str, command| {
            let process = network
                .processes
                .get(process)
                .filter(|process| process.cut_off_since.is_none());
            process
                .and_then(|process| process.commands.as_ref()?.send(command).ok())
                .is_some()
        };
        // A server does not always know yet that a process is gone.
        if !tell(&to, Command::Receive(payload)) && is_noticed {
            token
                .into_iter()
                .for_each(|token| _ = tell(&from, Command::Undelivered(token)));
        }
        true
    }
}

impl SimulatedHost {
    pub fn set_cut_off(&self, is_cut_off: bool) {
        let network = &mut *self.network.lock();
        let since = &mut network
            .processes
            .get_mut(self.cluster.id())
            .expect("it has joined")
            .cut_off_since;
        *since = is_cut_off.then(|| since.unwrap_or(network.clock.now()));
    }
}

/// `Keeper::run`, in virtual time.
async fn keep(
    node: Arc<Node>,
    mut keeper: Keeper,
    leases: SimulatedLeases,
    database: Arc<Executor>,
) {
    let mut has_news = false;
    loop {
        has_news |= poll_fn(|context| Poll::Ready(node.wakeup.take(context.waker()))).await;
        match keeper.next_action(std::mem::take(&mut has_news)) {
            Action::Exchange(round) => keeper.end_round(
                &round,
                exchange(&node, leases.clone(), &round, &database).await,
            ),
            Action::Wait(until) => {
                let mut sleep = pin!(node.executor.sleep_until(until));
                poll_fn(|context| {
                    has_news = node.wakeup.take(context.waker());
                    if has_news {
                        Poll::Ready(())
                    } else {
                        sleep.as_mut().poll(context)
                    }
                })
                .await;
            }
            Action::End => return,
        }
    }
}

async fn exchange(
    node: &Node,
    mut leases: SimulatedLeases,
    round: &Round,
    database: &Arc<Executor>,
) -> Result<View, StoreError> {
    let faults = node.engine.shared.extension::<StoreFaults>();
    let half_way = async || {
        node.executor
            .sleep_until(node.now().after(faults.delay() - faults.latency() / 2))
            .await
    };
    half_way().await;
    faults.reach()?;
    let outcome = match faults.fail_call() {
        None => leases.exchange(round),
        Some(applied_after) => {
            if let Some(delay) = applied_after {
                let (executor, round) = (database.clone(), round.clone());
                database.spawn(async move {
                    executor
                        .sleep_until(executor.clock.now().after(delay))
                        .await;
                    _ = leases.exchange(&round);
                });
            }
            Err(StoreError::new("the simulator failed this call"))
        }
    };
    half_way().await;
    outcome
}

impl Transport for Connection {
    fn send(&self, packet: Packet) {
        let Network {
            clock,
            rng,
            delay,
            loss,
            processes,
            in_transit,
            sent,
        } = &mut *self.network.lock();
        let receivers = match packet.to {
            Some(ref to) => vec![to.clone()],
            None => processes.keys().cloned().collect(),
        };
        let Some(own) = processes
            .get_mut(&self.process)
            .filter(|own| own.cut_off_since.is_none())
        else {
            return;
        };
        for to in receivers {
            let delay = *delay.start() + (*delay.end() - *delay.start()).mul_f64(rng.f64());
            let arrival = own.arrivals.entry(to.clone()).or_default();
            (*arrival, *sent) = (clock.now().after(delay).max(*arrival), *sent + 1);
            if rng.f64() >= *loss {
                let packet = Packet {
                    to: None,
                    token: packet.token,
                    payload: packet.payload.clone(),
                };
                in_transit.insert((*arrival, *sent), (self.process.clone(), to, packet));
            }
        }
    }

    fn flush(&self, _: Box<dyn Send>) {}

    /// A connection that is cut off is silent, and does not know it.
    fn is_connected(&self) -> bool {
        true
    }

    fn silence(&self) -> Duration {
        let network = self.network.lock();
        let since = network
            .processes
            .get(&self.process)
            .and_then(|own| own.cut_off_since);
        since.map_or(Duration::ZERO, |since| network.clock.now().since(since))
    }

    fn is_closing(&self) -> bool {
        false
    }

    fn delay_closing(&self) -> watch::Receiver<()> {
        self.closing.subscribe()
    }

    fn max_payload(&self) -> usize {
        MAX_PAYLOAD
    }

    fn request_timeout(&self) -> Option<Duration> {
        Some(REQUEST_TIMEOUT)
    }

    fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }
}
