//! No id is handed out twice: not when a slot is reused, runs out of generations, or passes to another engine.

use std::collections::HashSet;
use std::time::Duration;

use crate::outcome::{ActorId, MAX_GENERATION};
use crate::raw::CHUNK_LEN;
use crate::raw::tests::for_each_seed;
use crate::scheduler::slots::ids::is_from_earlier_engine;
use crate::scheduler::slots::table::Lookup;
use crate::scheduler::{Core, CoreSlot, Current, Settings, Shared};

/// Does to the port's ids what the end of one engine and the start of the next would, without letting go of the port.
fn next_engine(core: Core) -> Core {
    let shared = core.shared.clone();
    core.close();
    shared.ports[0].ids.lock().reset_for_next_engine();
    shared.open_port(0);
    Core::new(shared, 0)
}

/// A core whose first chunk of slots has only that many generations left.
fn worn_core(generations_left: u32) -> Core {
    let shared = Shared::new(1, Settings::default(), None).unwrap();
    let port = shared.ports[0];
    let mut ids = port.ids.lock();
    // Another test may have left the first chunk worn, so that one is used up first.
    for left in [0, generations_left] {
        let first_usable = ids.take_id(port.number).slot() / CHUNK_LEN;
        ids.set_peaks(vec![MAX_GENERATION - left; first_usable + 1]);
        ids.reset_for_next_engine();
    }
    drop(ids);
    shared.open_port(0);
    Core::new(shared, 0)
}

fn insert_entry(core: &Core) -> (ActorId, &CoreSlot) {
    core.call_after(Duration::MAX, |_| ())
}

#[test]
fn ids_are_unique_and_old_ones_reach_nothing() {
    for_each_seed(12, |rng| {
        let mut core = worn_core(rng.u32(1..12));
        let (mut seen, mut of_earlier_engines) = (HashSet::new(), Vec::new());
        for _ in 0..5 {
            let (mut live, mut dead) = (Vec::new(), Vec::new());
            Current::enter(&core, || {
                for _ in 0..rng.usize(..1500) {
                    let id = match rng.u8(..10) {
                        0..4 if !live.is_empty() => {
                            let id = live.swap_remove(rng.usize(..live.len()));
                            core.remove(id);
                            dead.push(id);
                            continue;
                        }
                        // Reserved, and never spawned.
                        4 => core.port.reserve_id(),
                        5 => {
                            core.slots.refill_id_pool();
                            continue;
                        }
                        _ => *live.push_mut(insert_entry(&core).0),
                    };
                    assert!(seen.insert(id), "{id} was handed out twice");
                }
            });
            let floors = core.port.ids.lock().floors();
            for &id in &live {
                assert!(core.slots.get(id).is_some() && !is_from_earlier_engine(&floors, id));
            }
            for &id in &dead {
                assert!(matches!(core.slots.locate(id), Lookup::Dead), "{id}");
            }
            for &id in &of_earlier_engines {
                assert!(matches!(core.slots.locate(id), Lookup::Foreign), "{id}");
                assert!(is_from_earlier_engine(&floors, id));
            }
            of_earlier_engines = seen.iter().copied().collect();
            core = next_engine(core);
        }
        core.close();
    });
}

#[test]
fn a_slot_that_is_out_of_generations_is_not_used_again() {
    let core = worn_core(3);
    let ids = [(); 4].map(|()| {
        let (id, _) = insert_entry(&core);
        core.remove(id);
        id
    });
    assert!(ids[..3].iter().all(|id| id.slot() == ids[0].slot()));
    assert_eq!(ids[2].generation(), MAX_GENERATION);
    assert_ne!(ids[3].slot(), ids[2].slot());

    let core = next_engine(core);
    assert!(insert_entry(&core).0.slot() / CHUNK_LEN > ids[0].slot() / CHUNK_LEN);
    core.close();
}
