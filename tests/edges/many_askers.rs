//! While many futures wait for one core, it wakes one and has that one wake the rest. None may depend on it.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind};

use crate::support::*;

type Asked = Pin<Box<dyn Future<Output = Result<u32, AskError>> + Send>>;

/// Sends the request, and leaves its future with a waker that does nothing.
fn begin(ask: impl Ask<Reply = u32>) -> Asked {
    let mut asked: Asked = Box::pin(ask.into_future());
    assert!(
        asked
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    asked
}

/// Blocks the actor's core until the result is dropped.
fn block(puppet: Addr<Puppet>) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    puppet.send(Run::new(move |_, _| _ = released.recv()));
    release
}

#[test]
fn an_asker_hears_although_the_others_are_never_polled_or_are_dropped() {
    for drops in [false, true] {
        on_threads(move |world| {
            let puppet = world.puppet("a", 0);
            let release = block(puppet);
            let mut others: Vec<_> = (0..100)
                .map(|number| begin(puppet.ask(Echo(number))))
                .collect();
            let last = begin(puppet.ask(Echo(100)));
            others.truncate(if drops { 50 } else { 100 });
            drop(release);
            assert_eq!(pollster::block_on(last).unwrap(), 100);
            for (number, mut other) in (0..).zip(others) {
                let polled = other.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                assert_eq!(polled.map(Result::unwrap), Poll::Ready(number));
            }
            world.until(|| world.stats().late_replies() == if drops { 50 } else { 0 });
        });
    }
}

#[test]
fn an_asker_hears_although_the_core_blocks_right_after_its_reply() {
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        let release = block(puppet);
        let _others: Vec<_> = (0..100)
            .map(|number| begin(puppet.ask(Echo(number))))
            .collect();
        let last = begin(puppet.ask(Refuse("no")));
        let _blocks_again = block(puppet);
        drop(release);
        assert_eq!(
            pollster::block_on(last).unwrap_err().kind(),
            AskErrorKind::Refused
        );
    });
}

#[test]
fn the_answers_to_one_ask_keep_their_order() {
    on_threads(|world| {
        let puppet = world.puppet("a", 0);
        let _others: Vec<_> = (0..20).map(|_| begin(puppet.ask(Hold))).collect();
        for _ in 0..20 {
            let parts = (0..2000).map(|number| puppet.ask(Echo(number)));
            let in_order = ask::fold(parts, 0, |next, answer| {
                std::ops::ControlFlow::Continue(if answer == next { next + 1 } else { u32::MAX })
            });
            assert_eq!(pollster::block_on(in_order.into_future()).unwrap(), 2000);
        }
    });
}
