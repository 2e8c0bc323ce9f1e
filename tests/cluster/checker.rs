//! Compares what clients were told with the accounts' histories.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, Books, REMINDED};
use crate::load::Load;
use crate::rig::Accounts;
use crate::support::PATIENCE;

/// Reads all books until two readings agree and no stored event is missing from them, or until that is hopeless.
fn settled_books(load: &Load, accounts: &Accounts) -> Vec<Books> {
    let (start, mut last_count) = (Instant::now(), None);
    loop {
        let is_late = start.elapsed() > PATIENCE / 2;
        match ask::all(load.keys.iter().map(|key| accounts.get(key).books())).wait() {
            Ok(all) => {
                let payments = || all.iter().flat_map(|books| &books.payments);
                let expected = payments().count()
                    + payments()
                        .filter(|payment| payment.id.is_multiple_of(REMINDED))
                        .count();
                let handled: usize = all
                    .iter()
                    .map(|books| books.credits.len() + books.reminders.len())
                    .sum();
                if is_late || last_count.replace(expected) == Some(expected) && handled >= expected
                {
                    return all;
                }
            }
            Err(error) => assert!(!is_late, "the accounts are not served again: {error}"),
        }
        thread::sleep(Duration::from_millis(50));
    }
}

pub fn check(load: &Load, accounts: &Accounts) {
    let all = settled_books(load, accounts);
    check_errors(load);
    check_payments(load, &all);
    check_reads(load, &all);
    check_stored_events(load, &all);
    assert_eq!(
        all.iter().map(|books| books.balance).sum::<i64>(),
        0,
        "money is not conserved"
    );
}

/// An entity whose state cannot be loaded fails. One that finds its state changed has had a rival.
fn check_errors(load: &Load) {
    use AskErrorKind::{Failed, TimedOut, Unavailable, Uncertain};
    for error in load.errors() {
        assert!(
            !error.to_string().contains("another writer"),
            "two hosts have committed for one key: {error}"
        );
        assert!(
            matches!(error.kind(), Failed | TimedOut | Unavailable | Uncertain),
            "{error:?}"
        );
    }
}

fn check_payments(load: &Load, all: &[Books]) {
    let mut places = HashMap::new();
    for (account, books) in all.iter().enumerate() {
        for (place, payment) in books.payments.iter().enumerate() {
            assert_eq!(
                places.insert(payment.id, (account, place + 1)),
                None,
                "made twice: {payment:?}"
            );
        }
    }
    for paid in load.payments.lock().iter() {
        let (id, found) = (paid.id, places.remove(&paid.id));
        match &paid.outcome {
            Ok(place) => assert_eq!(
                found,
                Some((paid.account, *place)),
                "the acknowledged payment {id}"
            ),
            Err(error)
                if matches!(
                    error.kind(),
                    AskErrorKind::TimedOut | AskErrorKind::Uncertain
                ) => {}
            Err(error) => assert_eq!(found, None, "the payment {id} was made after: {error}"),
        }
    }
    assert!(places.is_empty(), "nobody asked for {places:?}");
}

fn check_reads(load: &Load, all: &[Books]) {
    for read in load.reads.lock().iter() {
        let Ok(reading) = &read.outcome else { continue };
        let (key, history) = (&load.keys[read.account], &all[read.account].payments);
        assert!(
            reading.payments >= read.acknowledged,
            "{key}: {reading:?} is older than the acknowledged payment {}",
            read.acknowledged
        );
        let last = reading
            .payments
            .checked_sub(1)
            .and_then(|place| history.get(place));
        assert_eq!(
            last.map(|payment| payment.id),
            reading.last_id,
            "{key}: {reading:?} shows a payment that was lost"
        );
        // Only a former owner can store a payment that was handled before a read, and that the read does not show.
        if let Some(next) = history.get(reading.payments) {
            assert!(
                next.at >= reading.at,
                "{key}: {next:?} was stored behind the back of the owner that gave {reading:?}"
            );
        }
    }
}

fn check_stored_events(load: &Load, all: &[Books]) {
    for (key, books) in load.keys.iter().zip(all) {
        let mut expected = 0;
        for payer in all {
            let sent: Vec<_> = payer
                .payments
                .iter()
                .filter(|payment| payment.to == *key)
                .map(|payment| payment.id)
                .collect();
            let received: Vec<_> = books
                .credits
                .iter()
                .copied()
                .filter(|id| sent.contains(id))
                .collect();
            assert_eq!(received, sent, "{key}: the credits from one payer");
            expected += sent.len();
        }
        assert_eq!(
            books.credits.len(),
            expected,
            "{key} has credits that nobody paid"
        );
        let mut set: Vec<_> = books
            .payments
            .iter()
            .map(|payment| payment.id)
            .filter(|id| id.is_multiple_of(REMINDED))
            .collect();
        let mut fired = books.reminders.clone();
        set.sort_unstable();
        fired.sort_unstable();
        assert_eq!(fired, set, "{key}: the reminders");
    }
}
