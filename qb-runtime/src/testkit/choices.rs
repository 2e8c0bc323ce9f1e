//! Every choice that a seed makes.

use fastrand::Rng;

use crate::scheduler::{Core, Pass};

/// Mostly small, since each end of a pass is a chance for another core to get ahead.
const BUDGETS: [usize; 8] = [1, 1, 1, 2, 3, 5, 16, 128];
/// How many steps a core lags for, on average.
const MEAN_LAG: u32 = 12;

pub struct Choices {
    rng: Rng,
    cores: usize,
    /// This core runs only when no other can, as if its thread had lost the CPU. Fair choices alone would seldom let a
    /// long chain of events overtake a short one.
    delayed: Option<usize>,
}

impl Choices {
    pub fn new(seed: u64, cores: usize) -> Self {
        let mut rng = Self {
            rng: Rng::with_seed(seed),
            cores,
            delayed: None,
        };
        rng.choose_delayed();
        rng
    }

    fn choose_delayed(&mut self) {
        self.delayed = self.rng.bool().then(|| self.rng.usize(..self.cores));
    }

    pub fn core<'a>(&mut self, ready: impl Iterator<Item = &'a Core> + Clone) -> Option<&'a Core> {
        if self.rng.u32(..MEAN_LAG) == 0 {
            self.choose_delayed();
        }
        let delayed = self.delayed;
        let mut others = ready.clone().filter(|core| Some(core.index()) != delayed);
        match others.clone().count() {
            0 => ready.last(),
            count => others.nth(self.rng.usize(..count)),
        }
    }

    pub fn pass(&mut self) -> Pass {
        Pass {
            budget: BUDGETS[self.rng.usize(..BUDGETS.len())],
            polls: true,
            max_inbox_delay: self.rng.u32(..3),
            first_lane: self.rng.usize(..self.cores),
        }
    }

    /// Whether a core is held up before it publishes its next lane.
    pub fn is_interrupted(&mut self) -> bool {
        self.rng.bool()
    }
}
