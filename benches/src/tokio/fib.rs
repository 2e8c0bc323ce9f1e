//! A leaf gets no messages, so it is spared a mailbox.

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::cores::Core;
use super::{Cores, Scheduler, tell};
use crate::work::Job;
use crate::work::fib::{Halves, Parent, depth, is_leaf};
use crate::work::race::Outcome;

struct Fib {
    n: u32,
    parent: Parent<UnboundedSender<u64>>,
    scheduler: Scheduler,
    /// Where the second child goes, if not here.
    other_core: Option<Box<Core>>,
}

impl Fib {
    #[expect(
        clippy::manual_async_fn,
        reason = "a recursive spawn needs `Send` spelt out"
    )]
    fn live(self) -> impl Future<Output = ()> + Send {
        async move {
            self.parent.child_started();
            if is_leaf(self.n) {
                return self.parent.deliver(1, tell);
            }
            let (address, mut mailbox) = unbounded_channel();
            self.scheduler.spawn(self.child(1, address.clone()).live());
            match &self.other_core {
                Some(core) => core.spawn(self.child(2, address).live()),
                None => drop(self.scheduler.spawn(self.child(2, address).live())),
            }
            let mut halves = Halves::default();
            while let Some(half) = mailbox.recv().await {
                if let Some(value) = halves.add(half) {
                    return self.parent.deliver(value, tell);
                }
            }
        }
    }

    fn child(&self, less: u32, parent: UnboundedSender<u64>) -> Self {
        Self {
            n: self.n - less,
            parent: Parent::Actor(parent),
            scheduler: self.scheduler,
            other_core: None,
        }
    }
}

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let root = Fib {
        n: depth(job.units),
        parent: Parent::Root(job.race.clone()),
        scheduler: cores.scheduler,
        other_core: (job.cores > 1).then(|| Box::new(cores.get(1).clone())),
    };
    cores.settle();
    cores.spawn_on(0, root.live());
    job.race.wait()
}
