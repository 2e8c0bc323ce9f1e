//! A core's lanes to and from the other cores of its engine.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem;

use super::port::Port;
use crate::outcome::MAX_PORTS;
use crate::raw::{Consumer, Producer, SEGMENT_BYTES};
use crate::scheduler::message::protocol::{CoreProtocol, Record};

/// A core with this much queued for itself or for one peer is overloaded.
pub const OVERLOAD_SEGMENTS: usize = 4 * 1024 * 1024 / SEGMENT_BYTES;
/// A lane that was silent for this many passes is put to sleep, so that a pass does not pay for it.
const PASSES_BEFORE_SLEEP: u32 = 256;

pub struct Lanes {
    first_port: usize,
    /// `first_port`, or so high that `direct_peer` finds nobody while records must be wrapped.
    first_direct_port: Cell<usize>,
    /// By port, from `first_port` on.
    peers: Box<[Option<Box<Peer>>]>,
    /// The ports whose lanes have an open batch.
    unflushed: RefCell<Vec<usize>>,
    may_be_backed_up: Cell<bool>,
    has_published: Cell<bool>,
    inbound: RefCell<Vec<Inbound>>,
}

pub struct Peer {
    pub port: &'static Port,
    lane: OnceCell<Producer<CoreProtocol>>,
}

struct Inbound {
    lane: Consumer<CoreProtocol>,
    silent_passes: u32,
}

/// Hands `take` all that is in the lane, and puts it to sleep.
pub fn drain_lane(mut lane: Consumer<CoreProtocol>, mut take: impl FnMut(Record<'_>)) {
    loop {
        while lane.drain_batch(usize::MAX, &mut take) > 0 {}
        match lane.sleep() {
            Ok(()) => return,
            Err(awake) => lane = awake,
        }
    }
}

impl Peer {
    /// The lane, if its open batch has room for `size` bytes.
    #[inline]
    pub fn lane_with_room(&self, size: usize) -> Option<&Producer<CoreProtocol>> {
        self.lane.get().filter(|lane| lane.has_room(size))
    }

    #[inline]
    fn publish(&self) {
        if let Some(woken) = self.lane.get().and_then(Producer::publish) {
            self.port.hand_over_lane(woken);
        }
    }
}

impl Lanes {
    pub fn new(ports: &[&'static Port], own: &'static Port) -> Self {
        let first_port = ports[0].number;
        let mut peers = Vec::new();
        for &port in ports.iter().filter(|port| port.number != own.number) {
            peers.resize_with(port.number - first_port, || None);
            peers.push(Some(Box::new(Peer {
                port,
                lane: OnceCell::new(),
            })));
        }
        Self {
            first_port,
            first_direct_port: Cell::new(first_port),
            peers: peers.into(),
            unflushed: RefCell::default(),
            may_be_backed_up: Cell::new(false),
            has_published: Cell::new(false),
            inbound: RefCell::default(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn peer(&self, port: usize) -> Option<&Peer> {
        self.peers
            .get(port.wrapping_sub(self.first_port))?
            .as_deref()
    }

    /// The peer, if a record may be written to its lane as it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn direct_peer(&self, port: usize) -> Option<&Peer> {
        self.peers
            .get(port.wrapping_sub(self.first_direct_port.get()))?
            .as_deref()
    }

    pub fn set_direct(&self, is_direct: bool) {
        self.first_direct_port.set(if is_direct {
            self.first_port
        } else {
            MAX_PORTS
        });
    }

    pub fn make_room<'a>(&self, peer: &'a Peer, size: usize) -> &'a Producer<CoreProtocol> {
        let lane = peer.lane.get_or_init(Producer::default);
        let has_filled_a_batch = lane.has_open_batch();
        // Publishing to a core that has closed reports dead letters, whose hook may send on this very lane.
        while lane.has_open_batch() {
            peer.publish();
        }
        lane.open_batch(size);
        // A short first batch gets the peer going. After that long ones are faster: a peer that follows closely frees
        // what events own in the very page of the allocator that this core is allocating from.
        if has_filled_a_batch {
            lane.extend_batch();
        }
        let mut unflushed = self.unflushed.borrow_mut();
        if unflushed.last() != Some(&peer.port.number) {
            unflushed.push(peer.port.number);
        }
        if lane.segments_in_use() > OVERLOAD_SEGMENTS {
            self.may_be_backed_up.set(true);
        }
        lane
    }

    #[inline]
    pub fn flush(&self) {
        while let Some(port) = { self.unflushed.borrow_mut().pop() } {
            self.has_published.set(true);
            self.publish_to(port);
        }
    }

    #[inline]
    pub fn take_has_published(&self) -> bool {
        self.has_published.take()
    }

    #[inline]
    pub fn is_backed_up(&self) -> bool {
        if self.may_be_backed_up.get() {
            let mut lanes = self
                .peers
                .iter()
                .flatten()
                .filter_map(|peer| peer.lane.get());
            self.may_be_backed_up
                .set(lanes.any(|lane| lane.segments_in_use() > OVERLOAD_SEGMENTS));
        }
        self.may_be_backed_up.get()
    }

    #[inline]
    pub fn awake_count(&self) -> usize {
        self.inbound.borrow().len()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn has_input(&self) -> bool {
        self.inbound
            .borrow()
            .iter()
            .any(|inbound| inbound.lane.is_ready())
    }

    /// Returns whether all are asleep now. A lane that is asleep wakes the core through its inbox.
    pub fn put_to_sleep(&self, silent_passes: u32) -> bool {
        let mut inbound = self.inbound.borrow_mut();
        for index in (0..inbound.len()).rev() {
            if inbound[index].silent_passes >= silent_passes
                && let Err(lane) = inbound.swap_remove(index).lane.sleep()
            {
                inbound.push(Inbound {
                    lane,
                    silent_passes: 0,
                });
            }
        }
        inbound.is_empty()
    }

    pub fn is_being_read(&self) -> bool {
        self.inbound.try_borrow().is_err()
    }

    /// Calls `visit` with each lane that is awake, unless one is being read.
    pub fn each_inbound(&self, mut visit: impl FnMut(&mut Consumer<CoreProtocol>)) {
        if let Ok(mut inbound) = self.inbound.try_borrow_mut() {
            inbound
                .iter_mut()
                .for_each(|inbound| visit(&mut inbound.lane));
        }
    }

    /// A lane has woken.
    pub fn add_inbound(&self, lane: Consumer<CoreProtocol>) {
        self.inbound.borrow_mut().push(Inbound {
            lane,
            silent_passes: 0,
        });
    }

    pub fn drain_inbound(&self, mut take: impl FnMut(Record<'_>)) {
        for inbound in self.inbound.take() {
            drain_lane(inbound.lane, &mut take);
        }
    }

    /// Calls `read` for each lane that has records, from lane `first` on, and returns the largest result. The flag says
    /// whether that lane had records in the last pass too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read_each(
        &self,
        first: usize,
        mut read: impl FnMut(&mut Consumer<CoreProtocol>, bool) -> usize,
    ) -> usize {
        // Only a record from the inbox adds to the list, so it can stay borrowed while handlers run.
        let mut inbound = self.inbound.borrow_mut();
        if first > 0 && !inbound.is_empty() {
            let first = first % inbound.len();
            inbound.rotate_left(first);
        }
        let (mut most, mut longest_silence) = (0, 0);
        for Inbound {
            lane,
            silent_passes,
        } in inbound.iter_mut()
        {
            if lane.is_ready() {
                most = most.max(read(lane, mem::take(silent_passes) == 0));
            } else {
                *silent_passes += 1;
            }
            longest_silence = longest_silence.max(*silent_passes);
        }
        drop(inbound);
        if longest_silence >= PASSES_BEFORE_SLEEP {
            self.put_to_sleep(PASSES_BEFORE_SLEEP);
        }
        most
    }

    #[inline]
    fn publish_to(&self, port: usize) {
        if let Some(peer) = self.peer(port) {
            peer.publish();
        }
    }
}

impl Lanes {
    pub fn has_unpublished(&self) -> bool {
        !self.unflushed.borrow().is_empty()
    }

    /// One step of `flush`.
    pub fn publish_one(&self) {
        if let Some(port) = { self.unflushed.borrow_mut().pop() } {
            self.publish_to(port);
        }
    }
}
