//! Three hosts under load, while they, their clocks, their connections and the store fail.
//!
//! `QB_CLUSTER_SEEDS` is how many seeds run, and `QB_SEED` replays one.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, Books, NextCredit, REMINDED, Reading};
use crate::size::size;
use crate::world::{Outcome, Process, SECOND, World, ms, seeds};

const LEASE: Duration = SECOND;
const SHARDS: usize = 6;
const KEYS: u64 = 5;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Crash,
    Restart,
    Pause,
    CutNetwork,
    CutStore,
    SlowStore,
    FailCommits,
    LoseMessages,
    SkewClock,
}

const FAULTS: [Fault; 9] = [
    Fault::Crash,
    Fault::Restart,
    Fault::Pause,
    Fault::CutNetwork,
    Fault::CutStore,
    Fault::SlowStore,
    Fault::FailCommits,
    Fault::LoseMessages,
    Fault::SkewClock,
];

struct Run {
    world: World,
    rng: Rng,
    hosts: Vec<Process>,
    client: Process,
    /// Each with its key. Its place is its id.
    payments: Vec<(u64, Outcome<usize>)>,
    /// Each with its key, and how many payments were known to be made before it began.
    reads: Vec<(u64, usize, Outcome<Reading>)>,
}

impl Run {
    fn begin_fault(&mut self, fault: Fault, place: usize, length: Duration) {
        let (sim, host) = (&self.world.sim, self.hosts[place].host.clone());
        match fault {
            Fault::Crash => host.crash(),
            Fault::Restart => host.begin_shutdown(),
            Fault::Pause => host.pause(length),
            Fault::CutNetwork => host.cut_off_from_network(true),
            Fault::CutStore => host.cut_off_from_store(true),
            Fault::SlowStore => host.set_store_latency(length / 2),
            Fault::FailCommits => host.fail_commits(0.5),
            Fault::LoseMessages => sim.lose_messages(0.2),
            Fault::SkewClock if self.rng.bool() => {
                host.set_system_time(host.system_time() + length)
            }
            Fault::SkewClock => host.set_system_time(host.system_time() - length),
        }
    }

    fn end_fault(&mut self, fault: Fault, place: usize) {
        let host = &self.hosts[place].host;
        match fault {
            Fault::Crash | Fault::Restart => self.hosts[place] = self.world.add_host(),
            Fault::CutNetwork => host.cut_off_from_network(false),
            Fault::CutStore => host.cut_off_from_store(false),
            Fault::SlowStore => host.set_store_latency(Duration::ZERO),
            Fault::FailCommits => host.fail_commits(0.0),
            Fault::LoseMessages => self.world.sim.lose_messages(0.0),
            Fault::Pause | Fault::SkewClock => {}
        }
    }

    fn acknowledged(&self, key: u64) -> usize {
        let own = self.payments.iter().filter(|payment| payment.0 == key);
        own.filter_map(|(_, outcome)| outcome.lock().as_ref()?.as_ref().ok().copied())
            .max()
            .unwrap_or(0)
    }

    fn make_request(&mut self, may_write: bool) {
        let (key, to) = (self.rng.u64(..KEYS), self.rng.u64(..KEYS));
        let process = self.hosts.get(self.rng.usize(..4)).unwrap_or(&self.client);
        let account = process.accounts.get(key);
        match self.rng.u8(..10) {
            0..=4 if may_write => {
                let id = self.payments.len() as u64;
                self.payments
                    .push((key, process.begin(account.pay(id, to))));
            }
            // These two keep the entity busy, so that it straggles.
            5 => drop(process.begin(account.ask(NextCredit).timeout(2 * LEASE))),
            6 if may_write => drop(process.begin(account.note_slowly(0, ms(self.rng.u64(..400))))),
            _ => self
                .reads
                .push((key, self.acknowledged(key), process.begin(account.read()))),
        }
    }

    fn load(&mut self, length: Duration, may_write: bool) {
        let end = self.world.sim.elapsed() + length;
        while self.world.sim.elapsed() < end {
            self.make_request(may_write);
            self.world
                .sim
                .advance(ms([0, 1, 20, 150][self.rng.usize(..4)]));
        }
    }

    fn round(&mut self) {
        let (length, first) = (LEASE * self.rng.u32(1..=12) / 4, self.rng.usize(..3));
        let count = self.rng.usize(1..=3);
        let faults = Vec::from_iter(
            (first..first + count).map(|place| (FAULTS[self.rng.usize(..FAULTS.len())], place % 3)),
        );
        self.load(LEASE / 3, true);
        // A fault meets commits that are under way.
        (0..3).for_each(|_| self.make_request(true));
        self.world
            .sim
            .advance(Duration::from_micros(self.rng.u64(..3000)));
        faults
            .iter()
            .for_each(|&(fault, place)| self.begin_fault(fault, place, length));
        // A new owner that writes would make a former owner's commit conflict, even if no epoch were checked.
        let may_write = self.rng.bool();
        self.load(length, may_write);
        faults
            .iter()
            .for_each(|&(fault, place)| self.end_fault(fault, place));
    }

    /// Once no stored event is missing from them.
    fn settled_books(&self) -> Vec<Books> {
        let seed = self.world.sim.seed();
        self.world.sim.advance(2 * LEASE);
        self.world
            .await_even_shares(20 * SECOND, &self.client, 3, SHARDS);
        for _ in 0..60 {
            let read = ask::all((0..KEYS).map(|key| self.client.accounts.get(key).books()));
            if let Ok(all) = self.world.sim.run(read) {
                let payments = all.iter().flat_map(|books| &books.payments);
                let expected: usize = payments
                    .map(|payment| 1 + usize::from(payment.id.is_multiple_of(REMINDED)))
                    .sum();
                if all
                    .iter()
                    .map(|books| books.credits.len() + books.reminders.len())
                    .sum::<usize>()
                    >= expected
                {
                    return all;
                }
            }
            self.world.sim.advance(SECOND);
        }
        panic!("seed {seed}: a key is not served, or a stored event has not come");
    }

    /// Returns how many requests were answered, and how many failed.
    fn check(&self, all: &[Books]) -> [usize; 2] {
        let (seed, mut tally) = (self.world.sim.seed(), [0; 2]);
        for incident in self.world.incidents.lock().iter() {
            assert!(
                !incident.contains("another writer") && !incident.contains("panicked"),
                "seed {seed}: {incident}"
            );
        }
        let mut places = BTreeMap::new();
        for (key, books) in (0..).zip(all) {
            for (count, payment) in (1..).zip(&books.payments) {
                assert_eq!(
                    places.insert(payment.id, (key, count)),
                    None,
                    "seed {seed}: made twice: {payment:?}"
                );
            }
            let mut credits = 0;
            for payer in all {
                let sent = Vec::from_iter(
                    payer
                        .payments
                        .iter()
                        .filter(|payment| payment.to == key)
                        .map(|payment| payment.id),
                );
                assert!(
                    books
                        .credits
                        .iter()
                        .filter(|id| sent.contains(id))
                        .eq(&sent),
                    "seed {seed}: the credits of {key}"
                );
                credits += sent.len();
            }
            assert_eq!(
                books.credits.len(),
                credits,
                "seed {seed}: {key} has credits that nobody paid"
            );
            let mut set = Vec::from_iter(
                books
                    .payments
                    .iter()
                    .map(|payment| payment.id)
                    .filter(|id| id.is_multiple_of(REMINDED)),
            );
            let mut fired = books.reminders.clone();
            set.sort_unstable();
            fired.sort_unstable();
            assert_eq!(fired, set, "seed {seed}: the reminders of {key}");
        }
        for (id, (key, outcome)) in (0..).zip(&self.payments) {
            match (&*outcome.lock(), places.get(&id)) {
                (Some(Ok(count)), found) => assert_eq!(
                    found,
                    Some(&(*key, *count)),
                    "seed {seed}: the acknowledged payment {id}"
                ),
                (Some(Err(error)), Some(_)) => assert!(
                    error.may_have_had_effect() && error.kind() != AskErrorKind::Failed,
                    "seed {seed}: the payment {id} was made after: {error:?}"
                ),
                _ => {}
            }
            tally[usize::from(!matches!(*outcome.lock(), Some(Ok(_))))] += 1;
        }
        for (key, acknowledged, outcome) in &self.reads {
            let Some(Ok(reading)) = &*outcome.lock() else {
                continue;
            };
            let history = &all[*key as usize].payments;
            assert!(
                reading.payments >= *acknowledged,
                "seed {seed}: {reading:?} is older than the acknowledged payment {acknowledged}"
            );
            let last = reading
                .payments
                .checked_sub(1)
                .and_then(|place| history.get(place));
            assert_eq!(
                last.map(|payment| payment.id),
                reading.last_id,
                "seed {seed}: {reading:?} shows a payment that was lost"
            );
            // Only a former owner can store a payment that was handled before a read, and that the read does not show.
            let next = history
                .get(reading.payments)
                .filter(|next| next.at < reading.at);
            assert_eq!(
                next, None,
                "seed {seed}: it was stored behind the back of the owner that gave {reading:?}"
            );
        }
        tally
    }
}

fn run(seed: u64) -> (Vec<Books>, [usize; 2]) {
    let world = World::new(seed, SHARDS, LEASE);
    let mut rng = Rng::with_seed(seed);
    world
        .sim
        .set_network_delay(Duration::ZERO..=ms([1, 30][rng.usize(..2)]));
    let (hosts, client) = (
        (0..3).map(|_| world.add_host()).collect(),
        world.add_client(),
    );
    let mut run = Run {
        world,
        rng,
        hosts,
        client,
        payments: Vec::new(),
        reads: Vec::new(),
    };
    run.round();
    run.round();
    run.load(LEASE / 3, true);
    // A payment that is still on its way would be missing from the books.
    let is_over = |(_, outcome): &(u64, Outcome<usize>)| outcome.lock().is_some();
    for _ in 0..30 {
        let open = run
            .payments
            .iter()
            .filter(|payment| !is_over(payment))
            .count();
        run.world.sim.advance(ms(500));
        if open == 0 {
            break;
        }
    }
    let books = run.settled_books();
    let tally = run.check(&books);
    (books, tally)
}

#[test]
fn money_is_conserved_through_every_fault() {
    let count =
        env::var("QB_CLUSTER_SEEDS").map_or(size(12, 200), |count| count.trim().parse().unwrap());
    let threads = thread::available_parallelism().unwrap().get();
    let share = |first| {
        let tallies = seeds(0..count)
            .skip(first)
            .step_by(threads)
            .map(|seed| run(seed).1);
        tallies.fold([0, 0], |sum, tally| [sum[0] + tally[0], sum[1] + tally[1]])
    };
    let tallies = thread::scope(|scope| {
        let running = Vec::from_iter((0..threads).map(|first| scope.spawn(move || share(first))));
        Vec::from_iter(running.into_iter().map(|thread| thread.join().unwrap()))
    });
    let [answered, failed] =
        [0, 1].map(|kind| tallies.iter().map(|tally| tally[kind]).sum::<usize>());
    println!("{count} seeds: {answered} payments were answered, and {failed} were not");
    assert!(
        count < 100 || answered > 2 * failed && failed > 0,
        "the faults are too mild or too harsh"
    );
}

#[test]
fn one_seed_gives_one_run() {
    for seed in seeds(0..size(2, 10)) {
        assert_eq!(run(seed), run(seed), "seed {seed}");
    }
}
