//! The entry that ties a stream to its owner, and polls it once in each of its turns.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_core::Stream;

use super::delivery::Delivery;
use super::events::{StreamEnded, StreamId};
use crate::actor::Event;
use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, CoreSlot, Role, Stage, VTable, run_on_live_core_of};
use crate::sys::{WakeFlag, with_budget};

/// Nothing announces the end of an overload.
const OVERLOAD_PAUSE: Duration = Duration::from_millis(1);

pub struct StreamEntry<E> {
    stream: Pin<Box<dyn Stream<Item = E>>>,
    wakeup: Arc<StreamWaker>,
    waker: Waker,
    /// Shared, so that the entry is not lent out while a handler runs and removes it.
    delivery: Rc<Delivery>,
}

impl<E: Event> HasVTable<VTable> for StreamEntry<E> {
    const VTABLE: &'static VTable = &VTable {
        fire: Self::take_turn,
        ..VTable::of::<Self>(Role::Other)
    };
}

impl<E: Event> StreamEntry<E> {
    pub fn open(core: &Core, owner: ActorId, stream: Pin<Box<dyn Stream<Item = E>>>) -> StreamId {
        let (entry, slot) = core.slots().insert::<Self>();
        let delivery = Rc::new(Delivery::new(core, owner, entry));
        delivery.request_turn(core);
        let wakeup = Arc::new(StreamWaker {
            entry,
            flag: WakeFlag::default(),
            request_turn: Self::request_turn,
        });
        slot.value.put(Pooled::new(Self {
            stream,
            waker: wakeup.clone().into(),
            wakeup,
            delivery,
        }));
        StreamId(entry)
    }

    fn request_turn(core: &Core, id: ActorId) {
        let slot = core.slots().get(id);
        if let Some(entry) = slot.and_then(|slot| slot.value.borrow_mut::<Self>()) {
            entry.delivery.request_turn(core);
        }
    }

    /// This is a turn of the owner, so a panic in the stream is the owner's failure.
    fn take_turn(core: &Core, id: ActorId, slot: &CoreSlot) {
        let Some(mut entry) = slot.value.borrow_mut::<Self>() else {
            return;
        };
        if !entry.delivery.begin_turn(core) || core.shared().stage() != Stage::Running {
            return;
        }
        if core.is_overloaded() {
            return Self::retry_later(core, id);
        }
        let polled = entry.poll();
        let delivery = entry.delivery.clone();
        drop(entry);
        match polled {
            Poll::Pending => {}
            Poll::Ready(Some(item)) => {
                delivery.deliver_if_handled(core, item);
                // At the back of the queue, so that a stream which is always ready starves nobody.
                delivery.request_turn(core);
            }
            Poll::Ready(None) => {
                core.remove(id);
                let stream = StreamId(id);
                delivery.deliver_if_handled(core, StreamEnded { stream });
            }
        }
    }

    fn poll(&mut self) -> Poll<Option<E>> {
        self.wakeup.flag.clear();
        let context = &mut Context::from_waker(&self.waker);
        with_budget(|| self.stream.as_mut().poll_next(context))
    }

    #[cold]
    fn retry_later(core: &Core, id: ActorId) {
        // `Sim::run_until_idle` lets no time pass, and must not stop short of the stream's end.
        let pause = match core.shared().simulation {
            Some(_) => Duration::ZERO,
            None => OVERLOAD_PAUSE,
        };
        let (timer, slot) = core.call_after(pause, move |core| Self::request_turn(core, id));
        core.adopt_for_current(timer, slot);
    }
}

/// Asks for one turn, however often it is called before that turn.
struct StreamWaker {
    entry: ActorId,
    flag: WakeFlag,
    request_turn: fn(&Core, ActorId),
}

impl Wake for StreamWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.flag.set() {
            let (entry, request_turn) = (self.entry, self.request_turn);
            run_on_live_core_of(entry, move |core| request_turn(core, entry));
        }
    }
}
