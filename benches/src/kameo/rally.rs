use kameo::prelude::*;

use super::wiring::{reserve, spawn, spawn_reserved, tell};
use crate::work::Job;
use crate::work::rally::Rally;

struct Start;
struct Ping(u64);
struct Pong(u64);

#[derive(Actor)]
struct Server<R: Rally> {
    rally: R,
    returner: ActorRef<Returner<R>>,
}

#[derive(Actor)]
struct Returner<R: Rally>(ActorRef<Server<R>>);

impl<R: Rally> Message<Start> for Server<R> {
    type Reply = ();

    async fn handle(&mut self, _: Start, _: &mut Context<Self, ()>) {
        tell(&self.returner, Ping(self.rally.serve()));
    }
}

impl<R: Rally> Message<Pong> for Server<R> {
    type Reply = ();

    async fn handle(&mut self, Pong(number): Pong, _: &mut Context<Self, ()>) {
        if let Some(next) = self.rally.returned(number) {
            tell(&self.returner, Ping(next));
        }
    }
}

impl<R: Rally> Message<Ping> for Returner<R> {
    type Reply = ();

    async fn handle(&mut self, Ping(number): Ping, _: &mut Context<Self, ()>) {
        tell(&self.0, Pong(number));
    }
}

pub async fn start<R: Rally>(job: &Job) -> impl Sized {
    let (server, prepared) = reserve();
    let returner = spawn(Returner(server.clone())).await;
    spawn_reserved(
        prepared,
        Server {
            rally: R::new(job),
            returner,
        },
    )
    .await;
    tell(&server, Start);
    server
}
