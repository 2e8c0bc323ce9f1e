//! Patterns of each kind, whether or not they cover the state.

use actors::prelude::*;

use Phase::{Done, Idle};

/// Moves a job on.
#[event]
#[derive(Debug)]
pub struct Step;

/// Waits for the end of a job.
#[event(reply = u8)]
#[derive(Debug)]
pub struct Finish;

/// Whether a job has ended.
#[event(reply = bool)]
#[derive(Debug)]
pub struct IsDone;

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Idle,
    Busy(u8),
    Done,
}

/// Keeps its state in a nested field.
#[actor]
#[derive(Debug, Default)]
pub struct Job((Phase, u8));

#[actor(state = self.0.0)]
impl Job {
    #[on(Idle)]
    fn begin(&mut self, _: Step) {
        self.0 .0 = Phase::Busy(self.0 .1);
    }

    #[on(Phase::Busy(left) if *left > 0)]
    fn work(&mut self, _: Step) {
        self.0 .0 = Phase::Busy(0);
    }

    #[on]
    fn end(&mut self, _: Step) {
        self.0 .0 = Done;
    }

    #[on(Done, else = postpone)]
    fn finished(&self, _: Finish) -> u8 {
        self.0 .1
    }

    #[on(Phase::Busy(left) if *left > self.0.1, else = postpone,)]
    fn overrun(&self, _: Finish) -> u8 {
        0
    }

    #[on(Idle | Phase::Busy(_))]
    fn not_yet(&self, _: IsDone) -> bool {
        false
    }

    #[on(Done)]
    fn done(&self, _: IsDone) -> bool {
        true
    }
}
