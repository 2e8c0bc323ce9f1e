use qb_runtime::prelude::*;

use super::event::{Add, Get};

pub enum State {
    Empty,
    Holding(u64),
}

/// Keeps the first number that it is given.
#[actor]
pub struct Latch(pub State);

#[actor(state = self.0)]
impl Latch {
    #[on(State::Empty)]
    fn hold(&mut self, Add(n): Add) {
        self.0 = State::Holding(n);
    }

    #[on(State::Holding(_), else = postpone)]
    fn get(&self, _: Get) -> u64 {
        match self.0 {
            State::Empty => 0,
            State::Holding(n) => n,
        }
    }
}
