//! Counters that other layers keep, such as a bridge's.

use parking_lot::Mutex;

use super::publisher::{Metric, Publisher};
use crate::scheduler::Shared;

/// `None` once what it reads is gone.
type Read = Box<dyn Fn() -> Option<Vec<(Metric, u64)>> + Send>;

/// One engine's, each with what has been published of it.
#[derive(Default)]
pub struct Sources(Mutex<Vec<(Read, Publisher)>>);

impl Sources {
    /// The recorder is given the counters' changes for as long as `read` gives them.
    #[cfg(any(feature = "nats", feature = "store"))]
    pub fn add(engine: &Shared, read: impl Fn() -> Option<Vec<(Metric, u64)>> + Send + 'static) {
        if super::publisher::has_recorder() {
            let source = (Box::new(read) as Read, Publisher::default());
            engine.extension::<Self>().0.lock().push(source);
        }
    }

    pub(super) fn publish(engine: &Shared) {
        engine
            .extension::<Self>()
            .0
            .lock()
            .retain_mut(|(read, publisher)| {
                let Some(counters) = read() else { return false };
                for (metric, total) in counters {
                    publisher.counter(metric, &[], total);
                }
                true
            });
    }
}
