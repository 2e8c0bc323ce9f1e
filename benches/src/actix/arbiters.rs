//! Actix's threads, and actors with unbounded mailboxes on them.

use std::sync::mpsc;

use actix::dev::channel::{AddressReceiver, channel};
use actix::{Actor, Addr, Arbiter, ArbiterHandle, Context, System, SystemRunner};
use tokio::runtime::Builder;

use crate::on_tokio::lean_runtime;
use crate::pinning::pin_this_thread;
use crate::work::Job;

const UNBOUNDED: usize = 0;

/// An address, and the mailbox on which to start its actor.
pub fn reserve<A: Actor>() -> (Addr<A>, AddressReceiver<A>) {
    let (sender, mailbox) = channel(UNBOUNDED);
    (Addr::new(sender), mailbox)
}

pub struct Arbiters {
    arbiters: Vec<Arbiter>,
    _system: SystemRunner,
}

impl Arbiters {
    pub fn start(job: &Job) -> Self {
        let _system = System::new();
        let workload = job.workload;
        let start = |core| {
            Arbiter::with_tokio_rt(move || {
                pin_this_thread(core);
                lean_runtime(&mut Builder::new_current_thread(), workload)
            })
        };
        Self {
            arbiters: (0..job.cores).map(start).collect(),
            _system,
        }
    }

    pub fn handle(&self, core: usize) -> ArbiterHandle {
        self.arbiters[core].handle()
    }

    pub fn spawn<A: Actor<Context = Context<A>> + Send>(&self, core: usize, actor: A) -> Addr<A> {
        let (addr, mailbox) = reserve();
        self.spawn_reserved(core, mailbox, actor);
        addr
    }

    pub fn spawn_reserved<A>(&self, core: usize, mailbox: AddressReceiver<A>, actor: A)
    where
        A: Actor<Context = Context<A>> + Send,
    {
        self.arbiters[core].spawn_fn(|| drop(Context::with_receiver(mailbox).run(actor)));
    }

    /// Waits until every actor spawned so far has started.
    pub fn settle(&self) {
        let (pending, settled) = mpsc::channel::<()>();
        for arbiter in &self.arbiters {
            let pending = pending.clone();
            // Two steps, as a spawn takes, to stay behind the actors in the arbiter's queue.
            arbiter.spawn_fn(|| drop(actix::spawn(async { drop(pending) })));
        }
        drop(pending);
        settled.recv().ok();
    }
}

impl Drop for Arbiters {
    fn drop(&mut self) {
        for arbiter in self.arbiters.drain(..) {
            arbiter.stop();
            arbiter.join().ok();
        }
    }
}
