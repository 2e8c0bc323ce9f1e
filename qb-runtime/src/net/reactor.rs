//! One core's poller, and the order in which its sockets are served.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use mio::{Interest, Token};
use slab::Slab;

use super::poller::{Pollable, Poller};
use super::readiness::Readiness;
use crate::scheduler::{Core, Io, Pass};

/// The most that one visit reads of a stream. It also holds the longest datagram.
const SCRATCH_BYTES: usize = 64 * 1024;
/// A visit gets at least enough turns for a short burst, and never so many that other sockets wait long.
const TURNS_PER_VISIT: (usize, usize) = (8, 64);
/// While more events are queued, writes wait this long for company: one system call costs as much as 100 events.
const FLUSH_DELAY: Duration = Duration::from_micros(200);

/// A socket. The poller reports only changes, so each remembers what it may do. Every call may be spurious, which is
/// why tokens can be reused.
pub trait Source {
    /// Takes note of the event, and calls no actor.
    fn on_ready(&self, core: &Core, readiness: Readiness);

    /// Gives its owner at most `turns` turns, and returns how many.
    fn serve(self: Rc<Self>, core: &Core, turns: usize) -> usize;

    fn wants_visit(&self, core: &Core) -> bool;

    fn flush(self: Rc<Self>, _: &Core) {}
}

struct Registered {
    source: Rc<dyn Source>,
    /// It is in `visits`, or is being served.
    is_scheduled: bool,
}

pub struct Reactor {
    sources: RefCell<Slab<Registered>>,
    poller: RefCell<Poller>,
    visits: RefCell<VecDeque<Token>>,
    /// Until every socket of the last poll has had a visit, another poll would only add to the queue.
    visits_until_poll: Cell<usize>,
    unflushed: RefCell<VecDeque<Token>>,
    flush_put_off_at: Cell<Option<Instant>>,
    scratch: RefCell<Box<[u8]>>,
}

impl Reactor {
    /// The core's reactor, made on first use.
    pub fn start(core: &Core) -> io::Result<&Self> {
        if core.io::<Self>().is_none() {
            let (poller, waker) = Poller::new(core)?;
            let reactor = Self {
                sources: RefCell::default(),
                poller: RefCell::new(poller),
                visits: RefCell::default(),
                visits_until_poll: Cell::new(0),
                unflushed: RefCell::default(),
                flush_put_off_at: Cell::new(None),
                scratch: RefCell::new(vec![0; SCRATCH_BYTES].into()),
            };
            core.set_io(reactor, waker);
        }
        Ok(Self::of(core))
    }

    #[inline]
    pub fn of(core: &Core) -> &Self {
        core.io().expect("a core with a socket has a reactor")
    }

    pub fn register<T: Pollable, S: Source + 'static>(
        &self,
        mut socket: T,
        interest: Interest,
        build: impl FnOnce(T, Token) -> S,
    ) -> io::Result<Rc<S>> {
        let mut sources = self.sources.borrow_mut();
        let token = Token(sources.vacant_key());
        self.poller
            .borrow()
            .register(socket.handle(), token, interest)?;
        let source = Rc::new(build(socket, token));
        sources.insert(Registered {
            source: source.clone(),
            is_scheduled: false,
        });
        Ok(source)
    }

    /// Closes the socket.
    pub fn remove(&self, token: Token, mut socket: impl Pollable) {
        self.poller.borrow().deregister(socket.handle());
        self.sources.borrow_mut().remove(token.0);
    }

    pub fn schedule_visit(&self, token: Token) {
        if let Some(registered) = self.sources.borrow_mut().get_mut(token.0)
            && !registered.is_scheduled
        {
            registered.is_scheduled = true;
            self.visits.borrow_mut().push_back(token);
        }
    }

    pub fn schedule_flush(&self, token: Token) {
        self.unflushed.borrow_mut().push_back(token);
    }

    /// All reads go through it, so that a silent connection needs no buffer.
    pub fn scratch(&self) -> RefMut<'_, Box<[u8]>> {
        self.scratch.borrow_mut()
    }

    fn source(&self, token: Token) -> Option<Rc<dyn Source>> {
        Some(self.sources.borrow().get(token.0)?.source.clone())
    }

    fn has_visits(&self, core: &Core) -> bool {
        !core.is_overloaded() && !self.visits.borrow().is_empty()
    }

    fn visit(&self, core: &Core, token: Token, turns: usize) -> usize {
        self.visits_until_poll
            .update(|visits| visits.saturating_sub(1));
        let Some(source) = self.source(token) else {
            return 0;
        };
        let used = source.clone().serve(core, turns);
        if let Some(registered) = self.sources.borrow_mut().get_mut(token.0) {
            registered.is_scheduled = false;
        }
        if source.wants_visit(core) {
            self.schedule_visit(token);
        }
        used
    }

    fn is_time_to_flush(&self, core: &Core) -> bool {
        if !self.has_visits(core) && !core.has_queued_events() {
            return true;
        }
        #[cfg(feature = "testkit")]
        if let Poller::Simulated(network, _) = &*self.poller.borrow() {
            return network.toss();
        }
        let now = Instant::now();
        let since = self.flush_put_off_at.get().unwrap_or(now);
        self.flush_put_off_at.set(Some(since));
        now - since >= FLUSH_DELAY
    }

    fn flush(&self, core: &Core) {
        self.flush_put_off_at.set(None);
        while let Some(token) = { self.unflushed.borrow_mut().pop_front() } {
            if let Some(source) = self.source(token) {
                source.flush(core);
            }
        }
    }
}

impl Io for Reactor {
    fn step(&self, core: &Core, pass: Pass) -> usize {
        if pass.polls && (self.visits_until_poll.get() == 0 || core.is_overloaded()) {
            self.poll(core, Some(Duration::ZERO));
        }
        let mut used = 0;
        while used < pass.budget
            && !core.is_overloaded()
            && let Some(token) = { self.visits.borrow_mut().pop_front() }
        {
            let turns = (pass.budget - used).clamp(TURNS_PER_VISIT.0, TURNS_PER_VISIT.1);
            used += self.visit(core, token, turns).max(1);
        }
        if !self.unflushed.borrow().is_empty() && self.is_time_to_flush(core) {
            self.flush(core);
        }
        used.min(pass.budget)
    }

    fn has_work(&self, core: &Core) -> bool {
        self.has_visits(core)
            || !self.unflushed.borrow().is_empty()
            || self.poller.borrow().is_known_ready()
    }

    #[cfg(unix)]
    fn descriptor(&self) -> Option<std::os::fd::OwnedFd> {
        self.poller.borrow().descriptor()
    }

    fn poll(&self, core: &Core, timeout: Option<Duration>) {
        let mut poller = self.poller.borrow_mut();
        if timeout == Some(Duration::ZERO)
            && self.sources.borrow().is_empty()
            && !poller.is_known_ready()
        {
            return;
        }
        let outcome = poller.poll(timeout, |token, readiness| {
            if let Some(source) = self.source(token) {
                source.on_ready(core, readiness);
                if source.wants_visit(core) {
                    self.schedule_visit(token);
                }
            }
        });
        if let Err(error) = outcome {
            if error.kind() != io::ErrorKind::Interrupted {
                tracing::error!(target: "qb", core = core.index(), %error, "polling sockets failed");
            }
            return;
        }
        self.visits_until_poll.set(self.visits.borrow().len());
    }
}
