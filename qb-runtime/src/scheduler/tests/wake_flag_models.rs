//! The waker of an async handler under loom: its flag, and the inbox that carries the poll to the core.

use std::mem::MaybeUninit;
use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use super::inbox_models::{actor, open_inbox, take_mail};
use crate::raw::sync::{AtomicBool, Ordering, model};
use crate::scheduler::message::protocol::Record;
use crate::scheduler::transport::inbox::Inbox;
use crate::scheduler::{Dynamic, Route};
use crate::sys::WakeFlag;

/// It waits for two things, which are published with no ordering of their own.
#[derive(Default)]
struct Task {
    flag: WakeFlag,
    is_ready: [AtomicBool; 2],
}

fn finish_and_wake(task: &Arc<Task>, part: usize, inbox: &Arc<Inbox>) -> JoinHandle<()> {
    let (task, inbox) = (task.clone(), inbox.clone());
    thread::spawn(move || {
        task.is_ready[part].store(true, Ordering::Relaxed);
        if task.flag.set() {
            let place = &mut MaybeUninit::uninit();
            let poll = Record::new(Route::to(actor(0)), Dynamic::new(()), place);
            assert!(inbox.push(poll).is_ok());
        }
    })
}

#[test]
fn some_poll_sees_what_each_waker_wrote() {
    model(|| {
        let (task, inbox) = (Arc::new(Task::default()), open_inbox());
        let wakers = [0, 1].map(|part| finish_and_wake(&task, part, &inbox));
        let mut is_done = false;
        while !is_done {
            inbox.park(None, 0);
            for _poll in take_mail(&inbox) {
                task.flag.clear();
                is_done = (task.is_ready.iter()).all(|part| part.load(Ordering::Relaxed));
            }
        }
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
    });
}

#[test]
fn wake_ups_before_a_poll_ask_for_it_once() {
    model(|| {
        let (task, inbox) = (Arc::new(Task::default()), open_inbox());
        let wakers = [0, 1].map(|part| finish_and_wake(&task, part, &inbox));
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
        assert_eq!(take_mail(&inbox).len(), 1);
    });
}
