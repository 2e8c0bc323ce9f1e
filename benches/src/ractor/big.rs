use std::sync::Arc;

use ractor::ActorRef;

use super::wiring::{Behaviour, reserve, spawn_reserved, tell};
use crate::work::Job;
use crate::work::big::{Game, PLAYERS, Ping};

enum Play {
    Start,
    Ping(Ping),
    Pong(u64),
}

struct Player {
    game: Game,
    players: Arc<[ActorRef<Play>]>,
}

impl Behaviour for Player {
    type Message = Play;

    async fn handle(&mut self, play: Play, _: ActorRef<Play>) {
        let next = match play {
            Play::Start => Some(self.game.start()),
            Play::Ping(ping) => {
                return tell(
                    &self.players[ping.from],
                    Play::Pong(self.game.answer(&ping)),
                );
            }
            Play::Pong(answer) => self.game.answered(answer),
        };
        if let Some((peer, ping)) = next {
            tell(&self.players[peer], Play::Ping(ping));
        }
    }
}

pub async fn start(job: &Job) {
    let (players, reserved): (Vec<_>, Vec<_>) = (0..PLAYERS).map(|_| reserve::<Player>()).unzip();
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
    players.iter().for_each(|player| tell(player, Play::Start));
}
