//! With this many entities, a core looks their keys up ahead of each delivery. Nothing but speed may show it.

use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};

use crate::support::*;

const KEYS: u64 = 30_000;

#[actor]
struct Trail(Vec<u8>);

#[actor]
impl Trail {
    #[call]
    fn mark(&mut self, mark: u8) {
        self.0.push(mark);
    }

    #[call]
    fn marks(&self) -> Vec<u8> {
        self.0.clone()
    }

    #[call]
    fn panic(&self) {
        panic!("off the trail");
    }
}

/// Every other key is too long to be kept inline.
fn trail(trails: &Entities<Trail>, key: u64) -> Entity<Trail> {
    if key.is_multiple_of(2) {
        trails.get(key)
    } else {
        trails.get(format!("{key:030}"))
    }
}

#[test]
fn thirty_thousand_entities_get_their_events_in_order_from_every_side_and_across_a_panic() {
    on_threads(|world| {
        let trails = world.entities("trails").start(|_| Trail(Vec::new()));
        let trails = trails.unwrap();
        let mark_all = |trails: &Entities<Trail>, first: u8| {
            for key in 0..KEYS {
                let trail = trail(trails, key);
                trail.mark(first);
                if key == KEYS / 2 {
                    trail.panic();
                }
                trail.mark(first + 1);
            }
            ask::all((0..KEYS).map(|key| trail(trails, key).marks()))
        };
        let mut marks = world.get(mark_all(&trails, 0));
        for (core, first) in [(0, 2), (1, 4)] {
            let trails = trails.clone();
            let puppet = world.puppet("sender", core);
            let asks = world.inside(puppet, move |_, _| mark_all(&trails, first));
            marks = world.outcome(&world.start_in(puppet, asks)).unwrap();
        }
        assert_eq!(marks.remove(KEYS as usize / 2), [5]);
        assert!(marks.iter().all(|marks| *marks == [0, 1, 2, 3, 4, 5]));
        assert_eq!(trails.awake(), KEYS as usize);
    });
}
