//! Three host processes under load, while they, their connections and the servers fail. There are two NATS servers, and
//! Postgres and the other server are 20 ms away.
//!
//! Each round has accounts of its own, and is checked at its end. By default each fault has one round. With
//! `QB_CLUSTER_SECONDS` it goes on for so long, with up to three faults at a time, chosen by `QB_CLUSTER_SEED`.

use std::env;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Instant;

use crate::checker::check;
use crate::host_process::HostProcess;
use crate::load::Load;
use crate::nats_fixture::Server;
use crate::postgres_fixture::Postgres;
use crate::proxy::Mode;
use crate::rig::{Node, Proxies, Rig, SHORT_LEASE, Settings};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Pause,
    Postgres(Mode),
    Nats(Mode),
    CrashPostgres,
    CrashNats,
}

const FAULTS: [Fault; 8] = [
    Fault::Postgres(Mode::Frozen),
    Fault::Kill,
    Fault::Pause,
    Fault::Postgres(Mode::Cut),
    Fault::Nats(Mode::Frozen),
    Fault::Nats(Mode::Cut),
    Fault::CrashPostgres,
    Fault::CrashNats,
];

struct World<'a> {
    hosts: Vec<(HostProcess, Proxies)>,
    rig: Rig<'a>,
}

fn nats_of<'a>(rig: &'a mut Rig<'_>, host: usize) -> &'a mut Server {
    let far = rig.far_nats.as_mut().filter(|_| host % 2 == 1);
    far.map_or(&mut rig.nats, |(far, _)| far)
}

impl World<'_> {
    fn begin(&mut self, fault: Fault, number: usize) {
        let (host, proxies) = &mut self.hosts[number];
        match fault {
            Fault::Kill => host.process.kill(),
            Fault::Pause => host.process.signal("STOP"),
            Fault::Postgres(mode) => proxies.postgres.set(mode),
            Fault::Nats(mode) => proxies.nats.set(mode),
            Fault::CrashPostgres => self.rig.postgres.kill(),
            Fault::CrashNats => nats_of(&mut self.rig, number).process.kill(),
        }
    }

    fn end(&mut self, fault: Fault, number: usize) {
        let (host, proxies) = &mut self.hosts[number];
        match fault {
            Fault::Kill => *host = HostProcess::start(&proxies.settings),
            Fault::Pause => host.process.signal("CONT"),
            Fault::Postgres(_) => proxies.postgres.set(Mode::Open),
            Fault::Nats(_) => proxies.nats.set(Mode::Open),
            Fault::CrashPostgres => self.rig.postgres.resume(),
            Fault::CrashNats => nats_of(&mut self.rig, number).restart(),
        }
    }
}

/// Each fault has a host of its own. Kills come first, so that they end last, when both servers are up.
fn choose_faults(rng: &mut fastrand::Rng) -> Vec<Fault> {
    let count = rng.usize(1..=3);
    let mut faults: Vec<_> = (0..count)
        .map(|_| FAULTS[rng.usize(..FAULTS.len())])
        .collect();
    faults.sort_by_key(|fault| {
        (
            *fault != Fault::Kill,
            FAULTS.iter().position(|other| other == fault),
        )
    });
    faults.dedup_by(|a, b| a == b && matches!(a, Fault::CrashPostgres | Fault::CrashNats));
    faults
}

#[test]
#[ignore = "long: `.ci/slow cluster` runs it"]
fn money_is_conserved_through_every_fault() {
    let number = |name| {
        env::var(name)
            .ok()
            .map(|text| text.trim().parse::<u64>().unwrap())
    };
    let (seed, seconds) = (
        number("QB_CLUSTER_SEED").unwrap_or(1),
        number("QB_CLUSTER_SECONDS").unwrap_or(0),
    );
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let Some(rig) = Rig::spread_out(&postgres) else {
        return;
    };
    let start_host = |proxies: Proxies| (HostProcess::start(&proxies.settings), proxies);
    let hosts: Vec<_> = (0..3)
        .map(|number| start_host(rig.proxies_to(number)))
        .collect();
    // The second client is cut off with the first host, and so goes on sending to a former owner.
    let (observer, direct) = Node::asker(&Settings {
        lease: SHORT_LEASE,
        ..rig.direct.clone()
    });
    let (_neighbour, proxied) = Node::asker(&hosts[0].1.settings);
    let (mut world, mut rng) = (World { hosts, rig }, fastrand::Rng::with_seed(seed));
    let (start, mut totals) = (Instant::now(), [0; 3]);
    for round in
        (0..).take_while(|&round| round < FAULTS.len() || start.elapsed().as_secs() < seconds)
    {
        let (faults, length, only_reads) = match FAULTS.get(round) {
            Some(&fault) => (vec![fault], 2 * SHORT_LEASE, round == 0),
            None => (
                choose_faults(&mut rng),
                SHORT_LEASE * rng.u32(1..=30) / 5,
                rng.bool(),
            ),
        };
        let targets: Vec<_> = faults
            .into_iter()
            .zip((0..3).cycle().skip(round % 3))
            .collect();
        println!("round {round} of seed {seed}: {targets:?} for {length:?}");
        observer.await_even_shares(3);
        let load = Load::run(
            seed << 32 | round as u64,
            &[&direct, &proxied],
            4 * SHORT_LEASE,
            |load| {
                load.await_payments(60);
                for &(fault, host) in &targets {
                    world.begin(fault, host);
                }
                sleep(length / 4);
                // A new owner that writes would make a former owner's commit conflict, even if no epoch were checked.
                load.only_reads.store(only_reads, SeqCst);
                sleep(length * 3 / 4);
                for &(fault, host) in targets.iter().rev() {
                    world.end(fault, host);
                }
                observer.await_even_shares(3);
                load.only_reads.store(false, SeqCst);
                load.await_payments(60);
            },
        );
        check(&load, &direct);
        totals[0] += load.payments.lock().len();
        totals[1] += load.reads.lock().len();
        totals[2] += load.errors().len();
    }
    let [payments, reads, errors] = totals;
    println!(
        "{payments} payments and {reads} reads in {:.0?}, of which {errors} ended in an error",
        start.elapsed()
    );
    assert!(errors > 0, "no fault was noticed");
    for (host, _proxies) in world.hosts {
        host.shut_down();
    }
}
