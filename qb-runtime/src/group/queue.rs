//! A pool's own queue of jobs, which its members take one at a time.
//!
//! A member takes a job when a `Take` reaches it. That waits in line with the member's own events, so it is delivered
//! when the member is free, and rejected with the cause when the member has ended. A member with no `Take` on its way is
//! *idle*. While a job waits, each core that has an idle member has a `Rouse` on its way, which gives out the `Take`s.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Poll, Wake, Waker};
use std::{iter, mem};

use parking_lot::{Mutex, MutexGuard};
use tracing::Span;

use crate::outcome::ActorId;
use crate::raw::{BoxedRecord, Payload};
use crate::scheduler::{
    Class, Closed, Core, CoreProtocol, CoreSlot, Current, Info, Port, Record, Rejection, Route,
    Sending, Shared, attach_span, in_span, is_in_hook, mark_as_from_hook, may_trace, send_from,
};
use crate::scheduler::{emit, is_gate_closed};
use crate::sys::{Semaphore, WaiterId};

/// Producers are held back from this many jobs on.
const LIMIT: usize = 1024;

pub struct JobQueue {
    engine: Weak<Shared>,
    /// Stands for the pool where one actor has to be named.
    first_member: ActorId,
    /// Tells the producers that wait of a shutdown. It is made when the first one has to wait.
    shutdown_waker: OnceLock<Arc<Waker>>,
    /// No user code runs under this lock.
    state: Mutex<State>,
}

struct State {
    jobs: VecDeque<BoxedRecord<CoreProtocol>>,
    cores: Vec<IdleMembers>,
    /// The members that are not known to have ended.
    members_left: usize,
    /// Why the last of them ended.
    end: Option<(ActorId, Rejection)>,
    /// The places beside `jobs`, some of which are given to producers and not yet filled.
    places: Semaphore<Waker>,
}

impl State {
    fn places(&mut self) -> &mut Semaphore<Waker> {
        self.places.resize(LIMIT.saturating_sub(self.jobs.len()));
        &mut self.places
    }

    /// Gives out the free places once half are free, so that a fast producer is not woken for every job.
    fn grant(&mut self) -> Vec<Waker> {
        if self.places().available() < LIMIT / 2 {
            return Vec::new();
        }
        iter::from_fn(|| Some(self.places.grant()?.1)).collect()
    }

    /// For when no job can get in any more, which each producer has to find out.
    fn grant_all(&mut self) -> Vec<Waker> {
        self.places.resize(usize::MAX);
        iter::from_fn(|| Some(self.places.grant()?.1)).collect()
    }
}

struct IdleMembers {
    core: ActorId,
    members: VecDeque<ActorId>,
    is_roused: bool,
}

impl JobQueue {
    pub fn new(members: &[ActorId]) -> Self {
        let mut cores = Vec::<IdleMembers>::new();
        for &member in members {
            let core = Port::of(member).own_id();
            match cores.iter_mut().find(|idle| idle.core == core) {
                Some(idle) => idle.members.push_back(member),
                None => cores.push(IdleMembers {
                    core,
                    members: [member].into(),
                    is_roused: false,
                }),
            }
        }
        let engine = Shared::of(members[0]).map(|(engine, _)| Arc::downgrade(&engine));
        Self {
            engine: engine.unwrap_or_default(),
            first_member: members[0],
            shutdown_waker: OnceLock::new(),
            state: Mutex::new(State {
                jobs: VecDeque::new(),
                cores,
                members_left: members.len(),
                end: None,
                places: Semaphore::new(LIMIT),
            }),
        }
    }

    pub fn has_jobs(&self) -> bool {
        !self.state.lock().jobs.is_empty()
    }

    /// The job gets its target when a member takes it.
    pub fn push(self: &Arc<Self>, sender: Option<ActorId>, job: impl Payload<CoreProtocol>) {
        let target = self.first_member;
        self.push_record(Record::new(
            Route { target, sender },
            job,
            &mut MaybeUninit::uninit(),
        ));
    }

    fn push_record(self: &Arc<Self>, job: Record<'_>) {
        if is_in_hook() {
            mark_as_from_hook(job, |job| self.admit(job));
        } else if may_trace() {
            attach_span(job, |job| self.admit(job));
        } else {
            self.admit(job);
        }
    }

    fn admit(self: &Arc<Self>, job: Record<'_>) {
        if is_gate_closed() {
            let (queue, job) = (self.clone(), job.into_boxed());
            return emit(move |outcome| {
                job.open(|job| match outcome {
                    Ok(()) => queue.admit(job),
                    Err(why) => why.apply(job),
                })
            });
        }
        let is_ours = |core: &Core| std::ptr::eq(&**core.shared(), self.engine.as_ptr());
        if Current::with(|core| core.is_some_and(is_ours)) {
            return self.enqueue(job);
        }
        match self.begin_send() {
            Ok(_sending) => self.enqueue(job),
            Err(Closed) => Rejection::gone(None).apply(job),
        }
    }

    /// Fails if the engine takes no more events from outside. Otherwise a shutdown waits until the result is dropped.
    fn begin_send(&self) -> Result<Sending, Closed> {
        let port = Port::of(self.first_member);
        let sending = port.senders.begin();
        port.inbox.check_open(self.first_member)?;
        Ok(sending)
    }

    fn enqueue(self: &Arc<Self>, job: Record<'_>) {
        let job = job.into_boxed();
        let mut state = self.state.lock();
        if let Some((member, why)) = state.end.clone() {
            drop(state);
            return self.reject([job], member, &why);
        }
        state.jobs.push_back(job);
        if state.jobs.len() > 1 {
            return;
        }
        let to_rouse: Vec<_> = (state.cores.iter_mut().enumerate())
            .filter_map(|(index, idle)| {
                let is_due = !idle.members.is_empty() && !mem::replace(&mut idle.is_roused, true);
                is_due.then_some((index, idle.core))
            })
            .collect();
        drop(state);
        for (index, core) in to_rouse {
            send_untraced(core, Rouse(self.clone(), index));
        }
    }

    /// `count` members have ended, `last` among them. With none left, every job is rejected.
    fn remove_members(
        &self,
        mut state: MutexGuard<'_, State>,
        count: usize,
        last: ActorId,
        why: &Rejection,
    ) {
        state.members_left -= count;
        if state.members_left == 0 {
            state.end = Some((last, why.clone()));
            let (jobs, woken) = (mem::take(&mut state.jobs), state.grant_all());
            drop(state);
            self.reject(jobs, last, why);
            wake(woken);
        }
    }

    fn reject(
        &self,
        jobs: impl IntoIterator<Item = BoxedRecord<CoreProtocol>>,
        member: ActorId,
        why: &Rejection,
    ) {
        let engine = self.engine.upgrade();
        let why = why.counted_in(engine.as_ref().and_then(|engine| engine.unfinished()));
        for job in jobs {
            job.open(|mut job| {
                job.route.target = member;
                why.apply(job);
            });
        }
    }

    fn wake_producers_at_shutdown(self: &Arc<Self>) {
        self.shutdown_waker.get_or_init(|| {
            let waker = Arc::new(Arc::new(AtShutdown(Arc::downgrade(self))).into());
            if let Some(engine) = self.engine.upgrade() {
                engine.wake_at_shutdown(&waker);
            }
            waker
        });
    }
}

struct AtShutdown(Weak<JobQueue>);

impl Wake for AtShutdown {
    fn wake(self: Arc<Self>) {
        if let Some(queue) = self.0.upgrade() {
            let woken = queue.state.lock().grant_all();
            wake(woken);
        }
    }
}

/// For a record that outlasts the request in hand, and so must not keep that one's span open.
fn send_untraced(target: ActorId, message: impl Payload<CoreProtocol>) {
    let no_request = may_trace().then(Span::none);
    in_span(no_request.as_ref(), || {
        Current::with(|core| send_from(core, Route::to(target), message));
    });
}

/// Gives a `Take` to one idle member of a core after another, for as long as a job waits. The number is in `State::cores`.
struct Rouse(Arc<JobQueue>, usize);

impl Payload<CoreProtocol> for Rouse {
    const INFO: &'static Info = &Info::unnamed(Class::Control);

    fn deliver(self, route: Route, core: &Core, _: &CoreSlot) {
        let Self(queue, index) = self;
        let mut state = queue.state.lock();
        let has_jobs = !state.jobs.is_empty();
        let idle = &mut state.cores[index];
        let member = idle.members.pop_front_if(|_| has_jobs);
        let goes_on = has_jobs && !idle.members.is_empty();
        idle.is_roused = goes_on;
        drop(state);
        // Before the job, whose handler may panic.
        if goes_on {
            send_untraced(route.target, Self(queue.clone(), index));
        }
        if let Some(member) = member {
            core.offer(Route::to(member), Take(queue, index));
        }
    }

    /// The core has closed.
    fn reject(self, _: Route, why: &Rejection) {
        let mut state = self.0.state.lock();
        let ended = mem::take(&mut state.cores[self.1].members);
        if let Some(&last) = ended.back() {
            self.0.remove_members(state, ended.len(), last, why);
        }
    }
}

/// Has its target take one job. The number is that of the target's core in `State::cores`.
struct Take(Arc<JobQueue>, usize);

impl Payload<CoreProtocol> for Take {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let member = route.target;
        let mut state = self.0.state.lock();
        let (job, jobs_left) = (state.jobs.pop_front(), state.jobs.len());
        if jobs_left == 0 {
            state.cores[self.1].members.push_back(member);
        }
        let woken = state.grant();
        drop(state);
        // Before the job, whose handler may panic.
        if jobs_left > 0 {
            send_untraced(member, self);
        }
        wake(woken);
        if let Some(job) = job {
            job.open(|mut job| {
                job.route.target = member;
                core.begin_turn(job.route, job.info());
                job.deliver(core, slot);
            });
        }
    }

    fn reject(self, route: Route, why: &Rejection) {
        let state = self.0.state.lock();
        self.0.remove_members(state, 1, route.target, why);
    }
}

fn wake(producers: Vec<Waker>) {
    for producer in producers {
        producer.wake();
    }
}

/// A producer's wait for a place, and then the place. It is dropped once the job is in, or to give up.
pub struct Vacancy<'a> {
    queue: &'a Arc<JobQueue>,
    claim: Claim,
}

enum Claim {
    None,
    Immediate,
    /// It has its place once it has left the queue.
    Queued(WaiterId),
}

impl<'a> Vacancy<'a> {
    pub fn new(queue: &'a Arc<JobQueue>) -> Self {
        Self {
            queue,
            claim: Claim::None,
        }
    }

    /// Without a waker, a producer that finds no room does not join those that wait.
    pub fn poll(&mut self, waker: Option<&Waker>) -> Poll<Result<Sending, Closed>> {
        let sending = self.queue.begin_send()?;
        if self.has_room(waker) {
            return Poll::Ready(Ok(sending));
        }
        if let Claim::Queued(_) = self.claim {
            self.queue.wake_producers_at_shutdown();
            // The shutdown may have begun before this producer joined.
            self.queue.begin_send()?;
        }
        Poll::Pending
    }

    fn has_room(&mut self, waker: Option<&Waker>) -> bool {
        let mut waker = waker.cloned();
        let mut state = self.queue.state.lock();
        let Claim::Queued(id) = self.claim else {
            if matches!(self.claim, Claim::Immediate) || state.places().try_take(1) {
                self.claim = Claim::Immediate;
                return true;
            }
            if let Some(waker) = waker.take_if(|_| state.end.is_none()) {
                self.claim = Claim::Queued(state.places.enqueue(1, waker));
            }
            return state.end.is_some();
        };
        let Some(known) = state.places.waiter(id) else {
            return true;
        };
        if let Some(waker) = &mut waker {
            mem::swap(known, waker);
        }
        false
    }
}

impl Drop for Vacancy<'_> {
    fn drop(&mut self) {
        if let Claim::None = self.claim {
            return;
        }
        let mut state = self.queue.state.lock();
        let waker = match self.claim {
            Claim::Queued(id) => state.places.cancel(id),
            _ => None,
        };
        if waker.is_none() {
            state.places.give_back(1);
        }
        let woken = state.grant();
        drop(state);
        wake(woken);
    }
}
