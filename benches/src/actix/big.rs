use std::sync::Arc;

use actix::prelude::*;
use anyhow::Result;

use super::arbiters::{Arbiters, reserve};
use super::declare;
use crate::work::Job;
use crate::work::big::{Game, PLAYERS, Ping};
use crate::work::race::Outcome;

struct Start;
struct Pong(u64);

struct Player {
    game: Game,
    players: Arc<[Addr<Player>]>,
}

declare!(actors: Player; Start => (), Ping => (), Pong => ());

impl Handler<Start> for Player {
    type Result = ();

    fn handle(&mut self, _: Start, _: &mut Context<Self>) {
        let (peer, ping) = self.game.start();
        self.players[peer].do_send(ping);
    }
}

impl Handler<Ping> for Player {
    type Result = ();

    fn handle(&mut self, ping: Ping, _: &mut Context<Self>) {
        self.players[ping.from].do_send(Pong(self.game.answer(&ping)));
    }
}

impl Handler<Pong> for Player {
    type Result = ();

    fn handle(&mut self, Pong(answer): Pong, _: &mut Context<Self>) {
        if let Some((peer, ping)) = self.game.answered(answer) {
            self.players[peer].do_send(ping);
        }
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let (players, mailboxes): (Vec<_>, Vec<_>) = (0..PLAYERS).map(|_| reserve()).unzip();
    let players: Arc<[_]> = players.into();
    for (index, mailbox) in mailboxes.into_iter().enumerate() {
        let player = Player {
            game: Game::new(index, job),
            players: players.clone(),
        };
        arbiters.spawn_reserved(job.core(index), mailbox, player);
    }
    arbiters.settle();
    players.iter().for_each(|player| player.do_send(Start));
    job.race.wait()
}
