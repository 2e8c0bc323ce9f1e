//! The supervised children of one actor value, or of the engine: those that can restart each other.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::outcome::ActorId;

/// Its members by rank, which is their order of spawning. One that has been told to restart with a sibling is left out
/// until it is rebuilt, so failures that come together cost no more than one.
#[derive(Default)]
pub struct RestartGroup(Mutex<Members>);

#[derive(Default)]
struct Members {
    /// Those that came in order of rank, as nearly all do, at half the size of a tree. `None` is one that has left.
    in_order: Vec<(u64, Option<ActorId>)>,
    departures: usize,
    others: BTreeMap<u64, ActorId>,
}

impl Members {
    fn place_of(&mut self, rank: u64) -> Option<&mut Option<ActorId>> {
        let index = self
            .in_order
            .binary_search_by_key(&rank, |member| member.0)
            .ok()?;
        Some(&mut self.in_order[index].1)
    }
}

impl RestartGroup {
    /// It does nothing if the member is there already.
    pub fn insert(&self, rank: u64, id: ActorId) {
        let members = &mut *self.0.lock();
        if members.others.contains_key(&rank) {
            return;
        }
        if members.in_order.last().is_none_or(|last| last.0 < rank) {
            members.in_order.push((rank, Some(id)));
        } else if members.place_of(rank).is_none() {
            members.others.insert(rank, id);
        }
    }

    /// For a member that has ended.
    pub fn remove(&self, rank: u64) {
        let members = &mut *self.0.lock();
        members.others.remove(&rank);
        if members.place_of(rank).and_then(Option::take).is_some() {
            members.departures += 1;
            if members.departures > members.in_order.len() / 2 {
                members.in_order.retain(|member| member.1.is_some());
                members.departures = 0;
            }
        }
    }

    /// Takes out the members from this rank on, in order.
    pub fn take_from(&self, rank: u64) -> impl Iterator<Item = ActorId> + use<> {
        let members = &mut *self.0.lock();
        let mut taken = members.others.split_off(&rank);
        let first = members.in_order.partition_point(|member| member.0 < rank);
        taken.extend(
            members
                .in_order
                .drain(first..)
                .filter_map(|(rank, id)| Some((rank, id?))),
        );
        taken.into_values()
    }
}
