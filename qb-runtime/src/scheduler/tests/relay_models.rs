//! The relay under loom: a core adds replies while their leader hands them out.

use std::sync::Arc;

use loom::thread;

use crate::raw::Payload;
use crate::raw::sync::{Mutex, model};
use crate::scheduler::transport::relay::{Relay, RelayProtocol};

struct Numbered(u32, Arc<Mutex<Vec<u32>>>);

impl Payload<RelayProtocol> for Numbered {
    const INFO: &'static () = &();

    fn deliver(self, (): (), (): &(), (): &()) {
        self.1.lock().push(self.0);
    }

    fn reject(self, (): (), (): &()) {}
}

#[test]
fn replies_keep_their_order_and_none_waits_without_a_leader() {
    model(|| {
        let (relay, heard) = (Arc::new(Relay::default()), Arc::<Mutex<_>>::default());
        let push = |number| {
            if let Err(first) = relay.push(Numbered(number, Arc::clone(&heard))) {
                first.deliver((), &(), &());
            }
        };
        push(0);
        let its_relay = relay.clone();
        let leader = thread::spawn(move || its_relay.drain());
        push(1);
        push(2);
        leader.join().unwrap();
        // As the core does when a leader is slow.
        if relay.is_led() {
            relay.drain();
        }
        assert_eq!(*heard.lock(), [0, 1, 2]);
    });
}
