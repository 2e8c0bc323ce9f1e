use std::sync::Arc;
use std::task::Wake;

use loom::sync::Notify;

/// A waker that loom can wait for. Like a poller, it remembers a wake-up that comes first.
#[derive(Default)]
pub struct Notifier(Notify);

impl Notifier {
    pub fn wait(&self) {
        self.0.wait();
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}
