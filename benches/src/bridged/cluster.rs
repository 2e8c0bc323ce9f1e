//! A host and a process that only asks, each an engine with one core. The entity only reads, so no ask waits for Postgres.

use anyhow::Result;
use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use qb_runtime::{Cluster, Pinning, Store};

use super::bridge::drive;
use super::{Double, Load};

#[actor]
struct Multiplier(u64);

#[actor(durable = self.0)]
impl Multiplier {
    #[on]
    fn double(&self, Double(n): Double) -> u64 {
        self.0 * n
    }
}

struct Process {
    engine: Engine,
    cluster: Cluster,
    _bridge: Bridge,
}

impl Process {
    fn join(nats: &str, postgres: &str, pinning: Pinning) -> Result<Self> {
        let engine = Engine::builder().cores(1).pinning(pinning).start()?;
        let bridge = Bridge::connect(&engine, nats)?;
        let cluster = Cluster::builder("bench").join(&bridge, &Store::postgres(postgres)?)?;
        Ok(Self {
            engine,
            cluster,
            _bridge: bridge,
        })
    }
}

pub struct Pair {
    doubler: Recipient<Double>,
    asker: Process,
    _host: Process,
}

impl Pair {
    /// They are pinned as the two ends of the bridge are.
    pub fn start(nats: &str, postgres: &str) -> Result<Self> {
        let host = Process::join(nats, postgres, Pinning::Off)?;
        host.engine
            .entities("doublers")
            .cluster(&host.cluster)
            .start(|_| Multiplier(2))?;
        let asker = Process::join(nats, postgres, Pinning::default())?;
        let doubler = asker
            .cluster
            .entities::<Multiplier>("doublers")?
            .get(1)
            .recipient();
        Ok(Self {
            doubler,
            asker,
            _host: host,
        })
    }

    /// The sum of the answers.
    pub fn run(&self, load: Load) -> Result<u64> {
        drive(&self.asker.engine, self.doubler, load)
    }
}
