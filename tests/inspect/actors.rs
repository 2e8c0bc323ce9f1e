//! Actors that get into trouble on request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use qb_runtime::prelude::*;
use qb_runtime::{ActorInfo, Snapshot, TypeInfo};

use crate::support::*;

#[event(reply = ())]
pub struct Nap;

#[event(reply = ())]
pub struct Ping;

/// Awaits a `Visit` to each of the others in turn.
#[event(reply = ())]
pub struct Visit(pub Vec<Addr<Subject>>);

#[event]
pub struct Crash(pub &'static str);

/// Keeps the core for a millisecond, unless the flag is set.
#[event]
pub struct Grind(pub Arc<AtomicBool>);

/// Keeps the core until the other end is dropped.
#[event]
pub struct Block(pub mpsc::Receiver<()>);

#[event]
pub struct BlockAfterAwait(pub mpsc::Receiver<()>);

#[actor]
pub struct Subject;

#[actor]
impl Subject {
    #[on]
    async fn nap(&mut self, _: Nap) {
        ask::sleep(HOUR).await.unwrap();
    }

    #[on]
    fn ping(&self, _: Ping) {}

    #[on]
    async fn visit(&mut self, Visit(mut others): Visit) {
        if !others.is_empty() {
            _ = others.remove(0).ask(Visit(others)).await;
        }
    }

    #[on]
    fn crash(&self, Crash(why): Crash) -> Result<(), &'static str> {
        Err(why)
    }

    #[on]
    fn grind(&self, Grind(is_over): Grind) {
        let start = Instant::now();
        while !is_over.load(Ordering::Relaxed) && start.elapsed() < ms(1) {}
    }

    #[on]
    fn block(&self, Block(gate): Block) {
        _ = gate.recv();
    }

    #[on]
    async fn block_after_await(&mut self, BlockAfterAwait(gate): BlockAfterAwait) {
        ask::sleep(ms(1)).await.unwrap();
        _ = gate.recv();
    }
}

pub fn subject(world: &World, name: &str, core: usize) -> Addr<Subject> {
    let subject = world.reserve_on(core).name(name).spawn(|| Subject);
    world.get(subject.started());
    subject
}

/// Scenarios end with actors that would keep a shutdown waiting.
pub fn on(drivers: Drivers, scenario: impl Fn(World) + Send + Sync + 'static) {
    drivers.run(|builder| builder.shutdown_timeout(ms(1)), scenario);
}

/// The first snapshot that meets the condition.
#[track_caller]
pub fn snapshot_when(world: &World, condition: impl Fn(&Snapshot) -> bool) -> Snapshot {
    let mut last = None;
    world.until(|| condition(last.insert(world.get(world.inspect()))));
    last.unwrap()
}

#[track_caller]
pub fn named<'a>(snapshot: &'a Snapshot, name: &str) -> &'a ActorInfo {
    let actor = snapshot.actors().iter().find(|actor| actor.name() == name);
    actor.unwrap_or_else(|| panic!("{name} is not in\n{snapshot}"))
}

#[track_caller]
pub fn of_type<'a>(snapshot: &'a Snapshot, name: &str) -> &'a TypeInfo {
    let of = snapshot.types().iter().find(|of| of.name() == name);
    of.unwrap_or_else(|| panic!("{name} is not in\n{snapshot}"))
}

pub fn is_counted(snapshot: &Snapshot) -> bool {
    snapshot.cores().iter().all(|core| core.waiting().is_some())
}
