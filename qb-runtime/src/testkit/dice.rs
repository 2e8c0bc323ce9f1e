//! Every choice that a seed makes.

use fastrand::Rng;

use crate::scheduler::{Core, Pass};

/// Mostly small, since each end of a pass is a chance for another core to get ahead.
const BUDGETS: [usize; 8] = [1, 1, 1, 2, 3, 5, 16, 128];
/// How many steps a core lags for, on average.
const MEAN_LAG: u32 = 12;

pub struct Dice {
    rng: Rng,
    cores: usize,
    /// This core runs only when no other can, as if its thread had lost the CPU. Fair choices alone would seldom let a
    /// long chain of events overtake a short one.
    laggard: Option<usize>,
}

impl Dice {
    pub fn new(seed: u64, cores: usize) -> Self {
        let mut dice = Self {
            rng: Rng::with_seed(seed),
            cores,
            laggard: None,
        };
        dice.choose_laggard();
        dice
    }

    fn choose_laggard(&mut self) {
        self.laggard = self.rng.bool().then(|| self.rng.usize(..self.cores));
    }

    pub fn core<'a>(&mut self, ready: impl Iterator<Item = &'a Core> + Clone) -> Option<&'a Core> {
        if self.rng.u32(..MEAN_LAG) == 0 {
            self.choose_laggard();
        }
        let laggard = self.laggard;
        let mut others = ready.clone().filter(|core| Some(core.index) != laggard);
        match others.clone().count() {
            0 => ready.last(),
            count => others.nth(self.rng.usize(..count)),
        }
    }

    pub fn pass(&mut self) -> Pass {
        Pass {
            budget: BUDGETS[self.rng.usize(..BUDGETS.len())],
            looks_around: true,
            patience: self.rng.u32(..3),
            first_lane: self.rng.usize(..self.cores),
        }
    }

    /// Whether a core is held up before it publishes its next lane.
    pub fn is_interrupted(&mut self) -> bool {
        self.rng.bool()
    }
}
