//! Fib: the actor for `n` spawns those for `n - 1` and `n - 2`, sends their sum to its parent and
//! stops. The root puts its second child on the other core.

use super::Race;

/// Where a result goes.
pub enum Parent<Address> {
    Actor(Address),
    Root(Race),
}

impl<Address> Parent<Address> {
    /// The root's start is the start of the race.
    #[inline]
    pub fn child_started(&self) {
        if let Self::Root(race) = self {
            race.start();
        }
    }

    #[inline]
    pub fn deliver(&self, value: u64, send: impl FnOnce(&Address, u64)) {
        match self {
            Self::Actor(parent) => send(parent, value),
            Self::Root(race) => race.finish(value),
        }
    }
}

/// The results of an actor's two children.
#[derive(Default)]
pub struct Halves(Option<u64>);

impl Halves {
    /// Gives the sum once both are in.
    #[inline]
    pub fn add(&mut self, half: u64) -> Option<u64> {
        self.0.replace(half).map(|first| first + half)
    }
}

/// The actor for such an `n` answers 1 and has no children.
#[inline]
pub fn is_leaf(n: u32) -> bool {
    n <= 2
}

pub fn value(n: u32) -> u64 {
    (0..n)
        .fold((0, 1), |(current, next), _| (next, current + next))
        .0
}

pub fn actors(n: u32) -> u64 {
    2 * value(n) - 1
}

/// The `n` whose tree has closest to this many actors.
pub fn depth(wanted_actors: u64) -> u32 {
    (3..64)
        .min_by_key(|&n| actors(n).abs_diff(wanted_actors))
        .expect("the range is not empty")
}
