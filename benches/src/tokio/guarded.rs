//! Mailboxes and tasks for the workloads that also run guarded: bounded and supervised.

use std::future::poll_fn;

use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use super::{BATCH, Cores};
use crate::work::{Guards, Job};

pub enum Address<M> {
    Unbounded(UnboundedSender<M>),
    Bounded(Sender<M>),
}

pub enum Mailbox<M> {
    Unbounded(UnboundedReceiver<M>),
    Bounded(Receiver<M>),
}

pub fn mailbox<M>(job: &Job) -> (Address<M>, Mailbox<M>) {
    if let Some(capacity) = job.capacity() {
        let (sender, receiver) = mpsc::channel(capacity);
        (Address::Bounded(sender), Mailbox::Bounded(receiver))
    } else {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Address::Unbounded(sender), Mailbox::Unbounded(receiver))
    }
}

pub fn spawn(
    cores: &Cores,
    core: usize,
    job: &Job,
    actor: impl Future<Output = ()> + Send + 'static,
) {
    if job.guards == Guards::All {
        cores.supervise_on(core, &job.race, actor);
    } else {
        cores.spawn_on(core, actor);
    }
}

impl<M> Address<M> {
    #[inline]
    pub fn tell(&self, message: M) {
        let is_sent = match self {
            Self::Unbounded(sender) => sender.send(message).is_ok(),
            Self::Bounded(sender) => sender.try_send(message).is_ok(),
        };
        assert!(is_sent, "the actor is gone or full");
    }

    /// Sends at once.
    #[inline]
    pub fn ask(&self, request: impl FnOnce(oneshot::Sender<u64>) -> M) -> oneshot::Receiver<u64> {
        let (asker, reply) = oneshot::channel();
        self.tell(request(asker));
        reply
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Unbounded(sender) => Self::Unbounded(sender.clone()),
            Self::Bounded(sender) => Self::Bounded(sender.clone()),
        }
    }
}

impl<M> Mailbox<M> {
    #[inline]
    pub fn recv(&mut self) -> impl Future<Output = Option<M>> {
        poll_fn(move |context| match self {
            Self::Unbounded(receiver) => receiver.poll_recv(context),
            Self::Bounded(receiver) => receiver.poll_recv(context),
        })
    }

    /// Gives the number of messages taken, which is zero when no address is left.
    #[inline]
    pub fn recv_many(&mut self, batch: &mut Vec<M>) -> impl Future<Output = usize> {
        poll_fn(move |context| match self {
            Self::Unbounded(receiver) => receiver.poll_recv_many(context, batch, BATCH),
            Self::Bounded(receiver) => receiver.poll_recv_many(context, batch, BATCH),
        })
    }

    /// The whole life of an actor whose handler never waits.
    pub async fn for_each(mut self, mut handle: impl FnMut(M)) {
        let mut batch = Vec::new();
        while self.recv_many(&mut batch).await > 0 {
            batch.drain(..).for_each(&mut handle);
        }
    }
}
