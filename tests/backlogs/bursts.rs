//! A burst of loads or writes, a bad row or a busy core takes no other key's service away.

use std::pin::pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Waker};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskErrorKind, Store};

use crate::bin::*;
use crate::distant::Proxy;
use crate::isolation::until;
use crate::postgres_fixture::Postgres;
use crate::support::*;

fn engine() -> Engine {
    Engine::builder().cores(2).start().unwrap()
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn cold_keys_with_large_states_are_all_served_by_a_distant_store_and_commits_go_on() {
    const KEYS: u64 = 1200;
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, filler) = (server.new_url(), engine());
    let bins = Bins::start(&filler, &Store::postgres(&url).unwrap());
    ask::all((0..KEYS).map(|key| bins.all.get(key).fill(66_000)))
        .wait()
        .unwrap();
    filler.shutdown().into_result().unwrap();
    let proxy = Proxy::with_round_trip(server.port(), ms(20));
    let store = Store::postgres(&server.by_way_of(&url, proxy.port)).unwrap();

    let running = engine();
    let bins = Bins::start(&running, &store);
    bins.all.get("bystander").fill(1).wait().unwrap();
    let reads = ask::all((0..700).map(|key| bins.all.get(key).size().map(|size| size.0).boxed()));
    let sizes = std::thread::scope(|scope| {
        let reading = scope.spawn(|| reads.wait());
        bins.all.get("bystander").fill(2).wait().unwrap();
        reading.join().unwrap().unwrap()
    });
    assert_eq!(sizes, [66_000; 700]);
    running.shutdown().into_result().unwrap();

    let running = engine();
    let bins = Bins::start(&running, &store);
    bins.turn("sender", |all, _| {
        (0..KEYS).for_each(|key| all.get(key).send(put()))
    })
    .wait()
    .unwrap();
    bins.await_handled(KEYS);
    assert_eq!(store.stats().failed_commits(), 0);
}

#[test]
fn loads_that_queue_for_longer_than_the_time_limit_are_served_and_a_write_does_not_wait_for_them() {
    let (sim, store) = (Sim::new(1), Store::memory());
    let bins = Bins::start(&sim, &store);
    sim.run(bins.all.get("bystander").fill(1)).unwrap();
    sim.set_store_latency(ms(500));
    (0..10_000).for_each(|key| bins.all.get(key).send(put()));
    sim.run(bins.all.get("bystander").fill(2).timeout(ms(3500)))
        .unwrap();
    assert!(bins.handled() < 2000);
    let sizes = sim
        .run(ask::all((0..10_000).map(|key| bins.all.get(key).size())))
        .unwrap();
    assert!(sizes.iter().all(|size| size.1 == 1) && sim.elapsed() > ms(20_000));
}

#[test]
fn writes_that_are_too_slow_for_one_commit_are_all_stored() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, running) = (server.new_url(), engine());
    let bins = Bins::start(&running, &Store::postgres(&url).unwrap());
    server.sql(
        &url,
        "CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.25); RETURN NEW; END $$;
        CREATE TRIGGER slowly BEFORE INSERT ON qb_state FOR EACH ROW EXECUTE FUNCTION slowly()",
    );
    ask::all((0..24).map(|key| bins.all.get(key).fill(1)))
        .wait()
        .unwrap();
}

#[test]
fn a_commit_has_a_bound_in_bytes() {
    let (sim, store) = (Sim::new(1), Store::memory());
    let bins = Bins::start(&sim, &store);
    sim.run(ask::all((0..12).map(|key| bins.all.get(key).fill(1 << 20))))
        .unwrap();
    assert!(store.stats().commits() >= 4, "{:?}", store.stats());
}

#[test]
fn a_row_that_is_locked_or_refused_fails_only_its_entity_and_batches_join_again() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let (url, running) = (server.new_url(), engine());
    let store = Store::postgres(&url).unwrap();
    let bins = Bins::start(&running, &store);
    let fill = |keys: u64, bytes| {
        ask::all(
            (0..keys)
                .map(|key| bins.all.get(key).fill(bytes).settled())
                .collect::<Vec<_>>(),
        )
    };
    assert!(fill(3000, 1).wait().unwrap().iter().all(Result::is_ok));

    // As with a full disk, every write fails for a while.
    server.sql(
        &url,
        "ALTER TABLE qb_state ADD CONSTRAINT full_disk CHECK (false) NOT VALID",
    );
    let outcomes = std::thread::scope(|scope| {
        let writing = scope.spawn(|| fill(3000, 2).wait().unwrap());
        until(|| store.stats().failed_commits() > 25);
        let before = store.stats().commits();
        server.sql(&url, "ALTER TABLE qb_state DROP CONSTRAINT full_disk");
        let outcomes = writing.join().unwrap();
        assert!(store.stats().commits() - before < 60, "{:?}", store.stats());
        outcomes
    });
    assert!(outcomes.iter().all(Result::is_ok));

    let mut locker = server.open_session(
        &url,
        "BEGIN; SELECT FROM qb_state WHERE key = '7' FOR UPDATE;",
    );
    until(|| {
        server.sql(&url, "SELECT count(*) FROM (SELECT FROM qb_state WHERE key = '7' FOR UPDATE SKIP LOCKED) free") == "0"
    });
    let failed = (0..)
        .zip(fill(200, 3).wait().unwrap())
        .filter_map(|(key, outcome)| Some((key, outcome.err()?.kind())));
    assert_eq!(Vec::from_iter(failed), [(7, AskErrorKind::Uncertain)]);
    locker.wait().unwrap();
}

#[actor]
struct Blocker;

#[actor]
impl Blocker {
    #[call]
    fn block(&self, code: Box<dyn FnOnce() + Send>) {
        code();
    }
}

#[test]
fn a_write_that_is_confirmed_while_its_core_is_busy_beyond_the_time_limit_is_answered() {
    let (running, store) = (Engine::builder().cores(1).start().unwrap(), Store::memory());
    let (bins, blocker) = (Bins::start(&running, &store), running.spawn(Blocker));
    let write = bins.turn("writer", move |all, _| all.get("other").send(put()));
    bins.all.get("writer").size().wait().unwrap();
    let barrier = Arc::new(Barrier::new(2));
    let begun = barrier.clone();
    blocker.block(Box::new(move || _ = begun.wait()));
    // The write and the long events behind it are in the core's queue before it takes any.
    let mut writing = pin!(write.into_future());
    let mut poll = || {
        writing
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .map(Result::unwrap)
    };
    assert!(poll().is_pending());
    (0..11).for_each(|_| blocker.block(Box::new(|| std::thread::sleep(Duration::from_secs(1)))));
    barrier.wait();
    until(|| poll().is_ready());
}

#[test]
fn a_blocked_core_holds_back_no_reminder_of_another() {
    const KEYS: u64 = 2000;
    let (running, store) = (engine(), Store::memory());
    let bins = Bins::start(&running, &store);
    let on_first_core = Arc::new(std::sync::atomic::AtomicU64::new(0));
    let due = std::time::SystemTime::now() + Duration::from_secs(2);
    let remind = |key: u64| {
        let count = on_first_core.clone();
        bins.turn(&key.to_string(), move |_, ctx| {
            count.fetch_add(
                u64::from(ctx.core() == 0),
                std::sync::atomic::Ordering::SeqCst,
            );
            ctx.remind(
                "put",
                due.duration_since(ctx.system_time()).unwrap_or_default(),
                put(),
            );
        })
    };
    ask::all((0..KEYS).map(remind)).wait().unwrap();
    let barrier = Arc::new(Barrier::new(2));
    let release = barrier.clone();
    running
        .spawn_on(0, || Blocker)
        .block(Box::new(move || _ = release.wait()));
    until(|| bins.handled() >= KEYS - on_first_core.load(std::sync::atomic::Ordering::SeqCst));
    barrier.wait();
    bins.await_handled(KEYS);
}
