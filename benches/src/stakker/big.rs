use std::rc::Rc;

use stakker::{Actor, CX, Stakker, actor_new, call, ret_nop};

use super::drain;
use crate::work::Job;
use crate::work::big::{Game, PLAYERS, Ping};

struct Player {
    game: Game,
    players: Rc<[Actor<Player>]>,
}

impl Player {
    fn init(_: CX![], game: Game, players: Rc<[Actor<Player>]>) -> Option<Self> {
        Some(Self { game, players })
    }

    fn start(&mut self, _: CX![]) {
        let (peer, ping) = self.game.start();
        call!([self.players[peer]], ping(ping));
    }

    fn ping(&mut self, _: CX![], ping: Ping) {
        call!([self.players[ping.from]], pong(self.game.answer(&ping)));
    }

    fn pong(&mut self, _: CX![], answer: u64) {
        if let Some((peer, ping)) = self.game.answered(answer) {
            call!([self.players[peer]], ping(ping));
        }
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let owners: Vec<_> = (0..PLAYERS)
        .map(|_| actor_new!(stakker, Player, ret_nop!()))
        .collect();
    let players: Rc<[_]> = owners.iter().map(|owner| Actor::clone(owner)).collect();
    for (index, player) in players.iter().enumerate() {
        call!(
            [player],
            Player::init(Game::new(index, job), players.clone())
        );
    }
    for player in players.iter() {
        call!([player], start());
    }
    drain(stakker);
}
