use actix::prelude::*;
use anyhow::Result;

use super::arbiters::{Arbiters, reserve};
use super::declare;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::rally::Rally;

struct Start;
struct Ping(u64);
struct Pong(u64);

struct Server<R: Rally> {
    rally: R,
    returner: Addr<Returner<R>>,
}

struct Returner<R: Rally>(Addr<Server<R>>);

declare!(actors: ; Start => (), Ping => (), Pong => ());

impl<R: Rally> Actor for Server<R> {
    type Context = Context<Self>;
}

impl<R: Rally> Actor for Returner<R> {
    type Context = Context<Self>;
}

impl<R: Rally> Handler<Start> for Server<R> {
    type Result = ();

    fn handle(&mut self, _: Start, _: &mut Context<Self>) {
        self.returner.do_send(Ping(self.rally.serve()));
    }
}

impl<R: Rally> Handler<Pong> for Server<R> {
    type Result = ();

    fn handle(&mut self, Pong(number): Pong, _: &mut Context<Self>) {
        if let Some(next) = self.rally.returned(number) {
            self.returner.do_send(Ping(next));
        }
    }
}

impl<R: Rally> Handler<Ping> for Returner<R> {
    type Result = ();

    fn handle(&mut self, Ping(number): Ping, _: &mut Context<Self>) {
        self.0.do_send(Pong(number));
    }
}

pub fn run<R: Rally>(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let (server, mailbox) = reserve();
    let returner = arbiters.spawn(job.core(1), Returner(server.clone()));
    arbiters.spawn_reserved(
        0,
        mailbox,
        Server {
            rally: R::new(job),
            returner,
        },
    );
    arbiters.settle();
    server.do_send(Start);
    job.race.wait()
}
