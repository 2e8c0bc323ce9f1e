//! Actors that talk over the simulated network, in the midst of the rest of the chaos.

mod board;
mod talker;

use std::sync::Arc;
use std::time::Duration;

use qb_runtime::SendErrorKind;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

pub use board::Incidents;

use crate::world::World;
use board::{ADDRESSES, Board};
use talker::{Nudge, Talker};

pub struct Network {
    board: Arc<Board>,
    talkers: Vec<Addr<Talker>>,
}

impl Network {
    pub fn new(world: &Arc<World>, sim: &Sim) -> Self {
        let board = Arc::new(Board::new(world));
        let spawn = |_| {
            let (board, slot) = (board.clone(), sim.reserve_on(world.roll(0..world.cores)));
            slot.supervise(world.policy(), move || Talker::new(&board))
        };
        let talkers = (0..world.roll(2..6)).map(spawn).collect();
        Self { board, talkers }
    }

    pub fn stir(&self, sim: &Sim) {
        let world = &self.board.world;
        let (address, talker) = (
            self.board.any_address(),
            self.talkers[world.roll(0..self.talkers.len())],
        );
        match world.roll(0..100) {
            0..4 => sim.partition(address),
            4..14 => sim.heal(address),
            14..17 => sim.reset_connections(address),
            17 => talker.kill(),
            18..21 => sim.fail(talker.id(), "planned"),
            21..35 => (0..world.roll(1..40)).for_each(|_| _ = sim.step()),
            _ => talker.send(Nudge),
        }
        sim.advance(Duration::from_micros(world.roll(0..3000) as u64));
    }

    pub fn calm_down(&self, sim: &Sim) {
        self.board.calm_down();
        ADDRESSES.into_iter().for_each(|address| sim.heal(address));
    }

    pub fn unrest(&self, sim: &Sim) -> Option<String> {
        // A shutdown reads no more, so it waits out its timeout for bytes that one talker owes another.
        let refusal = self.talkers[0]
            .try_send(Nudge)
            .err()
            .map(|error| error.kind());
        if refusal == Some(SendErrorKind::Gone) {
            sim.advance(Duration::from_secs(10));
        }
        self.board.unrest()
    }

    pub fn stop(&self) {
        self.talkers.iter().copied().for_each(Addr::stop);
    }

    pub fn audit(self) -> Incidents {
        self.board.audit()
    }
}
