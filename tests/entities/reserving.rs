//! A handle before the start.

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Entities};

use crate::support::*;

#[actor]
struct Hen(Entities<Egg>);

#[actor]
impl Hen {
    #[call]
    fn generations(&self, left: u64) -> impl Ask<Reply = u64> {
        self.0.get(left).hatch(left)
    }
}

#[actor]
struct Egg(Entities<Hen>);

#[actor]
impl Egg {
    #[call]
    async fn hatch(&self, left: u64) -> u64 {
        match left {
            0 => 0,
            _ => self.0.get(left).generations(left - 1).await.unwrap() + 1,
        }
    }
}

#[test]
fn two_kinds_know_each_other_and_events_wait_for_the_start() {
    on_both(|world| {
        let reserved = world.entities("eggs").reserve().unwrap();
        let eggs = reserved.entities();
        let hens = world
            .entities("hens")
            .start(move |_| Hen(eggs.clone()))
            .unwrap();
        let answer = world.start_in(world.puppet("asker", 0), hens.get("first").generations(5));
        assert_contains(
            world.entities::<Egg>("eggs").reserve().unwrap_err(),
            "of that name already",
        );
        assert_eq!(answer.len(), 0);
        reserved.start(move |_| Egg(hens.clone())).unwrap();
        assert_eq!(world.outcome(&answer).unwrap(), 5);
    });
}

#[test]
fn a_reservation_that_is_dropped_fails_what_waits_and_frees_the_name() {
    on_both(|world| {
        let reserved = world.entities::<Egg>("eggs").reserve().unwrap();
        let answer = world.start_in(
            world.puppet("asker", 0),
            reserved.entities().get(1).hatch(0),
        );
        drop(reserved);
        assert_eq!(
            world.outcome(&answer).unwrap_err().kind(),
            AskErrorKind::Gone
        );
        assert_eq!(
            world.take_dead_letters(1),
            [("EggHatch", DeadLetterReason::Gone)]
        );
        drop(world.entities::<Egg>("eggs").reserve().unwrap());
    });
}

#[test]
fn a_shutdown_does_not_wait_for_a_start() {
    on_both(|world| {
        let reserved = world.entities::<Egg>("eggs").reserve().unwrap();
        let hens = world.entities::<Hen>("hens").reserve().unwrap().entities();
        assert!(!world.shutdown().has_error());
        assert_contains(
            reserved.start(move |_| Egg(hens.clone())).unwrap_err(),
            "shutting down",
        );
    });
}
