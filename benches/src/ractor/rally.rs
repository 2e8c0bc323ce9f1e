use ractor::ActorRef;

use super::wiring::{Behaviour, reserve, spawn, spawn_reserved, tell};
use crate::work::Job;
use crate::work::rally::Rally;

enum ToServer {
    Start,
    Pong(u64),
}

struct Ping(u64);

struct Server<R> {
    rally: R,
    returner: ActorRef<Ping>,
}

impl<R: Rally> Behaviour for Server<R> {
    type Message = ToServer;

    async fn handle(&mut self, message: ToServer, _: ActorRef<ToServer>) {
        let next = match message {
            ToServer::Start => Some(self.rally.serve()),
            ToServer::Pong(number) => self.rally.returned(number),
        };
        if let Some(next) = next {
            tell(&self.returner, Ping(next));
        }
    }
}

struct Returner(ActorRef<ToServer>);

impl Behaviour for Returner {
    type Message = Ping;

    async fn handle(&mut self, Ping(number): Ping, _: ActorRef<Ping>) {
        tell(&self.0, ToServer::Pong(number));
    }
}

pub async fn start<R: Rally>(job: &Job) {
    let (server, reserved) = reserve();
    let returner = spawn(Returner(server.clone())).await;
    spawn_reserved(
        reserved,
        Server {
            rally: R::new(job),
            returner,
        },
    )
    .await;
    tell(&server, ToServer::Start);
}
