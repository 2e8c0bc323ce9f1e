//! The life cycle of a slot, and of the actor in it.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum State {
    /// Free, or reserved for an actor whose spawn has not arrived. Nobody holds the id of a free slot.
    Vacant,
    /// Out of generations, and never used again.
    Retired,
    /// The value is not built yet, or its `on_start` has not returned.
    Starting,
    /// In an async `on_start`.
    StartingAsync,
    /// The same, and it stops when that returns.
    StartingAsyncThenStop,
    /// Free to take a record. Entries that are not actors are in this state for as long as they exist.
    Running,
    /// In an async handler.
    Busy,
    /// The same, and it stops when that returns.
    BusyThenStop,
    /// Its children are ending, and then `on_stop` runs.
    Stopping,
    /// In an async `on_stop`.
    StoppingAsync,
    /// Ending with no `on_stop` to come: that has run, or the value never started.
    Dropping,
    /// Between two values of a supervised actor.
    Down,
    /// The same, until a timer ends the pause.
    BackingOff,
}

#[derive(Clone, Copy, Debug)]
pub enum Transition {
    /// The slot is taken for something that needs no start.
    Occupy,
    /// A value is about to be built and started.
    Start,
    /// A handler or a hook goes on as a task.
    BeginTask,
    /// `on_start` or a task has returned without a failure.
    Return,
    /// A stop has to wait for the task.
    StopAfterTask,
    /// The value begins to end.
    Stop,
    /// The children have ended, or an async `on_stop` has.
    Drop,
    /// The value is gone, and another will follow.
    GoDown,
    BackOff,
    Free,
    Retire,
}

impl State {
    /// Every change of state is listed here.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn after(self, transition: Transition) -> Self {
        use {State::*, Transition::*};
        // Where a transition has one outcome, only debug builds check the state that it comes from.
        let only_from = |states: &[Self], next| {
            debug_assert!(
                states.contains(&self),
                "{transition:?} in the state {self:?}"
            );
            next
        };
        match (transition, self) {
            (Occupy, _) => only_from(&[Vacant], Running),
            (Start, _) => only_from(&[Vacant, Running, Starting, Down, BackingOff], Starting),
            (BeginTask, Starting) => StartingAsync,
            (BeginTask, Dropping) => StoppingAsync,
            (BeginTask, _) => only_from(&[Running], Busy),
            (Return, _) => only_from(
                &[
                    Starting,
                    StartingAsync,
                    StartingAsyncThenStop,
                    Busy,
                    BusyThenStop,
                ],
                Running,
            ),
            (StopAfterTask, StartingAsync | StartingAsyncThenStop) => StartingAsyncThenStop,
            (StopAfterTask, _) => only_from(&[Busy, BusyThenStop], BusyThenStop),
            (Stop, Running | Busy | BusyThenStop) => Stopping,
            (Stop, _) => only_from(
                &[
                    Starting,
                    StartingAsync,
                    StartingAsyncThenStop,
                    Down,
                    BackingOff,
                ],
                Dropping,
            ),
            (Drop, _) => only_from(&[Stopping, StoppingAsync, Dropping], Dropping),
            (GoDown, _) => only_from(&[Dropping], Down),
            (BackOff, _) => only_from(&[Down], BackingOff),
            (Free, _) => only_from(&[Vacant, Running, Dropping], Vacant),
            (Retire, _) => only_from(&[Vacant, Running, Dropping], Retired),
        }
    }

    #[inline]
    pub fn is_occupied(self) -> bool {
        !matches!(self, Self::Vacant | Self::Retired)
    }

    /// Its `on_start` has succeeded, and it has not begun to end.
    #[inline]
    pub fn has_started(self) -> bool {
        matches!(self, Self::Running | Self::Busy | Self::BusyThenStop)
    }

    /// It is in an async handler or `on_start`.
    #[inline]
    pub fn has_task(self) -> bool {
        matches!(self, Self::StartingAsync | Self::Busy) || self.stops_after_task()
    }

    #[inline]
    pub fn stops_after_task(self) -> bool {
        matches!(self, Self::StartingAsyncThenStop | Self::BusyThenStop)
    }

    #[inline]
    pub fn is_ending(self) -> bool {
        matches!(self, Self::Stopping | Self::StoppingAsync | Self::Dropping)
    }

    #[inline]
    pub fn is_down(self) -> bool {
        matches!(self, Self::Down | Self::BackingOff)
    }
}
