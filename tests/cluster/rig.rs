//! The two servers, and members of a cluster within this process.

#[path = "../driver/mod.rs"]
mod driver;

use std::sync::mpsc;
use std::time::Duration;

use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use qb_runtime::{Cluster, DeadLetterReason, Entities, Pinning, Store};

use crate::account::{Account, AccountCalls};
use crate::nats_fixture::Server;
use crate::postgres_fixture::{Postgres, free_port};
use crate::proxy::Proxy;
use crate::support::{PATIENCE, eventually};

/// A round trip.
pub const DISTANCE: Duration = Duration::from_millis(20);
pub const SHARDS: usize = 12;
/// For a test that waits for its end.
pub const SHORT_LEASE: Duration = Duration::from_secs(1);

/// What a process needs to join.
#[derive(Clone)]
pub struct Settings {
    pub postgres: String,
    pub nats: String,
    pub lease: Duration,
}

pub struct Rig<'a> {
    pub postgres: &'a Postgres,
    pub nats: Server,
    /// A second server of the same NATS cluster, and the way between them.
    pub far_nats: Option<(Server, Proxy)>,
    /// With a lease that no test outlasts.
    pub direct: Settings,
}

/// Ways to the servers that can be cut.
pub struct Proxies {
    pub postgres: Proxy,
    pub nats: Proxy,
    /// With a short lease.
    pub settings: Settings,
}

impl<'a> Rig<'a> {
    /// `None` if a server is not installed.
    pub fn start() -> Option<Self> {
        Self::on(Postgres::shared()?)
    }

    pub fn on(postgres: &'a Postgres) -> Option<Self> {
        Some(Self::with(postgres, Server::start()?))
    }

    fn with(postgres: &'a Postgres, nats: Server) -> Self {
        let direct = Settings {
            postgres: postgres.new_url(),
            nats: nats.url(),
            lease: 2 * PATIENCE,
        };
        Self {
            postgres,
            nats,
            far_nats: None,
            direct,
        }
    }

    /// With two NATS servers that are `DISTANCE` apart. The proxies put Postgres as far away.
    pub fn spread_out(postgres: &'a Postgres) -> Option<Self> {
        let start = |route: &[&str]| {
            let port = free_port();
            let own = format!("nats://127.0.0.1:{port}");
            let options = [
                "--cluster",
                &own,
                "--cluster_name",
                "both",
                "--no_advertise",
            ];
            Some((Server::start_with(&[&options, route].concat())?, port))
        };
        let (nats, port) = start(&[])?;
        let way = Proxy::with_round_trip(port, DISTANCE);
        let (mut far, _) = start(&["--routes", &format!("nats://127.0.0.1:{}", way.port)])?;
        far.process.stderr.after("Route connection created");
        Some(Self {
            far_nats: Some((far, way)),
            ..Self::with(postgres, nats)
        })
    }

    /// The first or the second, if there is one.
    pub fn nats_url(&self, number: usize) -> String {
        let far = self.far_nats.as_ref().filter(|_| number % 2 == 1);
        far.map_or(&self.nats, |(far, _)| far).url()
    }

    pub fn proxies(&self) -> Proxies {
        self.proxies_to(0)
    }

    pub fn proxies_to(&self, nats: usize) -> Proxies {
        let nats_port = self
            .nats_url(nats)
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let distance = self.far_nats.as_ref().map_or(Duration::ZERO, |_| DISTANCE);
        let (postgres, nats) = (
            Proxy::with_round_trip(self.postgres.port(), distance),
            Proxy::to(nats_port),
        );
        let settings = Settings {
            postgres: self
                .postgres
                .by_way_of(&self.direct.postgres, postgres.port),
            nats: format!("nats://127.0.0.1:{}", nats.port),
            lease: SHORT_LEASE,
        };
        Proxies {
            postgres,
            nats,
            settings,
        }
    }

    pub fn sql(&self, statements: &str) -> String {
        self.postgres.sql(&self.direct.postgres, statements)
    }
}

/// What one process has.
pub struct Node {
    pub engine: Engine,
    pub bridge: Bridge,
    pub store: Store,
    pub cluster: Cluster,
    pub dead_letters: mpsc::Receiver<(&'static str, DeadLetterReason)>,
}

pub type Accounts = Entities<Account>;

impl Node {
    pub fn join(settings: &Settings) -> Self {
        let (sender, dead_letters) = mpsc::channel();
        let engine = driver::builder()
            .cores(2)
            .pinning(Pinning::Off)
            .shutdown_timeout(Duration::from_secs(20))
            .on_dead_letter(move |letter| _ = sender.send((letter.event(), letter.reason())))
            .start()
            .unwrap();
        let bridge = Bridge::connect(&engine, &settings.nats).unwrap();
        let store = Store::postgres(&settings.postgres).unwrap();
        let builder = Cluster::builder("bank")
            .lease(settings.lease)
            .shards(SHARDS);
        Self {
            cluster: builder.join(&bridge, &store).unwrap(),
            engine,
            bridge,
            store,
            dead_letters,
        }
    }

    pub fn host(settings: &Settings) -> (Self, Accounts) {
        let node = Self::join(settings);
        let (id, builder) = (
            node.cluster.id().to_owned(),
            node.engine.entities("accounts"),
        );
        let accounts = builder
            .cluster(&node.cluster)
            .start(move |me| Account::new(&me, &id));
        (node, accounts.unwrap())
    }

    pub fn asker(settings: &Settings) -> (Self, Accounts) {
        let node = Self::join(settings);
        let accounts = node.cluster.entities("accounts").unwrap();
        (node, accounts)
    }

    #[track_caller]
    pub fn await_even_shares(&self, hosts: usize) {
        eventually("the hosts have even shares", || {
            let members = self.cluster.members();
            members.len() == hosts
                && members
                    .iter()
                    .all(|member| member.shards() == SHARDS / hosts && !member.is_leaving())
        });
    }

    #[track_caller]
    pub fn shut_down(self) {
        let report = self.engine.shutdown();
        assert!(report.is_complete(), "{report}");
    }
}

/// A key that the host with this id serves now.
pub fn key_on(accounts: &Accounts, host: &str) -> String {
    let is_there = |key: &String| {
        accounts
            .get(key)
            .host()
            .wait()
            .is_ok_and(|found| found == host)
    };
    (0..1000)
        .map(|number| format!("k{number}"))
        .find(is_there)
        .expect("the host has a shard")
}
