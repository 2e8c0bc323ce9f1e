use std::cell::{Cell, RefCell};
use std::marker::PhantomPinned;
use std::pin::pin;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::{future, ptr, thread};

use super::samples::{Align256, Census, Numbered, Sample, with_any_sample};
use super::{for_each_seed, panics, quiet_panic};
use crate::raw::{Pooled, PooledFuture};

trait Held {
    fn peek(&self) -> u64;
    fn move_out(self: Box<Self>) -> u64;
}

impl<T: Numbered> Held for Pooled<T> {
    fn peek(&self) -> u64 {
        self.number()
    }

    fn move_out(self: Box<Self>) -> u64 {
        self.into_inner().number()
    }
}

#[test]
fn live_blocks_are_aligned_and_never_overlap() {
    for_each_seed(30, |dice| {
        let (census, mut held) = (Census::default(), Vec::<(u64, Box<dyn Held>)>::new());
        for number in 0..3000 {
            if held.is_empty() || dice.u8(..100) < 55 {
                with_any_sample!(dice, number, &census, |sample| {
                    held.push((number, Box::new(Pooled::new(sample))));
                });
            } else {
                let (number, value) = held.swap_remove(dice.usize(..held.len()));
                assert_eq!(value.peek(), number);
                if dice.bool() {
                    assert_eq!(value.move_out(), number);
                }
            }
            assert_eq!(census.alive(), held.len());
        }
        assert!(held.iter().all(|(number, value)| value.peek() == *number));
    });
}

#[test]
fn a_value_without_bytes_is_aligned() {
    let value = Pooled::new(Align256);
    assert!((&raw const *value).addr().is_multiple_of(256));
}

#[test]
#[cfg_attr(qb_unpooled, ignore = "the allocator decides")]
fn a_block_is_reused_even_if_its_drop_or_its_maker_panicked() {
    struct Bomb(#[expect(dead_code)] [u64; 3]);
    impl Drop for Bomb {
        fn drop(&mut self) {
            quiet_panic();
        }
    }
    let bomb = Pooled::new(Bomb([0; 3]));
    let address = (&raw const *bomb).addr();
    assert!(panics(|| drop(bomb)));
    assert!(panics(|| Pooled::<Bomb>::with(|| quiet_panic())));
    let next = Pooled::new([1_u64; 3]);
    assert_eq!((&raw const *next).addr(), address);
}

#[test]
fn a_future_stays_where_it_was_first_polled() {
    let mut future = PooledFuture::with(|| async {
        let pinned = pin!((7_u8, PhantomPinned));
        let (address, mut is_first) = ((&raw const *pinned).addr(), true);
        future::poll_fn(|_| {
            if std::mem::take(&mut is_first) {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
        assert_eq!(((&raw const *pinned).addr(), pinned.0), (address, 7));
    });
    let context = &mut Context::from_waker(Waker::noop());
    assert!(future.poll(context).is_pending());
    let mut moved = Box::new(future);
    assert!(moved.poll(context).is_ready());
}

#[test]
fn a_suspended_future_is_dropped_once_and_its_block_is_reused() {
    let (census, address) = (Census::default(), Rc::new(Cell::new(0)));
    let address_of_a_suspended_one = || {
        let (sample, noted) = (Sample::<24>::new(1, &census), Rc::clone(&address));
        let mut future = PooledFuture::with(|| async move {
            let borrowed = &mut { sample };
            noted.set(ptr::from_mut(borrowed).addr());
            future::pending::<()>().await;
            borrowed.number();
        });
        assert!(
            future
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
        assert_eq!(census.alive(), 1);
        drop(future);
        assert_eq!(census.alive(), 0);
        address.get()
    };
    let (first, second) = (address_of_a_suspended_one(), address_of_a_suspended_one());
    assert!(first == second || cfg!(qb_unpooled));
}

/// Uses the arena while its thread is ending.
struct LastWords(Option<Pooled<Sample<24>>>, mpsc::Sender<(Option<u64>, u64)>);

impl Drop for LastWords {
    fn drop(&mut self) {
        // Had the arena freed its chunks, the allocator would hand them out here.
        let _scribbles = vec![vec![0xFF_u8; crate::raw::SEGMENT_BYTES]; 8];
        let late = Pooled::new(Sample::<24>::new(2, &Census::default()));
        let kept = self.0.take().map(|kept| kept.number());
        self.1.send((kept, late.number())).unwrap();
    }
}

#[test]
fn works_in_the_destructors_of_thread_locals_in_either_order() {
    thread_local!(static LAST_WORDS: RefCell<Option<LastWords>> = const { RefCell::new(None) });
    for (is_registered_first, keeps) in [(true, true), (true, false), (false, true)] {
        let (tell, heard) = mpsc::channel();
        let thread = thread::spawn(move || {
            if is_registered_first {
                LAST_WORDS.take();
            }
            let block = Pooled::new(Sample::new(1, &Census::default()));
            LAST_WORDS.set(Some(LastWords(keeps.then_some(block), tell)));
        });
        thread.join().unwrap();
        assert_eq!(heard.recv(), Ok((keeps.then_some(1), 2)));
    }
}

/// Moves between two thread-locals as they are destroyed, and swaps its block for one of another size each time.
struct Straggler {
    block: Box<dyn Held>,
    moves: u64,
    tell: mpsc::Sender<(u64, u64)>,
}

thread_local! {
    static EVEN: Cell<Option<Straggler>> = const { Cell::new(None) };
    static ODD: Cell<Option<Straggler>> = const { Cell::new(None) };
}

impl Drop for Straggler {
    fn drop(&mut self) {
        // More each time, so that they reach past where the last ones were.
        let _scribbles = vec![vec![0xFF_u8; 4096]; 64 << (2 * self.moves)];
        self.tell.send((self.moves, self.block.peek())).unwrap();
        let (moves, census) = (self.moves + 1, Census::default());
        let (home, block): (_, Box<dyn Held>) = match moves {
            1 => (
                &ODD,
                Box::new(Pooled::new(Sample::<48>::new(moves, &census))),
            ),
            2 => (
                &EVEN,
                Box::new(Pooled::new(Sample::<72>::new(moves, &census))),
            ),
            _ => return,
        };
        let tell = self.tell.clone();
        // A native thread-local is not made anew.
        _ = home.try_with(|home| home.set(Some(Self { block, moves, tell })));
    }
}

/// Where thread-locals are not native, the thread gets a second arena, which is given a block of the first.
#[test]
fn a_block_of_an_earlier_arena_does_not_pass_for_a_live_one() {
    let (tell, heard) = mpsc::channel();
    let thread = thread::spawn(move || {
        let block = Box::new(Pooled::new(Sample::<24>::new(0, &Census::default())));
        EVEN.set(Some(Straggler {
            block,
            moves: 0,
            tell,
        }));
    });
    thread.join().unwrap();
    let heard: Vec<_> = heard.try_iter().collect();
    assert!(heard.starts_with(&[(0, 0), (1, 1)]), "{heard:?}");
    assert!(
        heard.iter().all(|(moves, number)| moves == number),
        "{heard:?}"
    );
}
