use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;

use super::{BATCH, Cores, tell};
use crate::work::Job;
use crate::work::big::{Game, PLAYERS, Ping};
use crate::work::race::Outcome;

enum Message {
    Start,
    Ping(Ping),
    Pong(u64),
}

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (players, mailboxes): (Vec<_>, Vec<_>) = (0..PLAYERS).map(|_| unbounded_channel()).unzip();
    let players: Arc<[_]> = players.into();
    for (index, mut mailbox) in mailboxes.into_iter().enumerate() {
        let (mut game, players) = (Game::new(index, job), players.clone());
        cores.spawn_on(job.core(index), async move {
            let mut batch = Vec::new();
            while mailbox.recv_many(&mut batch, BATCH).await > 0 {
                for message in batch.drain(..) {
                    let next = match message {
                        Message::Start => Some(game.start()),
                        Message::Pong(answer) => game.answered(answer),
                        Message::Ping(ping) => {
                            tell(&players[ping.from], Message::Pong(game.answer(&ping)));
                            None
                        }
                    };
                    if let Some((peer, ping)) = next {
                        tell(&players[peer], Message::Ping(ping));
                    }
                }
            }
        });
    }
    cores.settle();
    for player in players.iter() {
        tell(player, Message::Start);
    }
    job.race.wait()
}
