use std::sync::Arc;

use kameo::prelude::*;

use super::wiring::{reserve, spawn_reserved, tell};
use crate::work::Job;
use crate::work::big::{Game, PLAYERS, Ping};

struct Start;
struct Pong(u64);

#[derive(Actor)]
struct Player {
    game: Game,
    players: Arc<[ActorRef<Player>]>,
}

impl Message<Start> for Player {
    type Reply = ();

    async fn handle(&mut self, _: Start, _: &mut Context<Self, ()>) {
        let (peer, ping) = self.game.start();
        tell(&self.players[peer], ping);
    }
}

impl Message<Ping> for Player {
    type Reply = ();

    async fn handle(&mut self, ping: Ping, _: &mut Context<Self, ()>) {
        tell(&self.players[ping.from], Pong(self.game.answer(&ping)));
    }
}

impl Message<Pong> for Player {
    type Reply = ();

    async fn handle(&mut self, Pong(answer): Pong, _: &mut Context<Self, ()>) {
        if let Some((peer, ping)) = self.game.answered(answer) {
            tell(&self.players[peer], ping);
        }
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let (players, reserved): (Vec<_>, Vec<_>) = (0..PLAYERS).map(|_| reserve()).unzip();
    let players: Arc<[_]> = players.into();
    for (index, reserved) in reserved.into_iter().enumerate() {
        spawn_reserved(
            reserved,
            Player {
                game: Game::new(index, job),
                players: players.clone(),
            },
        )
        .await;
    }
    players.iter().for_each(|player| tell(player, Start));
    players
}
