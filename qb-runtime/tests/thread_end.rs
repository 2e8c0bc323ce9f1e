//! A simulator in a thread-local ends with its thread, among the runtime's own thread-locals.
//!
//! `.ci/slow thread-locals` runs this where thread-locals are not native, and are destroyed in another order.

#![cfg(all(feature = "testkit", not(loom)))]

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use qb_runtime::Exit;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

const ACCOUNTS: u64 = 1000;

#[actor]
struct Account {
    balance: u64,
    books: mpsc::Sender<u64>,
}

#[actor]
impl Account {
    #[on_stop]
    fn close(&mut self, _: &Exit) {
        self.books.send(self.balance).unwrap();
    }
}

/// Overwrites freed memory before its simulator shuts down.
struct Holder(Option<Sim>);

impl Drop for Holder {
    fn drop(&mut self) {
        let _scribbles = vec![vec![0xFF_u8; 4096]; 256];
        self.0.take().unwrap().shutdown().into_result().unwrap();
    }
}

thread_local! {
    // Two, since the order of destructors may be fixed by the first use of each in the process.
    static USED_FIRST: RefCell<Option<Holder>> = const { RefCell::new(None) };
    static USED_LAST: RefCell<Option<Holder>> = const { RefCell::new(None) };
}

#[test]
fn actors_keep_their_state_until_a_simulator_in_a_thread_local_shuts_down() {
    for (local, is_used_first) in [(&USED_FIRST, true), (&USED_LAST, false)] {
        let (books, closed) = mpsc::channel();
        let thread = thread::spawn(move || {
            if is_used_first {
                local.take();
            }
            let sim = Sim::new(0);
            for balance in 0..ACCOUNTS {
                let books = books.clone();
                sim.spawn(Account { balance, books });
            }
            sim.run_until_idle();
            local.set(Some(Holder(Some(sim))));
        });
        thread.join().unwrap();
        let mut balances: Vec<_> = closed.try_iter().collect();
        balances.sort_unstable();
        assert!(balances.into_iter().eq(0..ACCOUNTS));
    }
}
