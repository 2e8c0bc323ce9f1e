use stakker::{Actor, CX, Stakker, actor, actor_new, call, ret_nop};

use super::drain;
use crate::work::Job;
use crate::work::rally::Rally;

struct Server<R: Rally> {
    rally: R,
    returner: Actor<Returner<R>>,
}

impl<R: Rally> Server<R> {
    fn init(_: CX![], rally: R, returner: Actor<Returner<R>>) -> Option<Self> {
        Some(Self { rally, returner })
    }

    fn start(&mut self, _: CX![]) {
        let first = self.rally.serve();
        call!([self.returner], ping(first));
    }

    fn pong(&mut self, _: CX![], number: u64) {
        if let Some(next) = self.rally.returned(number) {
            call!([self.returner], ping(next));
        }
    }
}

struct Returner<R: Rally>(Actor<Server<R>>);

impl<R: Rally> Returner<R> {
    fn init(_: CX![], server: Actor<Server<R>>) -> Option<Self> {
        Some(Self(server))
    }

    fn ping(&mut self, _: CX![], number: u64) {
        call!([self.0], pong(number));
    }
}

pub fn run<R: Rally>(stakker: &mut Stakker, job: &Job) {
    let server = actor_new!(stakker, Server<R>, ret_nop!());
    let returner = actor!(stakker, <Returner<R>>::init(server.clone()), ret_nop!());
    call!([server], <Server<R>>::init(R::new(job), returner.clone()));
    call!([server], start());
    drain(stakker);
}
