//! Which types may be copied and may cross threads. A mistake here does not compile.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::rc::Rc;

use qb_runtime::prelude::*;
use qb_runtime::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

/// Neither `Send`, `Sync` nor `Clone`.
#[actor]
struct Local(Rc<u32>);

#[actor]
impl Local {
    #[on]
    fn swap(&self, Swap(cell): Swap) -> Cell<u32> {
        Cell::new(cell.get() + *self.0)
    }
}

/// `Send`, but neither `Sync` nor `Clone`.
#[event(reply = Cell<u32>)]
struct Swap(Cell<u32>);

assert_impl_all!(Addr<Local>: Copy, Send, Sync, Eq, Hash, Debug);
assert_impl_all!(Recipient<Swap>: Copy, Send, Sync, Eq, Hash, Debug);
assert_impl_all!(ActorId: Copy, Send, Sync, Eq, Hash, Debug);
assert_impl_all!(TimerId: Copy, Send, Eq, Debug);
assert_impl_all!(Engine: Send, Sync);
assert_impl_all!(EngineHandle: Clone, Send, Sync);
assert_impl_all!(Failure: Clone, Error, Send, Sync);
assert_impl_all!(AskError: Error, Send, Sync);
assert_impl_all!(SendError<Swap>: Error, Send);
assert_impl_all!(Exit: Clone, Send, Sync, Debug);
assert_impl_all!(DeadLetter: Send, Debug);
assert_impl_all!(RunReport: Send, Sync, Debug);
assert_impl_all!(Restart: Clone, Send, Sync, Debug);
assert_impl_all!(Reply<Cell<u32>>: Send);
assert_impl_all!(BoxAsk<Cell<u32>>: Send, IntoFuture);

assert_not_impl_any!(Ctx<Local>: Send, Sync, Clone);
assert_not_impl_any!(Ctx<crate::support::Puppet>: Send, Sync, Clone);
assert_not_impl_any!(Reply<u32>: Clone);
assert_not_impl_any!(Slot<Local>: Clone);
assert_not_impl_any!(Engine: Clone);
assert_not_impl_any!(BoxAsk<u32>: Future);

#[test]
fn asks_and_their_futures_cross_threads_although_their_actor_cannot() {
    crate::support::on_threads(|world| {
        let local = world.spawn_on(0, || Local(Rc::new(1)));
        let ask = ask::all([local.ask(Swap(Cell::new(2)))]).map(|cells| cells[0].get());
        let future = std::thread::spawn(|| ask.into_future()).join().unwrap();
        assert_eq!(pollster::block_on(future).unwrap(), 3);

        let sending = local.send_async(Swap(Cell::new(0)));
        assert!(
            std::thread::spawn(|| pollster::block_on(sending))
                .join()
                .unwrap()
                .is_ok()
        );
    });
}
