//! One run: stir the engine from outside, end it in one of three ways, and audit the books.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{mem, panic, thread};

use qb_runtime::prelude::*;
use qb_runtime::{Builder, DeadLetter, EngineHandle, OnPanic};

use crate::asks::{Asker, note_end};
use crate::closing::{OpenRequests, is_for_a_clerk};
use crate::driver::{Driver, Start, wait_out};
use crate::ledger::{Books, Duty, Ledger, Sender};
use crate::node::{BigNote, Note, Picky, Query, Release, SlowNote};
use crate::producers::Producers;
use crate::sockets::{Incidents, Network};
use crate::world::World;

/// Panics in the runtime's own code, which it may well have contained. Those of the cores' threads are shared.
static PANICS_ON_CORES: AtomicU64 = AtomicU64::new(0);
thread_local!(static PANICS_HERE: Cell<u64> = const { Cell::new(0) });

fn unplanned_panics() -> u64 {
    static COUNTING: Once = Once::new();
    COUNTING.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS_HERE.set(PANICS_HERE.get() + 1);
            if thread::current().name().unwrap_or("").starts_with("qb-") {
                PANICS_ON_CORES.fetch_add(1, Ordering::SeqCst);
            }
            print(panic);
        }));
    });
    PANICS_HERE.get() + PANICS_ON_CORES.load(Ordering::SeqCst)
}

struct Replay(u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the chaos failed; replay it with QB_SEED={}", self.0);
        }
    }
}

pub fn run(seed: u64, start: Start) -> Books {
    play(seed, start, false).0
}

pub fn run_with_sockets(seed: u64) -> (Books, Incidents) {
    play(seed, Driver::simulator, true)
}

fn play(seed: u64, start: Start, has_sockets: bool) -> (Books, Incidents) {
    let (_replay, panics_before) = (Replay(seed), unplanned_panics());
    let (mut dice, ledger) = (fastrand::Rng::with_seed(seed), Ledger::default());
    let timeout = Duration::from_micros([0, 300, 5_000_000, 5_000_000][dice.usize(..4)]);
    let builder = builder(&mut dice, ledger.clone()).shutdown_timeout(timeout);
    let driver = start(seed, builder);
    let engine = driver.handle();
    let world = World::new(dice, ledger.clone(), engine.cores());
    let audit = |stage: &str, complaint: Option<String>| {
        let violations = ledger.books().violations.clone();
        assert!(violations.is_empty(), "{stage}: {violations:#?}");
        assert_eq!(unplanned_panics(), panics_before, "the runtime panicked");
        assert_eq!(complaint, None, "{stage}");
    };

    let mut producers = Producers::default();
    let network = stir(&world, &driver, &mut producers, has_sockets);
    let has_no_roots = !world.ends_abruptly && world.one_in(2);
    if !world.ends_abruptly {
        world.calm_down();
        if let Some((network, sim)) = network.as_ref().zip(driver.sim()) {
            network.calm_down(sim);
        }
        let complaint = driver.run_out(|| {
            producers.poll(&world);
            let on_the_network = || network.as_ref()?.unrest(driver.sim()?);
            on_the_network().or(unrest(&world, &engine))
        });
        audit("at rest", complaint);
    }
    if has_no_roots {
        network.as_ref().inspect(|network| network.stop());
        let complaint = driver.run_out(|| survivors(&world, &engine));
        audit("without roots", complaint);
    }
    let requests = OpenRequests::send(&world, &driver, timeout);
    let report = driver.shutdown();
    let mut failures = report.failures().iter().map(ToString::to_string);
    audit("shutting down", failures.find(|why| why.contains("stuck")));
    let has_failed = |core| engine.stats().core(core).has_failed();
    let failed_cores = (0..engine.cores()).filter(|&core| has_failed(core)).count();
    let complaint = requests.complaint(&world, &report, has_no_roots, failed_cores > 0);
    audit("open requests", complaint);
    // The shutdown has woken all that still waited. One that it has not keeps its token.
    producers.poll(&world);

    // Addresses still work: they give dead letters and errors.
    world.calm_down();
    world.send_something(Sender::Driver, &engine);
    let _ended = pollster::block_on(outside_asker(&world).any_ask().into_future());
    world.cancel_reservations();
    audit("closed", wait_out(|| leftovers(&world, &engine)));

    let incidents = network.map(Network::audit).unwrap_or_default();
    let stats = engine.stats();
    drop((world, engine));
    let still_held = || (ledger.holders() > 1).then(|| "a closure is never freed".to_owned());
    audit("dropped", wait_out(still_held));
    let mut books = mem::take(&mut *ledger.books());
    assert_eq!(stats.dead_letters(), books.tally.dead_letters);
    books.tally.restarts = stats.restarts();
    books.tally.failed_cores = failed_cores as u64;
    (books, incidents)
}

fn builder(dice: &mut fastrand::Rng, ledger: Ledger) -> Builder {
    use OnPanic::{StopActor, StopCore, StopEngine};
    Engine::builder()
        .cores(dice.usize(1..5))
        .on_panic([StopActor, StopActor, StopCore, StopCore, StopEngine][dice.usize(..5)])
        .on_failure(|_| ())
        .on_dead_letter(move |letter| sign_for(&ledger, letter))
}

fn sign_for(ledger: &Ledger, letter: DeadLetter) {
    ledger.books().tally.dead_letters += 1;
    ledger.books().letters_for_clerks += u64::from(is_for_a_clerk(letter.event()));
    let target = letter.target();
    let stamp = (letter.downcast().map(|Note(stamp)| stamp))
        .or_else(|letter| letter.downcast().map(|BigNote(stamp, _)| stamp))
        .or_else(|letter| letter.downcast().map(|SlowNote(stamp)| stamp))
        .or_else(|letter| letter.downcast().map(|Picky(stamp)| stamp))
        .or_else(|letter| letter.downcast().map(|Query { stamp, .. }| stamp));
    if let Ok(stamp) = stamp {
        ledger.books().note_destination(stamp.to, target);
        stamp.token.use_up();
    }
}

fn outside_asker(world: &Arc<World>) -> Asker {
    Asker {
        world: world.clone(),
        from: Sender::Driver,
        is_on_a_core: false,
        avoids: None,
    }
}

fn stir(
    world: &Arc<World>,
    driver: &Driver,
    producers: &mut Producers,
    has_sockets: bool,
) -> Option<Network> {
    let engine = driver.handle();
    // Actors begin to pick addresses as soon as they start, and need one besides their own.
    for _ in 0..2 {
        world.introduce(engine.reserve().addr());
    }
    (0..world.roll(2..6)).for_each(|_| world.spawn_root(&engine));
    let sim = driver.sim().filter(|_| has_sockets);
    let network = sim.map(|sim| Network::new(world, sim));
    for _ in 0..world.roll(5..60) {
        if let Some((network, sim)) = network.as_ref().zip(sim) {
            network.stir(sim);
        }
        match (world.roll(0..200), driver) {
            (0, Driver::Simulator(sim)) => sim.fail_core(world.roll(0..world.cores)),
            (1..8, Driver::Simulator(sim)) => sim.fail(world.anybody().id(), "planned"),
            (8, _) => engine.begin_shutdown(),
            (9..15, _) => world.end_somebody(),
            (15..30, _) => world.spawn_root(&engine),
            (30..40, _) => world.settle_a_reservation(),
            (40..50, _) => driver.pause(world.delay()),
            // It returns in the midst of things, even on the simulator.
            (50..90, _) => drop(driver.run(outside_asker(world).any_ask().timeout(world.delay()))),
            (90..110, _) => detach_an_ask(world),
            (110..120, _) => (0..world.roll(1..8)).for_each(|_| producers.add(world)),
            (120..128, _) => producers.let_one_give_up(world),
            (128..134, _) => producers.poll(world),
            _ => world.send_something(Sender::Driver, &engine),
        }
    }
    network
}

fn detach_an_ask(world: &Arc<World>) {
    let (ask, to) = (outside_asker(world).any_ask(), world.anybody());
    let end = world.ledger.token(Duty::Ending { owner: None });
    let world = world.clone();
    ask.send_to(to, move |result| {
        note_end(&world, &end, &result);
        Note(world.stamp(Sender::Unordered, to))
    });
}

/// Removes every reason to wait, and says what has not come to rest yet.
fn unrest(world: &World, engine: &EngineHandle) -> Option<String> {
    world.cancel_reservations();
    engine.broadcast(Release);
    let (stats, books) = (engine.stats(), world.ledger.books());
    let values = books.live_values();
    books.unfinished_business().or_else(|| {
        (stats.pending_asks() > 0 || stats.actors() != values)
            .then(|| format!("{values} actor values, but {stats:?}"))
    })
}

/// Stops the roots, which has to end everything.
fn survivors(world: &World, engine: &EngineHandle) -> Option<String> {
    let roots = world.roots.lock().clone();
    roots.into_iter().for_each(Addr::stop);
    leftovers(world, engine)
}

fn leftovers(world: &World, engine: &EngineHandle) -> Option<String> {
    let (stats, subscribers) = (engine.stats(), world.topic.subscribers());
    world.ledger.books().leftover().or_else(|| {
        (stats.actors() + stats.pending_asks() + stats.timers() + subscribers > 0)
            .then(|| format!("{subscribers} subscribers, {stats:?}"))
    })
}
