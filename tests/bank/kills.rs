//! The bank is killed under load again and again, and its clients retry.
//!
//! `QB_KILLS` sets how often. `QB_SEED` repeats a run's payments, but not its timing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{array, env, io, thread};

use rusqlite::Connection;
use serde_json::json;

use crate::server::{Client, Server, on_sqlite};
use crate::support::servers::ANY_PORT;
use crate::support::{Process, eventually};

/// Each has one client that pays from it. The account after them has a standing order to account 0.
const PAYERS: usize = 16;
const ACCOUNTS: usize = PAYERS + 1;
/// So little that some payments are declined.
const OPENING: u64 = 500;
const OPENING_FOR_STANDING_ORDER: u64 = 1_000_000_000;

/// An account's totals, which only ever grow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Totals {
    paid_in: u64,
    paid_out: u64,
}

impl Totals {
    fn read(client: &mut Client, account: usize) -> io::Result<Self> {
        let (status, statement) = client.try_request(&format!("GET /accounts/{account}"), "")?;
        assert_eq!(status, 200, "{statement}");
        let [balance, paid_in, paid_out] =
            ["balance", "paid_in", "paid_out"].map(|field| statement[field].as_u64().unwrap());
        assert_eq!(balance, paid_in - paid_out);
        Ok(Self { paid_in, paid_out })
    }

    /// Takes a later reading, which must not have lost what this one showed.
    fn advance(&mut self, client: &mut Client, account: usize) -> io::Result<()> {
        let later = Self::read(client, account)?;
        assert!(
            later.paid_in >= self.paid_in && later.paid_out >= self.paid_out,
            "account {account} showed {self:?}, and later {later:?}"
        );
        *self = later;
        Ok(())
    }
}

struct Payer {
    account: usize,
    random: fastrand::Rng,
    /// The payee and the amount of a payment that has had no answer. It is sent again with the same id.
    unanswered: Option<(usize, u64)>,
    paid: u64,
    declined: u64,
    paid_to: [u64; ACCOUNTS],
    /// What the answers have shown of this account.
    shown: Totals,
}

impl Payer {
    fn pay(&mut self, client: &mut Client) -> io::Result<()> {
        let (to, amount) = *self
            .unanswered
            .get_or_insert_with(|| (self.random.usize(..PAYERS), self.random.u64(1..=100)));
        let id = (self.paid + self.declined).to_string();
        let body = json!({"id": id, "to": to.to_string(), "amount": amount});
        let request = format!("POST /accounts/{}/payments", self.account);
        match client.try_request(&request, &body.to_string())? {
            (200, receipt) => {
                self.paid += 1;
                // The opening deposit was the first order.
                assert_eq!(receipt["number"], self.paid + 1, "{request} {body}");
                self.paid_to[to] += amount;
                self.shown.paid_out += amount;
                self.shown.paid_in = receipt["balance"].as_u64().unwrap() + self.shown.paid_out;
            }
            (422, _) => self.declined += 1,
            other => panic!("{request} {body}: {other:?}"),
        }
        self.unanswered = None;
        Ok(())
    }
}

fn open_accounts(client: &mut Client) {
    let deposits = [OPENING; PAYERS].into_iter();
    for (account, amount) in deposits.chain([OPENING_FOR_STANDING_ORDER]).enumerate() {
        let deposit = json!({"id": "opening", "amount": amount});
        client.expect_ok(&format!("POST /accounts/{account}/deposits"), deposit);
    }
    let order = json!({"id": "set", "to": "0", "amount": 1, "every_ms": 10});
    client.expect_ok(&format!("PUT /accounts/{PAYERS}/standing-order"), order);
}

/// Pays and reads on every connection, and kills the server once it has given this many answers.
fn load_and_kill(mut server: Server, payers: &mut [Payer], shown: &mut [Totals], answers: u64) {
    let answered = &AtomicU64::new(0);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for payer in payers {
            let mut client = server.connect();
            threads.push(scope.spawn(move || {
                while payer.pay(&mut client).is_ok() {
                    answered.fetch_add(1, Ordering::Relaxed);
                }
            }));
        }
        // Readers see payments that their payers have not heard of yet.
        for (account, totals) in shown.iter_mut().enumerate() {
            let mut client = server.connect();
            threads
                .push(scope.spawn(move || while totals.advance(&mut client, account).is_ok() {}));
        }
        let has_ended = || threads.iter().any(|thread| thread.is_finished());
        eventually("enough payments are answered", || {
            has_ended() || answered.load(Ordering::Relaxed) >= answers
        });
        let has_ended_early = has_ended();
        server.process.kill();
        assert!(!has_ended_early, "{:?}", server.process.finish());
    });
}

/// Checks, before any retry could hide a loss, that all that was shown is still there. Returns how many payments were
/// stored and not answered.
fn check_recovery(client: &mut Client, payers: &[Payer], shown: &mut [Totals]) -> usize {
    for (account, totals) in shown.iter_mut().enumerate() {
        totals.advance(client, account).unwrap();
    }
    let is_stored_unanswered = |payer: &&Payer| {
        let mut stored = payer.shown;
        stored.advance(client, payer.account).unwrap();
        let extra = stored.paid_out - payer.shown.paid_out;
        assert!(
            extra == 0 || payer.unanswered.is_some_and(|(_, amount)| amount == extra),
            "account {} has paid {extra} that nobody ordered",
            payer.account
        );
        extra > 0
    };
    payers.iter().filter(is_stored_unanswered).count()
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn sigkill_under_load_loses_no_payment_and_repeats_none() {
    let kills = setting("QB_KILLS").unwrap_or(5);
    let seed = setting("QB_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("QB_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bank.db");
    let start = || Server::start(on_sqlite(&file).args(["--timeout-ms", "60000"]));
    let mut payers: [Payer; PAYERS] = array::from_fn(|account| Payer {
        account,
        random: random.fork(),
        unanswered: None,
        paid: 0,
        declined: 0,
        paid_to: [0; ACCOUNTS],
        shown: Totals::default(),
    });
    let mut shown = [Totals::default(); ACCOUNTS];
    let (mut retried, mut stored_unanswered, mut kills_at_start) = (0, 0, 0);

    let mut server = start();
    let began = Instant::now();
    open_accounts(&mut server.connect());
    for kill in 0..kills {
        load_and_kill(server, &mut payers, &mut shown, random.u64(1..200));
        if kill % 4 == 0 {
            // Once more, while it recovers the file and delivers the stored events.
            let starting = Process::start(on_sqlite(&file).arg(ANY_PORT));
            thread::sleep(Duration::from_micros(random.u64(..40_000)));
            drop(starting);
            kills_at_start += 1;
        }
        server = start();
        stored_unanswered += check_recovery(&mut server.connect(), &payers, &mut shown);
        retried += payers.iter().flat_map(|payer| payer.unanswered).count();
    }

    let mut client = server.connect();
    for payer in &mut payers {
        payer.pay(&mut client).unwrap();
    }
    let cancel = format!("DELETE /accounts/{PAYERS}/standing-order");
    client.expect_ok(&cancel, json!({"id": "cancel"}));
    let database = Connection::open(&file).unwrap();
    eventually("every stored event has been handled", || {
        let count = database.query_one("SELECT count(*) FROM qb_events", [], |row| row.get(0));
        count == Ok(0)
    });
    let standing = Totals::read(&mut client, PAYERS).unwrap().paid_out;
    for payer in &payers {
        let received: u64 = payers.iter().map(|from| from.paid_to[payer.account]).sum();
        let expected = Totals {
            paid_in: OPENING + received + if payer.account == 0 { standing } else { 0 },
            paid_out: payer.paid_to.iter().sum(),
        };
        let found = Totals::read(&mut client, payer.account).unwrap();
        assert_eq!(found, expected, "account {}", payer.account);
    }
    let money: u64 = (0..ACCOUNTS)
        .map(|account| client.balance(&account.to_string()))
        .sum();
    assert_eq!(money, PAYERS as u64 * OPENING + OPENING_FOR_STANDING_ORDER);
    let integrity = database.query_one("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(integrity, Ok("ok".to_owned()));

    let paid: u64 = payers.iter().map(|payer| payer.paid).sum();
    let declined: u64 = payers.iter().map(|payer| payer.declined).sum();
    println!(
        "{kills} kills under load and {kills_at_start} at a start, in {:.1?}: {paid} payments made, {declined} declined, \
         {standing} by standing order; {retried} retried, of which {stored_unanswered} had been stored",
        began.elapsed()
    );
    assert!(paid > 0 && standing > 0);
    // A long run in which no kill fell between a commit and its answer has not tested the request ids.
    assert!(kills < 100 || stored_unanswered > 0);
}
