use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

use super::drain::stop_when_drained;
use super::members::{MemberGuard, MemberState, MemberSupervisor, Members};
use super::queue::JobQueue;
use crate::actor::{Actor, Addr, Ctx, EngineHandle, Slot};
use crate::scheduler::{Core, Current};
use crate::supervision::Restart;

/// Supervised actors of one type, spread over the cores. Its clones are the same pool, and none keeps a member alive.
///
/// [`send`](Self::send) leaves a job to the member that is free first. [`next`](Self::next) and [`by_key`](Self::by_key)
/// route to one member.
///
/// Routing passes over members that have ended or are waiting out a backoff. A member that is given up, after a failure
/// of its own or of its core, hands its events to the next one, in order: those that wait for it, and all that reach
/// its address later.
///
/// ```
/// use qb_runtime::prelude::*;
///
/// #[event(reply = u64)]
/// struct Square(u64);
///
/// #[actor]
/// struct Worker;
///
/// #[actor]
/// impl Worker {
///     #[on]
///     fn square(&self, Square(n): Square) -> u64 {
///         n * n
///     }
/// }
///
/// let engine = Engine::builder().start()?;
/// let workers = engine.pool(4, Restart::on_failure(), |_index| Worker);
/// let squares = ask::all((1..=3).map(|n| workers.next().ask(Square(n))));
/// assert_eq!(squares.wait()?, [1, 4, 9]);
/// # Ok::<(), qb_runtime::BoxError>(())
/// ```
pub struct Pool<A>(Arc<Routing<A>>);

struct Routing<A> {
    members: Box<[Addr<A>]>,
    states: Arc<Members>,
    turns: CachePadded<AtomicUsize>,
    queue: Arc<JobQueue>,
}

impl<A> Pool<A> {
    /// The members that are up, in turn.
    ///
    /// If none is, one that will be back. If all have ended, one of them, so that what is sent is a dead letter.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let pool = engine.pool(3, Restart::on_failure(), |_index| Counter(0));
    /// for _ in 0..6 {
    ///     pool.next().send(Add(1));
    /// }
    /// let sums = ask::all(pool.members().iter().map(|member| member.ask(Get)));
    /// assert_eq!(sums.wait()?, [2, 2, 2]);
    #[doc = end_example!()]
    pub fn next(&self) -> Addr<A> {
        let Routing {
            members,
            states,
            turns,
            ..
        } = &*self.0;
        let take_turn = || turns.fetch_add(1, Ordering::Relaxed) % members.len();
        // Taking another turn, where a walk along the ring would do, spreads a missing member's share evenly.
        let up = (0..members.len())
            .map(|_| take_turn())
            .find(|&index| states.is_at_least(index, MemberState::Up));
        up.map_or_else(|| self.best_from(take_turn()), |index| members[index])
    }

    /// A member on the caller's core, if one is up there, and else [`next`](Self::next). Its events cross no thread.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let pool = engine.pool(2, Restart::on_failure(), |_index| Counter(7));
    /// assert_eq!(pool.local().ask(Get).wait()?, 7);
    #[doc = end_example!()]
    pub fn local(&self) -> Addr<A> {
        let Routing {
            members, states, ..
        } = &*self.0;
        let on_core = |core: &Core| {
            let mut all = members.iter().enumerate();
            all.find(|(index, member)| {
                core.owns(member.id()) && states.is_at_least(*index, MemberState::Up)
            })
        };
        Current::with(|core| core.and_then(on_core))
            .map_or_else(|| self.next(), |(_, member)| *member)
    }

    /// The member for this key. It stays the same while that member is up or restarts without a backoff.
    ///
    /// Otherwise the key goes to the next member that is up, and no other member's keys move. An event sent there may
    /// overtake one that was sent to the old member.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let pool = engine.pool(3, Restart::on_failure(), |_index| Counter(0));
    /// pool.by_key("alice").send(Add(5));
    /// assert_eq!(pool.by_key("alice").ask(Get).wait()?, 5);
    #[doc = end_example!()]
    pub fn by_key<K: Hash + ?Sized>(&self, key: &K) -> Addr<A> {
        // Not a random state, so that a seed of the simulator gives one run.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
        self.best_from((hash % self.0.members.len() as u64) as usize)
    }

    /// Every member by its index, including those that have ended.
    pub fn members(&self) -> &[Addr<A>] {
        &self.0.members
    }

    /// How many members are up.
    pub fn available(&self) -> usize {
        (0..self.0.members.len())
            .filter(|&index| self.0.states.is_at_least(index, MemberState::Up))
            .count()
    }

    pub(super) fn queue(&self) -> &Arc<JobQueue> {
        &self.0.queue
    }

    fn best_from(&self, start: usize) -> Addr<A> {
        let first = |state| self.0.states.first_from(start, state);
        let best = first(MemberState::Up).or_else(|| first(MemberState::Down));
        self.0.members[best.unwrap_or(start)]
    }
}

impl<A: Actor> Pool<A> {
    #[track_caller]
    fn spawn(
        size: usize,
        reserve: impl FnMut() -> Slot<A>,
        policy: Restart,
        factory: impl Fn(usize) -> A + Send + Sync + 'static,
    ) -> Self {
        assert!(
            size > 0,
            "a pool of 0 could route nothing: give it at least 1 member"
        );
        let slots: Vec<_> = std::iter::repeat_with(reserve).take(size).collect();
        let ids: Vec<_> = slots.iter().map(|slot| slot.addr().id()).collect();
        let queue = Arc::new(JobQueue::new(&ids));
        let states = Arc::new(Members::new(ids.into_iter()));
        let factory = Arc::new(factory);
        let group_stop = stop_when_drained(states.clone(), Arc::downgrade(&queue));
        let members = slots.into_iter().enumerate().map(|(index, mut slot)| {
            let (states, factory) = (states.clone(), factory.clone());
            let guard = MemberGuard(states.clone(), index);
            slot.options().drop_guards.push(Box::new(guard));
            slot.options().group_stop = Some(group_stop.clone());
            let report = move |supervisor| {
                Rc::new(MemberSupervisor {
                    supervisor,
                    states,
                    index,
                    backs_off: policy.backs_off(),
                }) as _
            };
            slot.supervise_through(report, policy, move || factory(index))
        });
        Self(Arc::new(Routing {
            members: members.collect(),
            states,
            turns: CachePadded::default(),
            queue,
        }))
    }
}

impl EngineHandle {
    /// Spawns `size` actors on the cores in turn, each supervised by `policy`. `factory` builds a member from its index.
    ///
    /// # Panics
    /// If `size` is zero.
    #[track_caller]
    pub fn pool<A: Actor>(
        &self,
        size: usize,
        policy: Restart,
        factory: impl Fn(usize) -> A + Send + Sync + 'static,
    ) -> Pool<A> {
        Pool::spawn(size, || self.reserve(), policy, factory)
    }
}

impl<A> Ctx<A> {
    /// Like [`EngineHandle::pool`], but the members are this actor's children. When it is stopped, they first do the jobs
    /// that the pool was given.
    ///
    /// # Panics
    /// If `size` is zero.
    #[track_caller]
    pub fn pool<B: Actor>(
        &mut self,
        size: usize,
        policy: Restart,
        factory: impl Fn(usize) -> B + Send + Sync + 'static,
    ) -> Pool<B> {
        let engine = self.engine().shared;
        Pool::spawn(
            size,
            || self.reserve_on(engine.next_core()),
            policy,
            factory,
        )
    }
}

impl<A> Clone for Pool<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A> fmt::Debug for Pool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("members", &self.members())
            .field("available", &self.available())
            .finish()
    }
}
