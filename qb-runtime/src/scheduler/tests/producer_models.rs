//! The queue of waiting producers under loom. A wake-up that is lost shows as a deadlock.

use std::sync::Arc;
use std::task::{Poll, Waker};

use loom::thread::{self, JoinHandle};

use super::inbox_models::{actor, open_inbox};
use super::notifier::Notifier;
use crate::outcome::ActorId;
use crate::raw::sync::model;
use crate::scheduler::transport::inbox::Inbox;
use crate::scheduler::{Closed, Demand};

fn demand() -> Demand {
    Demand {
        sink: actor(0).into(),
        needs_capacity: true,
    }
}

/// Does as `send_blocking` does, on a new thread.
fn produce(inbox: &Arc<Inbox>) -> JoinHandle<Result<ActorId, Closed>> {
    let inbox = inbox.clone();
    thread::spawn(move || {
        let (notifier, mut ticket) = (Arc::new(Notifier::default()), None);
        loop {
            match inbox.poll_admit(demand(), &mut ticket, &notifier.clone().into()) {
                Poll::Ready(admitted) => return admitted,
                Poll::Pending => notifier.wait(),
            }
        }
    })
}

fn overloaded_inbox() -> Arc<Inbox> {
    let inbox = open_inbox();
    inbox.update_pressure(|pressure| pressure.set_core_overloaded(true));
    inbox
}

/// The actor has a capacity of one, and that place is taken.
fn inbox_of_full_actor() -> Arc<Inbox> {
    let fill = || {
        let inbox = open_inbox();
        inbox.capacities.set(actor(0), 1);
        assert!(inbox.capacities.claim(actor(0)).is_some());
        inbox
    };
    // The counters are built on the stack, and loom's are small.
    let filler = thread::Builder::new().stack_size(1 << 20).spawn(fill);
    filler.unwrap().join().unwrap()
}

#[test]
fn producers_go_on_when_the_overload_ends() {
    model(|| {
        let inbox = overloaded_inbox();
        let producers = [produce(&inbox), produce(&inbox)];
        inbox.update_pressure(|pressure| pressure.set_core_overloaded(false));
        for producer in producers {
            assert_eq!(producer.join().unwrap(), Ok(actor(0)));
        }
    });
}

#[test]
fn producers_hear_of_a_shutdown() {
    model(|| {
        let inbox = overloaded_inbox();
        let producers = [produce(&inbox), produce(&inbox)];
        inbox.refuse_events();
        for producer in producers {
            assert_eq!(producer.join().unwrap(), Err(Closed));
        }
    });
}

#[test]
fn the_place_of_a_producer_that_gives_up_goes_to_the_next() {
    model(|| {
        let (inbox, mut ticket) = (inbox_of_full_actor(), None);
        let first = inbox.poll_admit(demand(), &mut ticket, Waker::noop());
        assert!(first.is_pending());
        let (next, its_inbox) = (produce(&inbox), inbox.clone());
        let giving_up = thread::spawn(move || its_inbox.cancel(demand(), ticket.unwrap()));
        // As the core does when the actor takes its event.
        if inbox.capacities.release_local(actor(0)) {
            inbox.update_pressure(|pressure| pressure.actor_may_have_room(actor(0)));
        }
        giving_up.join().unwrap();
        assert_eq!(next.join().unwrap(), Ok(actor(0).counted()));
        assert_eq!(inbox.try_admit(demand(), false), Ok(None));
    });
}
