//! Who awaits whom, across the cores.

use std::collections::{HashMap, HashSet};

use super::survey::{Finding, Survey};
use crate::outcome::ActorId;
use crate::sys::find_cycles;

const MAX_CYCLES: usize = 10;

pub struct Awaits {
    pairs: Vec<(ActorId, ActorId)>,
    pub cycles: Vec<Vec<ActorId>>,
}

impl Awaits {
    pub fn of(survey: &Survey) -> Self {
        let counts = survey.cores.iter().filter_map(|finding| match finding {
            Finding::Counted(counts) => Some(counts),
            _ => None,
        });
        let entities = counts.clone().flat_map(|counts| &counts.busy_entities);
        let entities: HashMap<_, _> = entities.map(|(name, id)| (name, *id)).collect();
        let directories: HashSet<_> = counts.clone().flat_map(|it| &it.directories).collect();
        let (mut pairs, mut old) = (Vec::new(), Vec::new());
        for wait in counts.flat_map(|counts| &counts.awaits) {
            let target = match wait.target_name.as_ref().and_then(|it| entities.get(it)) {
                Some(&entity) => entity,
                None if directories.contains(&wait.target) => continue,
                None => wait.target,
            };
            pairs.push((wait.actor, target));
            // Cores count at different moments, so only handlers that are older than the survey surely overlap.
            if wait.began <= survey.began {
                old.push((wait.actor, target));
            }
        }
        old.sort_unstable();
        Self {
            pairs,
            cycles: find_cycles(&old, MAX_CYCLES),
        }
    }

    /// Each actor with one that it awaits, those in a cycle first.
    pub fn pairs(&self) -> impl Iterator<Item = (ActorId, ActorId)> {
        let in_cycles = self.cycles.iter().flat_map(|cycle| {
            let next = cycle.iter().cycle().skip(1);
            cycle.iter().copied().zip(next.copied())
        });
        in_cycles.chain(self.pairs.iter().copied())
    }
}
