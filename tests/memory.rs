//! The resident memory of a whole process: at rest, in a storm of failures and under overload.
#![cfg(target_os = "linux")]

mod isolation;

use std::ops::Range;
use std::thread;
use std::time::Duration;

use isolation::{isolated, until};
use procfs::process::{Process, Status};
use qb_runtime::AskErrorKind;
use qb_runtime::prelude::*;

const MIB: u64 = 1 << 20;

fn status() -> Status {
    Process::myself().unwrap().status().unwrap()
}

fn resident() -> u64 {
    status().vmrss.unwrap() * 1024
}

fn peak_resident() -> u64 {
    status().vmhwm.unwrap() * 1024
}

#[event(reply = u64)]
struct Get;

#[actor]
struct Idler(u64);

#[actor]
impl Idler {
    #[on]
    fn get(&self, _: Get) -> u64 {
        self.0
    }
}

#[event(reply = ())]
struct SpawnChildren(u64);

#[actor]
struct Parent;

#[actor]
impl Parent {
    #[on]
    fn spawn(&self, SpawnChildren(count): SpawnChildren, ctx: &mut Ctx<Self>) {
        for number in 0..count {
            ctx.spawn(Idler(number));
        }
    }
}

/// Spawns a million idle actors, a thousand to a call, and checks what each costs.
fn assert_idle_actors_are_small(engine: Engine, spawn_thousand: impl Fn(&Engine)) {
    const ACTORS: u64 = 1_000_000;
    let before = resident();
    (0..ACTORS / 1000).for_each(|_| spawn_thousand(&engine));
    until(|| engine.stats().actors() as u64 >= ACTORS);
    let overhead = (resident() - before) as f64 / ACTORS as f64 - size_of::<Idler>() as f64;
    eprintln!("{overhead:.1} bytes beyond the fields");
    assert!(overhead <= 64.0);
    engine.shutdown().into_result().unwrap();
}

#[test]
fn an_idle_actor_takes_at_most_64_bytes_beyond_its_fields() {
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        assert_idle_actors_are_small(engine, |engine| {
            let last = (0..1000)
                .map(|number| engine.spawn(Idler(number)))
                .fold(None, |_, idler| Some(idler));
            assert_eq!(last.unwrap().ask(Get).wait().unwrap(), 999);
        });
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn an_idle_child_takes_at_most_64_bytes_beyond_its_fields() {
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        let parent = engine.spawn(Parent);
        assert_idle_actors_are_small(engine, |_| parent.ask(SpawnChildren(1000)).wait().unwrap());
    });
}

#[test]
fn a_process_with_an_idle_engine_of_64_cores_is_under_16_mib() {
    isolated(|| {
        let engine = Engine::builder().cores(64).start().unwrap();
        for core in 0..64 {
            engine.spawn_on(core, || Idler(0)).started().wait().unwrap();
        }
        let resident = resident();
        eprintln!("{resident} bytes resident");
        assert!(resident < 16 * MIB);
    });
}

#[event(reply = u64)]
struct Square(u64);

fn is_poison(number: u64) -> bool {
    // One in a hundred, shifted after each turn of the workers so that all of them panic.
    (number + number / 1000).is_multiple_of(100)
}

#[actor]
struct Worker;

#[actor]
impl Worker {
    #[on]
    fn square(&self, Square(number): Square) -> u64 {
        assert!(!is_poison(number), "poison {number}");
        number * number
    }
}

/// Is answered with how many of these numbers failed, once each has its outcome.
#[event(reply = u64)]
struct Storm(Range<u64>);

#[actor]
struct Client {
    workers: Vec<Addr<Worker>>,
    numbers: Range<u64>,
    open: u32,
    failed: u64,
    reply: Option<Reply<u64>>,
}

#[actor]
impl Client {
    #[on]
    fn storm(&mut self, Storm(numbers): Storm, reply: Reply<u64>, ctx: &mut Ctx<Self>) {
        (self.numbers, self.failed, self.reply) = (numbers, 0, Some(reply));
        (0..250).for_each(|_| self.ask_next(ctx));
    }

    fn ask_next(&mut self, ctx: &mut Ctx<Self>) {
        let Some(number) = self.numbers.next() else {
            return;
        };
        self.open += 1;
        let worker = self.workers[number as usize % self.workers.len()];
        worker
            .ask(Square(number))
            .on_reply(ctx, move |client, outcome, ctx| {
                match outcome {
                    Ok(square) => assert_eq!(square, number * number),
                    Err(error) => {
                        assert_eq!(error.kind(), AskErrorKind::Failed);
                        assert_eq!(
                            error.failure().unwrap().message(),
                            format!("poison {number}")
                        );
                        client.failed += 1;
                    }
                }
                client.open -= 1;
                client.ask_next(ctx);
                if client.open == 0 {
                    client.reply.take().unwrap().send(client.failed);
                }
            });
    }
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn in_a_storm_of_panics_every_ask_ends_and_memory_stays_level() {
    isolated(|| {
        let loud = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !panic
                .payload_as_str()
                .is_some_and(|message| message.starts_with("poison"))
            {
                loud(panic);
            }
        }));
        let engine = Engine::builder()
            .cores(4)
            .on_failure(|_| ())
            .start()
            .unwrap();
        let policy = || Restart::on_failure().limit(100, Duration::from_secs(10));
        let workers: Vec<_> = (0..1000)
            .map(|_| engine.supervise(policy(), || Worker))
            .collect();
        let clients = [0; 4].map(|_| {
            engine.spawn(Client {
                workers: workers.clone(),
                numbers: 0..0,
                open: 0,
                failed: 0,
                reply: None,
            })
        });
        let storm = |from: u64, each: u64| -> u64 {
            let starts = (from..).step_by(each as usize);
            let shares = clients
                .iter()
                .zip(starts)
                .map(|(client, start)| client.ask(Storm(start..start + each)));
            ask::all(shares).wait().unwrap().into_iter().sum()
        };
        let mut failed = storm(0, 50_000);
        let warm = resident();
        failed += storm(200_000, 200_000);
        let after = resident();
        eprintln!("{warm} bytes after the warm-up, {after} at the end");
        assert_eq!(failed, 10_000);
        assert!(after <= warm + warm / 10);
        until(|| engine.stats().restarts() == 10_000);
        engine.shutdown().into_result().unwrap();
    });
}

#[event]
struct Chunk<P: Payload>(u64, P);

trait Payload: AsRef<[u8]> + Send + 'static {}

impl<P: AsRef<[u8]> + Send + 'static> Payload for P {}

/// Takes 25 nanoseconds a byte, which is some hundred times what it takes to write one.
#[actor]
struct Consumer<P: Payload> {
    received: u64,
    last: Option<P>,
}

#[actor]
impl<P: Payload> Consumer<P> {
    #[on]
    fn chunk(&mut self, Chunk(number, payload): Chunk<P>) {
        let bytes = P::as_ref(self.last.insert(payload));
        assert_eq!(
            (number, bytes.last()),
            (self.received, Some(&filler(number)))
        );
        self.received += 1;
        thread::sleep(Duration::from_nanos(25 * bytes.len() as u64));
    }

    #[on]
    fn get(&self, _: Get) -> u64 {
        self.received
    }
}

/// Never zero, since untouched pages of zeros are not resident.
fn filler(number: u64) -> u8 {
    number as u8 | 1
}

/// Sends twice as many bytes as the process may hold.
fn assert_producer_is_held_back<P: Payload>(payload: fn(u8) -> P) {
    let chunks = 128 * MIB / payload(0).as_ref().len() as u64;
    let engine = Engine::builder().cores(2).start().unwrap();
    let consumer = engine.spawn(Consumer {
        received: 0,
        last: None,
    });
    for number in 0..chunks {
        consumer
            .send_blocking(Chunk(number, payload(filler(number))))
            .unwrap();
    }
    assert_eq!(consumer.ask(Get).wait().unwrap(), chunks);
    let peak = peak_resident();
    eprintln!("{peak} bytes at the peak");
    assert!(peak < 64 * MIB);
}

#[test]
fn a_fast_producer_of_events_that_own_memory_stays_under_64_mib_and_loses_nothing() {
    isolated(|| assert_producer_is_held_back(|byte| vec![byte; 8 * 1024]));
}

#[test]
fn a_fast_producer_of_large_events_stays_under_64_mib_and_loses_nothing() {
    isolated(|| assert_producer_is_held_back(|byte| [byte; 64 * 1024]));
}

#[test]
fn an_awake_entity_takes_at_most_160_bytes_beyond_its_fields_and_key() {
    const KEYS: u64 = 300_000;
    isolated(|| {
        let engine = Engine::builder().cores(1).start().unwrap();
        let idlers = engine.entities("idlers").max_awake(usize::MAX);
        let idlers = idlers.start(|_| Idler(0)).unwrap();
        idlers.get(0).ask(Get).wait().unwrap();
        let before = resident();
        for key in 0..KEYS {
            idlers.get(key).send_blocking(Get).unwrap();
        }
        until(|| idlers.awake() as u64 == KEYS);
        let own = size_of::<Idler>() + size_of::<qb_runtime::Key>();
        let overhead = (resident() - before) as f64 / KEYS as f64 - own as f64;
        eprintln!("{overhead:.1} bytes beyond the fields and the key");
        assert!(overhead <= 160.0);
    });
}

/// `QB_KEYS` sets how many keys pass, through a hundredth as many places.
#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn keys_pass_through_max_awake_in_flat_memory() {
    let keys: u64 = std::env::var("QB_KEYS").map_or(500_000, |keys| keys.parse().unwrap());
    isolated(|| {
        let engine = Engine::builder().cores(2).start().unwrap();
        let places = keys as usize / 100;
        let idlers = engine
            .entities("idlers")
            .max_awake(places)
            .start(|_| Idler(0))
            .unwrap();
        let pass = |keys: Range<u64>| {
            keys.for_each(|key| idlers.get(key).send_blocking(Get).unwrap());
            assert!(idlers.awake() <= places);
            peak_resident()
        };
        let (early, late) = (pass(0..keys / 10), pass(keys / 10..keys));
        eprintln!(
            "{} KiB after a tenth of {keys} keys, and {} KiB after all",
            early / 1024,
            late / 1024
        );
        assert!(late <= early + 2 * MIB);
        until(|| engine.stats().handled() == keys);
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_core_that_is_ending_a_million_idle_children_at_the_timeout_is_not_stuck() {
    isolated(|| {
        let builder = Engine::builder().shutdown_timeout(Duration::from_millis(1));
        let engine = builder.cores(1).start().unwrap();
        let (parent, handle) = (engine.spawn(Parent), engine.handle());
        parent.ask(SpawnChildren(1_000_000)).wait().unwrap();
        let report = engine.shutdown();
        assert!(!report.is_complete() && !report.has_error(), "{report}");
        assert_eq!(handle.stats().actors(), 0);
    });
}
