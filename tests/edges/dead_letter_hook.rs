//! A dead-letter hook that sends.

use std::sync::{Arc, OnceLock};

use qb_runtime::ActorId;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::support::{Log, Note, Role};
use crate::worker::Worker;

/// Makes one dead letter on core 0, whose hook forwards it to `archive`. Returns the hook's calls and the count.
fn forward_to(archive: impl Fn(&Sim) -> ActorId) -> (usize, u64) {
    let (calls, target) = (Log::default(), Arc::new(OnceLock::<ActorId>::new()));
    let (its_calls, its_target) = (calls.clone(), target.clone());
    let sim = Sim::from_builder(
        1,
        Engine::builder().on_dead_letter(move |_| {
            its_calls.push(());
            its_target.get().unwrap().send_dyn(Note(1));
        }),
    );
    target.set(archive(&sim)).unwrap();
    stopped_on(&sim, 0).send_dyn(Note(0));
    sim.run_until_idle();
    (calls.len(), sim.stats().dead_letters())
}

fn stopped_on(sim: &Sim, core: usize) -> ActorId {
    let actor = sim.spawn_on(core, Role::new("a", &Log::default()).factory());
    actor.stop();
    sim.run(actor.stopped()).unwrap();
    actor.id()
}

#[test]
fn what_the_hook_sent_is_counted_and_not_fed_back_to_it() {
    for core in [0, 1] {
        assert_eq!(forward_to(|sim| stopped_on(sim, core)), (1, 2));
        let without_a_handler = |sim: &Sim| sim.spawn_on(core, || Worker("w", Log::default())).id();
        assert_eq!(forward_to(without_a_handler), (1, 2));
    }
}

#[test]
fn what_the_hook_sent_reaches_an_actor_that_lives() {
    let journal = Log::default();
    assert_eq!(
        forward_to(|sim| sim.spawn_on(1, Role::new("a", &journal).factory()).id()),
        (1, 1)
    );
    assert_eq!(journal.count("a got 1"), 1);
}
