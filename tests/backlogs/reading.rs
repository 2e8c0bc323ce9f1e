//! Long queues of stored events take time in proportion to their length, and little memory.

use qb_runtime::prelude::*;
use qb_runtime::{Backoff, Store};

use crate::bin::*;
use crate::isolation::until;
use crate::postgres_fixture::Postgres;
use crate::support::*;

fn engine() -> Engine {
    Engine::builder().cores(2).start().unwrap()
}

/// Runs `work` on a store of its own. Returns how many pages of `qb_events` and its indexes the server has looked at.
fn pages_read(server: &Postgres, url: &str, work: impl FnOnce(&Bins)) -> u64 {
    let count = || {
        let sum = "SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relid = 'qb_events'::regclass";
        server.sql(url, sum).parse::<u64>().unwrap()
    };
    let (running, store) = (
        engine(),
        Store::postgres(&format!("{url}&application_name=counted")).unwrap(),
    );
    let before = count();
    work(&Bins::start(&running, &store));
    running.shutdown().into_result().unwrap();
    drop(store);
    // A session reports its counts as it ends.
    until(|| {
        server.sql(
            url,
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'",
        ) == "0"
    });
    count() - before
}

/// With nobody else to read its tables.
fn quiet_server() -> Option<Postgres> {
    Postgres::start_with(&["autovacuum = off"])
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn ten_times_the_postponed_events_or_pending_reminders_cost_ten_times_as_much() {
    let Some(server) = quiet_server() else { return };
    let cost = |count: u64| {
        pages_read(&server, &server.new_url(), |bins| {
            let remind = move |_: &_, ctx: &mut Ctx<Bin>| {
                (0..count).for_each(|number| ctx.remind(&number.to_string(), HOUR, put()))
            };
            bins.turn("full", remind).wait().unwrap();
            let send = move |all: &qb_runtime::Entities<Bin>, _: &mut _| {
                (0..count).for_each(|_| all.get("full").put_when_open());
                all.get("full").open();
            };
            bins.turn("sender", send).wait().unwrap();
            bins.await_handled(count);
        })
    };
    let (small, large) = (cost(2000), cost(20_000));
    assert!(large < 16 * small, "{small} pages, and then {large}");
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn the_events_of_a_sender_that_waits_starve_no_other() {
    #[actor]
    struct Newer(u64);

    #[actor(durable = self.0)]
    impl Newer {
        #[call(wire)]
        fn unheard_of(&mut self) {}

        #[call(wire)]
        fn put(&mut self, _padding: String) {}

        #[call]
        fn flood(&mut self, to: qb_runtime::Entity<Newer>, is_known: bool) -> () {
            (0..20_000).for_each(|_| {
                if is_known {
                    to.send(NewerPut {
                        _padding: String::new(),
                    })
                } else {
                    to.unheard_of()
                }
            });
        }
    }

    crate::stores::on_every_store(|store| {
        let running = engine();
        let bins = running
            .entities::<Newer>("bins")
            .store(store)
            .reserve()
            .unwrap();
        let senders = running
            .entities("senders")
            .store(store)
            .start(|_| Newer(0))
            .unwrap();
        for (sender, is_known) in [(1, false), (1, true), (2, true)] {
            senders
                .get(sender)
                .flood(bins.entities().get("full"), is_known)
                .wait()
                .unwrap();
        }
        drop(bins);
        drop(running);
        let running = engine();
        let bins = Bins::start(&running, store);
        bins.await_handled(20_000);
        assert_eq!(bins.all.get("full").size().wait().unwrap().1, 20_000);
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn many_keys_with_backlogs_or_with_large_events_are_read_within_the_time_limit() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (running, store) = (engine(), Store::postgres(&server.new_url()).unwrap());
    let bins = Bins::start(&running, &store);
    for (count, bytes) in [(1000, 0), (1, 1 << 20)] {
        let goal = bins.handled() + 64 * count;
        let send = |key: u64| {
            bins.turn(&format!("from {key}"), move |all, _| {
                (0..count).for_each(|_| {
                    all.get(key + 64 * count).send(BinPut {
                        _padding: "x".repeat(bytes),
                    })
                });
            })
        };
        ask::all((0..64).map(send)).wait().unwrap();
        bins.await_handled(goal);
    }
    assert_eq!(store.stats().failed_commits(), 0);
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_snapshot_that_stays_open_does_not_make_stored_events_dearer() {
    let Some(server) = quiet_server() else { return };
    let url = server.new_url();
    let cost = |count: u64| {
        pages_read(&server, &url, |bins| {
            for turn in 1..=count / 2000 {
                bins.turn("sender", |all, _| {
                    (0..2000).for_each(|_| all.get("full").send(put()))
                })
                .wait()
                .unwrap();
                bins.await_handled(2000 * turn);
            }
        }) as f64
            / count as f64
    };
    let usual = cost(10_000);
    let mut reader = server.open_session(
        &url,
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM qb_store;",
    );
    until(|| {
        server.sql(&url, "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND backend_xmin IS NOT NULL") == "1"
    });
    cost(100_000);
    let later = cost(10_000);
    assert!(
        later < 2.0 * usual,
        "{usual:.1} pages for each event, and then {later:.1}"
    );
    reader.wait().unwrap();
}

/// The bytes that this process has read from files.
#[cfg(target_os = "linux")]
fn bytes_read() -> u64 {
    let counts = std::fs::read_to_string("/proc/self/io").unwrap();
    counts
        .lines()
        .find_map(|line| line.strip_prefix("rchar: ")?.parse().ok())
        .unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn large_reminders_in_sqlite_make_no_other_load_dearer() {
    crate::isolation::isolated(|| {
        let cost = |bytes: usize| {
            let folder = tempfile::tempdir().unwrap();
            let start = || {
                let running = engine();
                (
                    Bins::start(
                        &running,
                        &Store::sqlite(folder.path().join("test.db")).unwrap(),
                    ),
                    running,
                )
            };
            let (bins, running) = start();
            for key in 0..20 {
                let event = BinPut {
                    _padding: "x".repeat(bytes),
                };
                bins.turn(&format!("{}x", key * 50), move |_, ctx| {
                    ctx.remind("large", HOUR, event)
                })
                .wait()
                .unwrap();
            }
            running.shutdown().into_result().unwrap();
            let ((bins, _running), before) = (start(), bytes_read());
            ask::all((0..1000).map(|key| bins.all.get(key).size()))
                .wait()
                .unwrap();
            bytes_read() - before
        };
        let (small, large) = (cost(1), cost(1 << 20));
        assert!(
            large < small + (64 << 10),
            "{small} bytes were read, and then {large}"
        );
    });
}

#[test]
fn commits_go_on_while_a_long_list_of_events_that_were_set_aside_is_read() {
    #[actor]
    struct Broken(u64);

    #[actor(durable = self.0)]
    impl Broken {
        #[call(wire)]
        fn take(&mut self, _padding: String, #[ctx] ctx: &mut Ctx<Self>) {
            ctx.fail("as planned");
        }

        #[call]
        fn give(&mut self, to: qb_runtime::Entity<Broken>) -> () {
            self.0 += 1;
            to.take("x".repeat(1 << 20));
        }

        #[call]
        fn count(&mut self) -> () {
            self.0 += 1;
        }
    }

    let Some(server) = Postgres::shared() else {
        return;
    };
    let proxy = crate::distant::Proxy::with_round_trip(server.port(), ms(20));
    let store = Store::postgres(&server.by_way_of(&server.new_url(), proxy.port)).unwrap();
    let running = Engine::builder().on_failure(|_| {}).start().unwrap();
    let all = running
        .entities("broken")
        .store(&store)
        .retry(Backoff::exponential(ms(1), ms(1)).attempts(1));
    let all = all.start(|_| Broken(0)).unwrap();
    ask::all((0..24).map(|key| all.get(key).give(all.get(key + 100))))
        .wait()
        .unwrap();
    until(|| store.set_aside().wait().unwrap().len() == 24);
    std::thread::scope(|scope| {
        let (listing, mut writes) = (scope.spawn(|| store.set_aside().wait().unwrap()), 0);
        while !listing.is_finished() {
            all.get(0).count().wait().unwrap();
            writes += 1;
        }
        assert!(writes >= 5, "{writes} writes");
    });
}
