//! The inbox under loom. A wake-up that is lost shows as a deadlock.

use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::notifier::Notifier;
use crate::outcome::ActorId;
use crate::raw::sync::model;
use crate::scheduler::message::protocol::{Queue, Record};
use crate::scheduler::transport::inbox::Inbox;
use crate::scheduler::{Dynamic, Route};

pub fn open_inbox() -> Arc<Inbox> {
    let inbox = Arc::new(Inbox::default());
    inbox.open(Arc::default());
    inbox
}

pub fn actor(slot: usize) -> ActorId {
    ActorId::new(1, slot, 0)
}

/// Sends to the actor in that slot from a new thread, which returns whether the record was accepted.
fn send(inbox: &Arc<Inbox>, slot: usize) -> JoinHandle<bool> {
    let inbox = inbox.clone();
    thread::spawn(move || {
        let place = &mut MaybeUninit::uninit();
        let record = Record::new(Route::to(actor(slot)), Dynamic::new(()), place);
        inbox.push(record).is_ok()
    })
}

fn slots_in(queue: &Queue) -> Vec<usize> {
    let mut slots = Vec::new();
    queue.drain(usize::MAX, |record| {
        slots.push(record.route.target.slot());
        ControlFlow::Continue(())
    });
    slots
}

pub fn take_mail(inbox: &Inbox) -> Vec<usize> {
    let mut mail = Queue::default();
    if inbox.has_mail() {
        inbox.take_mail(&mut mail);
    }
    slots_in(&mail)
}

/// Does as a core does until that many records and kills have come.
fn receive(inbox: &Inbox, count: usize, park: impl Fn()) -> Vec<usize> {
    let mut slots = Vec::new();
    while slots.len() < count {
        park();
        slots.extend(take_mail(inbox));
        if inbox.has_kills() {
            slots.extend(inbox.take_kills().into_iter().map(ActorId::slot));
        }
    }
    slots.sort_unstable();
    slots
}

#[test]
fn a_parked_core_is_woken_by_each_sender() {
    model(|| {
        let inbox = open_inbox();
        let senders = [send(&inbox, 0), send(&inbox, 1)];
        assert_eq!(receive(&inbox, 2, || inbox.park(None, 0)), [0, 1]);
        assert!(senders.into_iter().all(|sender| sender.join().unwrap()));
    });
}

#[test]
fn a_parked_core_is_woken_by_a_kill() {
    model(|| {
        let inbox = open_inbox();
        let (sender, its_inbox) = (send(&inbox, 0), inbox.clone());
        let killer = thread::spawn(move || its_inbox.push_kill(actor(1), || ()));
        assert_eq!(receive(&inbox, 2, || inbox.park(None, 0)), [0, 1]);
        assert!(sender.join().unwrap() && killer.join().is_ok());
    });
}

#[test]
fn a_core_with_sockets_is_woken_through_its_poller() {
    model(|| {
        let (inbox, poller) = (open_inbox(), Arc::new(Notifier::default()));
        inbox.set_poller(poller.clone().into());
        let senders = [send(&inbox, 0), send(&inbox, 1)];
        let park = || inbox.park_in_poller(0, || poller.wait());
        assert_eq!(receive(&inbox, 2, park), [0, 1]);
        assert!(senders.into_iter().all(|sender| sender.join().unwrap()));
    });
}

#[test]
fn a_record_that_races_the_closing_is_returned_to_one_side() {
    model(|| {
        let inbox = open_inbox();
        let senders = [send(&inbox, 0), send(&inbox, 1)];
        let mut slots = take_mail(&inbox);
        slots.extend(slots_in(&inbox.close()));
        for (slot, sender) in senders.into_iter().enumerate() {
            if !sender.join().unwrap() {
                slots.push(slot);
            }
        }
        slots.sort_unstable();
        assert_eq!(slots, [0, 1]);
    });
}
