//! Finds the cycles of a graph, in linear time and constant stack.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// `edges` are sorted. No two cycles share a node, and each lists its nodes in the direction of the edges.
pub fn find_cycles<N: Copy + Ord + Hash>(edges: &[(N, N)], at_most: usize) -> Vec<Vec<N>> {
    let edges_from = |node| {
        let first = edges.partition_point(|edge| edge.0 < node);
        edges[first..].iter().take_while(move |edge| edge.0 == node)
    };
    // A node's place on the path, or `None` once it has been searched.
    let mut places = FxHashMap::<N, Option<usize>>::default();
    let mut cycles = Vec::new();
    for &(root, _) in edges {
        if cycles.len() == at_most {
            break;
        } else if places.contains_key(&root) {
            continue;
        }
        places.insert(root, Some(0));
        let mut path = vec![(root, edges_from(root))];
        while let Some((node, rest)) = path.last_mut() {
            let Some(&(_, next)) = rest.next() else {
                places.insert(*node, None);
                path.pop();
                continue;
            };
            match places.get(&next) {
                None => {
                    places.insert(next, Some(path.len()));
                    path.push((next, edges_from(next)));
                }
                Some(&Some(first)) if cycles.len() < at_most => {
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
