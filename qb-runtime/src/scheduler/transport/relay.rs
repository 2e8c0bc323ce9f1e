//! Takes a core's replies to futures on other threads in batches.
//!
//! Waking a task from another thread costs several cache misses on both. So while many futures wait, a core wakes only
//! one, the *leader*, and leaves the replies that follow here. The leader hands them out from its own thread when it is
//! polled or dropped. Nothing relies on that: the core drains the relay if the leader is slow, and a timer does if the core is too.

use std::future;
use std::mem;
use std::ops::ControlFlow;
use std::task::Poll;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::outcome::catch;
use crate::raw::sync::{AtomicBool, Mutex, Ordering};
use crate::raw::{Payload, Protocol, Queue};
use crate::sys::global_executor;

/// A leader takes up what came while it was draining this often, and leaves any more to the core.
const MAX_ROUNDS: usize = 8;
const TIMER_PERIOD: Duration = Duration::from_millis(10);
const SPARE_SEGMENTS: usize = 4;

/// A relayed reply needs nothing to be delivered.
pub enum RelayProtocol {}

impl Protocol for RelayProtocol {
    type Route = ();
    type Info = ();
    type Core = ();
    type Slot = ();
    type Rejection = ();
    type Asker = ();
}

#[derive(Default)]
pub struct Relay {
    /// Set by the core and cleared by a drain, both under the lock. While it is set, replies queue, which keeps their order.
    is_led: CachePadded<AtomicBool>,
    state: CachePadded<Mutex<State>>,
}

#[derive(Default)]
struct State {
    replies: Queue<RelayProtocol>,
    /// The other of two queues. Whoever is draining has it.
    spare: Option<Queue<RelayProtocol>>,
    is_draining: bool,
    leaders: u64,
    has_timer: bool,
}

impl Relay {
    #[inline]
    pub fn is_led(&self) -> bool {
        self.is_led.load(Ordering::Acquire)
    }

    /// Gives the reply back if there is no leader. Its asker is then the leader, or else the caller must drain.
    #[inline]
    pub fn push<M: Payload<RelayProtocol>>(&self, reply: M) -> Result<(), M> {
        let mut state = self.state.lock();
        if !self.is_led() {
            self.is_led.store(true, Ordering::Release);
            state.leaders += 1;
            return Err(reply);
        }
        state.replies.push((), reply);
        state.replies.prefetch_for_writer();
        Ok(())
    }

    /// For each new leader.
    #[inline(never)]
    pub fn start_timer(&'static self) {
        if !mem::replace(&mut self.state.lock().has_timer, true) {
            global_executor().spawn(self.watch());
        }
    }

    /// Hands out the replies. Any thread may call it at any time.
    pub fn drain(&self) {
        let mut state = self.state.lock();
        if mem::replace(&mut state.is_draining, true) {
            return;
        }
        let mut taken = state.spare.take().unwrap_or_default();
        for _ in 0..MAX_ROUNDS {
            if state.replies.is_empty() {
                break;
            }
            mem::swap(&mut state.replies, &mut taken);
            drop(state);
            deliver_all(&mut taken);
            state = self.state.lock();
        }
        self.is_led
            .store(!state.replies.is_empty(), Ordering::Release);
        (state.spare, state.is_draining) = (Some(taken), false);
    }

    /// Ends once the relay has been unused for a period.
    async fn watch(&self) {
        let (executor, mut seen) = (global_executor(), 0);
        loop {
            let (due, mut _timer) = (executor.clock.now().after(TIMER_PERIOD), None);
            future::poll_fn(|context| {
                if executor.clock.now() >= due {
                    return Poll::Ready(());
                }
                _timer = Some(executor.wake_at(due, context.waker().clone()));
                Poll::Pending
            })
            .await;
            let mut state = self.state.lock();
            if mem::replace(&mut seen, state.leaders) != state.leaders {
                continue;
            }
            if !self.is_led() {
                state.has_timer = false;
                return;
            }
            drop(state);
            self.drain();
        }
    }
}

fn deliver_all(replies: &mut Queue<RelayProtocol>) {
    let replies = &*replies;
    let deliver = || {
        replies.drain(usize::MAX, |reply| {
            replies.prefetch_for_reader();
            reply.deliver(&(), &());
            ControlFlow::Continue(())
        })
    };
    // A waker or the `Drop` of a late reply may panic. The panic hook has printed it, and the others must still hear.
    while catch(deliver).is_err() {}
    replies.trim(SPARE_SEGMENTS);
}
