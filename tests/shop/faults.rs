//! Clients place, approve and cancel orders while the shop is killed, and a deploy midway adds a step.
//!
//! `QB_KILLS` sets how many faults there are, `QB_SECONDS` for how long they go on at least, and `QB_SEED` repeats a run's orders, but not its timing.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::postgres_fixture::Postgres;
use crate::server::{Client, Server};
use crate::support::servers::nats_server;
use crate::support::{eventually, example};

const ARTICLES: [&str; 3] = ["tea", "pot", "cup"];
const STOCK: u64 = 1_000_000_000;
const CENTS: u64 = 1000;

#[derive(Default)]
struct Load {
    addresses: Mutex<Vec<String>>,
    is_over: AtomicBool,
    ended: AtomicU64,
}

impl Load {
    /// Tries any host until one gives an answer that `is_final`.
    fn request(
        &self,
        route: &str,
        body: &Value,
        is_final: impl Fn(u16, &Value) -> bool,
    ) -> (u16, Value) {
        loop {
            let address = fastrand::choice(self.addresses.lock().clone()).unwrap();
            let answer = TcpStream::connect(address).and_then(|stream| {
                stream.set_read_timeout(Some(Duration::from_secs(10)))?;
                Client(BufReader::new(stream)).try_request(route, &body.to_string())
            });
            match answer {
                Ok((status, answer)) if status < 500 && is_final(status, &answer) => {
                    return (status, answer);
                }
                // It only spares the CPU.
                _ => thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    fn get(&self, path: &str) -> Value {
        self.request(&format!("GET {path}"), &Value::Null, |_, _| true)
            .1
    }

    /// Returns each order's card, which is its own, with its items if it was shipped.
    fn shop(&self, customer: u64, seed: u64) -> Vec<(String, Option<Value>)> {
        let (mut random, mut orders) = (fastrand::Rng::with_seed(seed + customer), Vec::new());
        while !self.is_over.load(Relaxed) {
            let (key, route) = (
                orders.len().to_string(),
                format!("POST /customers/{customer}/orders"),
            );
            let (id, items) = (
                format!("{customer}:{key}"),
                Value::from_iter(ARTICLES.map(|article| (article, random.u64(1..=4)))),
            );
            let card = if random.u8(..10) == 0 {
                "declined".to_owned()
            } else {
                id.clone()
            };
            let (cart, action) = (
                json!({"id": key, "card": card, "items": items}),
                ["approval", "approval", "cancellation"][random.usize(..3)],
            );
            let status = thread::scope(|scope| {
                let checkout =
                    scope.spawn(|| self.request(&route, &cart, |status, _| status != 202).0);
                let seen = self
                    .request(
                        &format!("POST /orders/{id}/{action}"),
                        &Value::Null,
                        |_, status| status != "unknown",
                    )
                    .1;
                let status = checkout.join().unwrap();
                assert!(
                    status == 409 || status == 200 && (action == "approval" || seen == "shipped"),
                    "{id}: {status} after a {action} at {seen}"
                );
                assert!(
                    status == 200 || action != "approval" || card == "declined",
                    "{id} has failed for no reason"
                );
                status
            });
            orders.push((id, (status == 200).then_some(items)));
            self.ended.fetch_add(1, Relaxed);
        }
        orders
    }
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap())
}

/// `disturb` is given a host, and returns whether it must be replaced.
fn run(
    options: &[&str],
    hosts: usize,
    faults: u64,
    disturb: impl Fn(&mut Server, &mut fastrand::Rng) -> bool,
) {
    let (seed, folder) = (
        setting("QB_SEED").unwrap_or_else(|| fastrand::u64(..1 << 32)),
        tempfile::tempdir().unwrap(),
    );
    println!("QB_SEED={seed}");
    let provider =
        Server::start(example("shop", &["--sqlite", "provider.db"]).current_dir(&folder));
    let url = format!("http://{}/provider", provider.address);
    let start = |is_old: bool| {
        Server::start(
            example("shop", options)
                .args(["--provider", &url])
                .args(is_old.then_some("--before-fraud-check"))
                .current_dir(&folder),
        )
    };
    let (load, mut random, mut servers) = (
        &Load::default(),
        fastrand::Rng::with_seed(seed),
        Vec::from_iter((0..hosts).map(|_| start(true))),
    );
    let publish = |servers: &[Server]| {
        *load.addresses.lock() = servers
            .iter()
            .map(|server| server.address.clone())
            .collect()
    };
    publish(&servers);
    for article in ARTICLES {
        load.request(
            &format!("POST /stock/{article}"),
            &json!({"id": "1", "count": STOCK, "cents": CENTS}),
            |_, _| true,
        );
    }
    let (began, length) = (
        Instant::now(),
        Duration::from_secs(setting("QB_SECONDS").unwrap_or(0)),
    );
    let (mut fault, mut is_old) = (0, true);
    let orders = thread::scope(|scope| {
        let clients =
            Vec::from_iter((0..8).map(|customer| scope.spawn(move || load.shop(customer, seed))));
        while fault < faults || began.elapsed() < length {
            let enough = load.ended.load(Relaxed) + random.u64(1..8);
            eventually("more orders have ended", || {
                load.ended.load(Relaxed) >= enough
                    || clients.iter().any(|client| client.is_finished())
            });
            let is_deploy = is_old && fault >= faults / 2 && began.elapsed() >= length / 2;
            (fault, is_old) = (fault + 1, is_old && !is_deploy);
            let chosen = if is_deploy {
                0..hosts
            } else {
                Some(random.usize(..hosts)).map_or(0..0, |host| host..host + 1)
            };
            for host in chosen {
                if is_deploy {
                    servers[host].process.kill();
                }
                if is_deploy || disturb(&mut servers[host], &mut random) {
                    servers[host] = start(is_old);
                    publish(&servers);
                }
            }
        }
        load.is_over.store(true, Relaxed);
        Vec::from_iter(
            clients
                .into_iter()
                .flat_map(|client| client.join().unwrap()),
        )
    });

    let shipped = BTreeMap::from_iter(
        orders
            .iter()
            .filter_map(|(id, items)| Some((&**id, items.as_ref()?))),
    );
    for article in ARTICLES {
        let sold: u64 = shipped
            .values()
            .map(|items| items[article].as_u64().unwrap())
            .sum();
        let expected =
            json!({"cents": CENTS, "available": STOCK - sold, "reserved": 0, "shipped": sold});
        eventually("the stock is exact", || {
            load.get(&format!("/stock/{article}")) == expected
        });
    }
    let charges = provider
        .connect()
        .expect_ok("GET /provider/charges", Value::Null);
    let (refunded, kept): (Vec<_>, Vec<_>) = charges
        .as_object()
        .unwrap()
        .values()
        .partition(|charge| charge["is_refunded"] == true);
    let mut kept = Vec::from_iter(kept.iter().map(|charge| {
        (
            charge["card"].as_str().unwrap(),
            charge["cents"].as_u64().unwrap(),
        )
    }));
    kept.sort_unstable();
    let price = |items: &Value| {
        ARTICLES
            .iter()
            .map(|article| items[article].as_u64().unwrap() * CENTS)
            .sum()
    };
    assert_eq!(
        kept,
        Vec::from_iter(shipped.iter().map(|(&id, items)| (id, price(items))))
    );
    assert_eq!(load.get("/orders?status=placed")["orders"], json!([]));
    println!(
        "{fault} faults: {} orders, {} shipped, {} refunds",
        orders.len(),
        shipped.len(),
        refunded.len()
    );
    assert!(!shipped.is_empty());
}

#[test]
fn sigkill_under_load_leaves_stock_and_money_exact() {
    run(&[], 1, setting("QB_KILLS").unwrap_or(6), |server, _| {
        server.process.kill();
        true
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn so_do_hosts_that_die_stop_and_pause() {
    let (Some(postgres), Some((_nats, nats_url))) = (Postgres::start(), nats_server()) else {
        return;
    };
    let database = postgres.new_url();
    let options = [
        "--postgres",
        &database,
        "--nats",
        &nats_url,
        "--lease-ms",
        "2000",
    ];
    run(
        &options,
        3,
        setting("QB_KILLS").unwrap_or(3),
        |server, random| {
            let signal = ["KILL", "TERM", "STOP"][random.usize(..3)];
            server.process.signal(signal);
            if signal == "STOP" {
                // The pause is the fault: it may outlast the lease.
                thread::sleep(Duration::from_millis(random.u64(..4000)));
                server.process.signal("CONT");
            }
            signal != "STOP"
        },
    );
}
