use ractor::{Actor, ActorProcessingErr, ActorRef};

use super::wiring::tell;
use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};

struct Half(u64);

struct Fib;

struct Call {
    n: u32,
    parent: Parent<ActorRef<Half>>,
    halves: Halves,
}

impl Call {
    fn new(n: u32, parent: Parent<ActorRef<Half>>) -> Self {
        Self {
            n,
            parent,
            halves: Halves::default(),
        }
    }

    fn answer(&self, value: u64, this: &ActorRef<Half>) {
        self.parent
            .deliver(value, |parent, value| tell(parent, Half(value)));
        this.stop(None);
    }
}

impl Actor for Fib {
    type Msg = Half;
    type State = Call;
    type Arguments = Call;

    async fn pre_start(&self, _: ActorRef<Half>, call: Call) -> Result<Call, ActorProcessingErr> {
        Ok(call)
    }

    async fn post_start(
        &self,
        this: ActorRef<Half>,
        call: &mut Call,
    ) -> Result<(), ActorProcessingErr> {
        call.parent.child_started();
        if is_leaf(call.n) {
            call.answer(1, &this);
        } else {
            for n in [call.n - 1, call.n - 2] {
                Actor::spawn(None, Fib, Call::new(n, Parent::Actor(this.clone()))).await?;
            }
        }
        Ok(())
    }

    async fn handle(
        &self,
        this: ActorRef<Half>,
        Half(half): Half,
        call: &mut Call,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(value) = call.halves.add(half) {
            call.answer(value, &this);
        }
        Ok(())
    }
}

pub async fn start(job: &Job) {
    let root = Call::new(depth(job.units), Parent::Root(job.race.clone()));
    Actor::spawn(None, Fib, root)
        .await
        .expect("the root starts");
}
