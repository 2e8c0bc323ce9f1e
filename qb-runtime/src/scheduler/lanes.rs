//! A core's lanes to and from the other cores of its engine.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem;

use super::admission::OVERLOAD_SEGMENTS;
use super::{Class, Core, Info, Port, Record, Refusal, Route, Slot, Wire};
use crate::outcome::MAX_PORTS;
use crate::raw::{Consumer, Payload, Producer};

/// A lane that was silent for this many passes is put to sleep, so that a pass does not pay for it.
const PASSES_BEFORE_SLEEP: u32 = 256;

pub struct Lanes {
    first_port: usize,
    /// The same, or else so high that `direct_peer` finds nobody.
    first_direct_port: Cell<usize>,
    /// By port, from `first_port` on.
    peers: Box<[Option<Box<Peer>>]>,
    /// The ports whose lanes have an open batch.
    unflushed: RefCell<Vec<usize>>,
    may_be_backed_up: Cell<bool>,
    inbound: RefCell<Vec<Inbound>>,
}

pub struct Peer {
    pub port: &'static Port,
    lane: OnceCell<Producer<Wire>>,
}

struct Inbound {
    lane: Consumer<Wire>,
    silent_passes: u32,
}

/// Takes a lane that has woken to the core that reads it.
struct Woken(Consumer<Wire>);

impl Payload<Wire> for Woken {
    const INFO: &'static Info = &Info::unnamed(Class::Errand);

    fn deliver(self, _: Route, core: &Core, _: &Slot) {
        core.lanes.inbound.borrow_mut().push(Inbound {
            lane: self.0,
            silent_passes: 0,
        });
    }

    fn refuse(self, _: Route, why: &Refusal) {
        refuse_until_asleep(self.0, why);
    }
}

fn refuse_until_asleep(mut lane: Consumer<Wire>, why: &Refusal) {
    loop {
        while lane.drain_batch(usize::MAX, |record| why.apply(record)) > 0 {}
        match lane.sleep() {
            Ok(()) => return,
            Err(awake) => lane = awake,
        }
    }
}

impl Peer {
    /// The lane, if its open batch has room for `size` bytes.
    #[inline]
    pub fn lane_with_room(&self, size: usize) -> Option<&Producer<Wire>> {
        self.lane.get().filter(|lane| lane.has_room(size))
    }

    #[inline]
    fn publish(&self) {
        if let Some(woken) = self.lane.get().and_then(Producer::publish) {
            Record::stage(Route::to(self.port.own_id()), Woken(woken), |record| {
                self.port.receive(record)
            });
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

    pub fn make_room<'a>(&self, peer: &'a Peer, size: usize) -> &'a Producer<Wire> {
        let lane = peer.lane.get_or_init(Producer::default);
        // Publishing to a core that has closed reports dead letters, whose hook may send on this very lane.
        while lane.has_open_batch() {
            peer.publish();
        }
        lane.open_batch(size);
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
            self.peer(port).into_iter().for_each(Peer::publish);
        }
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

    pub fn refuse_inbound(&self, why: &Refusal) {
        for inbound in self.inbound.take() {
            refuse_until_asleep(inbound.lane, why);
        }
    }
}

#[cfg(feature = "testkit")]
impl Core {
    pub fn has_unpublished(&self) -> bool {
        !self.lanes.unflushed.borrow().is_empty()
    }

    /// One step of `Lanes::flush`.
    pub fn publish_one(&self) {
        let port = self.lanes.unflushed.borrow_mut().pop();
        let peer = port.and_then(|port| self.lanes.peer(port));
        peer.into_iter().for_each(Peer::publish);
    }
}

impl Core {
    /// Dispatches up to `budget` records from each lane, beginning with lane `first`. Returns the most that one gave.
    #[inline]
    pub(super) fn read_lanes(&self, budget: usize, first: usize) -> usize {
        // Only a `Woken` from the inbox adds to the list, so it can stay borrowed while handlers run.
        let mut inbound = self.lanes.inbound.borrow_mut();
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
            let mut read = 0;
            if lane.is_ready() {
                // Looking past a lone batch costs a cache miss, which would delay the answer to it.
                let is_streaming = mem::take(silent_passes) == 0;
                read = self.contained(|| {
                    let mut read = 0;
                    loop {
                        let more = lane.drain_batch(budget - read, |record| self.dispatch(record));
                        read += more;
                        if more == 0 || read == budget || !is_streaming {
                            return read;
                        }
                    }
                });
            } else {
                *silent_passes += 1;
            }
            most = most.max(read);
            longest_silence = longest_silence.max(*silent_passes);
        }
        drop(inbound);
        if longest_silence >= PASSES_BEFORE_SLEEP {
            self.lanes.put_to_sleep(PASSES_BEFORE_SLEEP);
        }
        most
    }
}
