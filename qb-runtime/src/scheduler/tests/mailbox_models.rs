//! Replies across threads under loom. A wake-up that is lost shows as a deadlock.

use std::sync::Arc;
use std::task::Waker;

use loom::thread;

use super::notifier::Notifier;
use crate::raw::sync::model;
use crate::scheduler::{Promise, ReplyMailbox, ReplyTo};

fn path(mailbox: &Arc<ReplyMailbox>, leaf: u32) -> ReplyTo {
    let mailbox = mailbox.clone();
    ReplyTo::Mailbox { mailbox, leaf }
}

#[test]
fn the_asker_hears_of_an_answer_and_of_a_dropped_reply() {
    model(|| {
        let mailbox = ReplyMailbox::new(None);
        let (answered, dropped) = (path(&mailbox, 0), Promise::new(path(&mailbox, 1)));
        let repliers = [
            thread::spawn(move || answered.send(Ok(7))),
            thread::spawn(move || drop(dropped)),
        ];
        let notifier = Arc::new(Notifier::default());
        let (waker, mut leaves) = (Waker::from(notifier.clone()), Vec::new());
        while leaves.len() < 2 {
            match mailbox.take(&waker) {
                Some((leaf, _)) => leaves.push(leaf),
                None => notifier.wait(),
            }
        }
        leaves.sort_unstable();
        assert_eq!(leaves, [0, 1]);
        assert!(repliers.into_iter().all(|replier| replier.join().is_ok()));
    });
}

#[test]
fn an_answer_that_races_the_end_of_its_ask_is_dropped() {
    model(|| {
        let (mailbox, answer) = (ReplyMailbox::new(None), Arc::new(()));
        let (path, sent) = (path(&mailbox, 0), answer.clone());
        let replier = thread::spawn(move || path.send(Ok(sent)));
        mailbox.close();
        replier.join().unwrap();
        assert_eq!(Arc::strong_count(&answer), 1);
    });
}
