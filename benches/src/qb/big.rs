use std::sync::Arc;

use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::Job;
use crate::work::big::{self, Game, PLAYERS};

#[event]
struct Start;

#[event]
struct Ping(big::Ping);

#[event]
struct Pong(u64);

#[actor]
struct Player {
    game: Game,
    players: Arc<[Addr<Player>]>,
}

#[actor]
impl Player {
    #[on]
    fn start(&mut self, _: Start) {
        let (peer, ping) = self.game.start();
        self.players[peer].send(Ping(ping));
    }

    #[on]
    fn ping(&self, Ping(ping): Ping) {
        self.players[ping.from].send(Pong(self.game.answer(&ping)));
    }

    #[on]
    fn pong(&mut self, Pong(answer): Pong) {
        if let Some((peer, ping)) = self.game.answered(answer) {
            self.players[peer].send(Ping(ping));
        }
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let slots: Vec<_> = (0..PLAYERS)
        .map(|index| engine.reserve_on::<Player>(job.core(index)))
        .collect();
    let players: Arc<[_]> = slots.iter().map(|slot| slot.addr()).collect();
    for (index, slot) in slots.into_iter().enumerate() {
        let player = Player {
            game: Game::new(index, job),
            players: players.clone(),
        };
        slot.spawn(|| player);
    }
    settle(&players)?;
    for player in players.iter() {
        player.send(Start);
    }
    Ok(())
}
