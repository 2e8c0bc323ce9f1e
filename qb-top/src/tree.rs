//! The actors of a snapshot, each below its parent.

use std::collections::{HashMap, HashSet};

use crate::snapshot::{Actor, Snapshot};

/// Each actor with the lines that lead to it. One whose parent is not described is a root.
pub fn flatten(snapshot: &Snapshot) -> Vec<(String, &Actor)> {
    let mut unseen: HashSet<_> = snapshot.all_actors().map(|actor| &actor.id).collect();
    let mut children = HashMap::<_, Vec<_>>::new();
    for actor in snapshot.all_actors() {
        let parent = actor.parent.as_ref().filter(|id| unseen.contains(id));
        children.entry(parent).or_default().push(actor);
    }
    // Rows keep their places from one snapshot to the next, and families come before lone actors.
    let parents: HashSet<_> = children.keys().flatten().copied().collect();
    for siblings in children.values_mut() {
        siblings.sort_by_key(|&it| (!parents.contains(&it.id), &*it.name, &*it.id));
    }
    let roots = children.get(&None).into_iter().flatten().rev();
    let mut stack: Vec<_> = roots
        .map(|&it| (it, String::new(), String::new()))
        .collect();
    let mut rows = Vec::new();
    while let Some((actor, branch, indent)) = stack.pop() {
        if !unseen.remove(&actor.id) {
            continue;
        }
        rows.push((branch, actor));
        let own = children.get(&Some(&actor.id)).into_iter().flatten().rev();
        stack.extend(own.enumerate().map(|(from_end, &child)| {
            let (branch, below) = if from_end == 0 {
                ("└ ", "  ")
            } else {
                ("├ ", "│ ")
            };
            (
                child,
                format!("{indent}{branch}"),
                format!("{indent}{below}"),
            )
        }));
    }
    rows
}
