//! Finds actors that await each other.

use rustc_hash::FxHashMap;

use crate::outcome::ActorId;

const MAX_CYCLES: usize = 10;

/// `edges` are sorted, and each says that its first actor awaits its second. No two cycles share an actor.
pub fn find(edges: &[(ActorId, ActorId)]) -> Vec<Vec<ActorId>> {
    let awaited_by = |actor| {
        let first = edges.partition_point(|edge| edge.0 < actor);
        edges[first..]
            .iter()
            .take_while(move |edge| edge.0 == actor)
    };
    // An actor's place on the path, or `None` once it has been searched.
    let mut places = FxHashMap::<ActorId, Option<usize>>::default();
    let mut cycles = Vec::new();
    for &(root, _) in edges {
        if cycles.len() == MAX_CYCLES {
            break;
        } else if places.contains_key(&root) {
            continue;
        }
        places.insert(root, Some(0));
        let mut path = vec![(root, awaited_by(root))];
        while let Some((actor, awaited)) = path.last_mut() {
            let Some(&(_, next)) = awaited.next() else {
                places.insert(*actor, None);
                path.pop();
                continue;
            };
            match places.get(&next) {
                None => {
                    places.insert(next, Some(path.len()));
                    path.push((next, awaited_by(next)));
                }
                Some(&Some(first)) if cycles.len() < MAX_CYCLES => {
                    let cycle: Vec<_> = path.drain(first..).map(|step| step.0).collect();
                    places.extend(cycle.iter().map(|&member| (member, None)));
                    cycles.push(cycle);
                }
                Some(_) => {}
            }
        }
    }
    cycles
}
