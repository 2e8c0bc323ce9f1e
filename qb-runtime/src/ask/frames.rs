//! Runs boxed asks that are nested too deeply for the stack.
//!
//! Each becomes a *frame*, which is to the run that holds it just one more leaf. One loop, the `Trampoline`, starts the
//! frames and gives each its signals directly, so depth costs neither stack nor time per signal.

use std::cell::RefCell;
use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::context::{AnyFrame, Context, Step, Stepped};
use super::plan::{BoxedRun, Resumed, Run, Start, Started};
use super::routes::Routes;
use super::scope::DeadlineScope;
use crate::outcome::{ActorId, AskError, Wait, Waits};
use crate::scheduler::{Signal, Wakeup};

/// Starts a trampoline, or else a frame of the one that is running.
pub fn start<T: Send + 'static>(
    start: Start<T>,
    context: &mut Context<'_>,
) -> Started<BoxedRun<T>> {
    let first_leaf = context.next_leaf;
    let frame = Arc::new(Frame {
        leaf: context.steps.map(|_| context.new_leaf()),
        state: Mutex::new(FrameState {
            stage: Stage::Unstarted(start),
            sender: context.sender,
            deadline: context.deadline.cloned(),
        }),
    });
    let first_step = Step::Start(Arc::downgrade(&frame) as Weak<dyn AnyFrame>);
    if let Some(steps) = context.steps {
        steps.borrow_mut().push(first_step);
        return Started::Running(Box::new(Nested(frame)));
    }
    let mut trampoline = Trampoline {
        root: frame,
        frames: Vec::new(),
        routes: Routes::new(first_leaf, 0),
    };
    match trampoline.take_steps(context, vec![first_step]) {
        Some(result) => Started::Done(result),
        None => Started::Running(Box::new(trampoline)),
    }
}

struct Frame<T: 'static> {
    /// Is woken when the frame is done. The trampoline's root has none.
    leaf: Option<u32>,
    /// Never contended: it is a lock only so that the ask stays `Send`.
    state: Mutex<FrameState<T>>,
}

struct FrameState<T: 'static> {
    stage: Stage<T>,
    sender: Option<ActorId>,
    deadline: Option<DeadlineScope>,
}

enum Stage<T: 'static> {
    Unstarted(Start<T>),
    Running(BoxedRun<T>),
    Done(Result<T, AskError>),
    Taken,
}

impl<T> Frame<T> {
    fn take_result(&self) -> Option<Result<T, AskError>> {
        let stage = &mut self.state.lock().stage;
        match mem::replace(stage, Stage::Taken) {
            Stage::Done(result) => return Some(result),
            unfinished => *stage = unfinished,
        }
        None
    }
}

impl<T: Send> AnyFrame for Frame<T> {
    fn step(&self, context: &mut Context<'_>, signal: Option<&mut Signal<'_>>) -> Stepped {
        let FrameState {
            stage,
            sender,
            deadline,
        } = &mut *self.state.lock();
        let resumed = context.under(deadline.as_ref(), |context| {
            context.sender = *sender;
            match (mem::replace(stage, Stage::Taken), signal) {
                (Stage::Unstarted(start), None) => match start(context) {
                    Started::Running(run) => {
                        *stage = Stage::Running(run);
                        Resumed::Running
                    }
                    Started::Done(result) => Resumed::Done(result),
                },
                (Stage::Running(mut run), Some(signal)) => {
                    let resumed = run.resume(context, signal);
                    *stage = Stage::Running(run);
                    resumed
                }
                (other, _) => {
                    *stage = other;
                    Resumed::NotMine
                }
            }
        });
        match resumed {
            Resumed::NotMine => Stepped::NotMine,
            Resumed::Running => Stepped::Running,
            Resumed::Done(result) => {
                *stage = Stage::Done(result);
                Stepped::Done { wakes: self.leaf }
            }
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        match &self.state.lock().stage {
            Stage::Running(run) => run.list_waits(waits),
            _ => waits.name(|| Wait::Other("a boxed ask".to_owned())),
        }
    }
}

impl<T> Drop for Frame<T> {
    fn drop(&mut self) {
        AskError::drop_flat(mem::replace(&mut self.state.get_mut().stage, Stage::Taken));
    }
}

/// What the run that holds a frame sees of it.
struct Nested<T: 'static>(Arc<Frame<T>>);

impl<T: Send> Run for Nested<T> {
    type Output = T;

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if self.0.leaf != Some(signal.leaf) {
            return Resumed::NotMine;
        }
        self.0.take_result().map_or(Resumed::Running, Resumed::Done)
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.leaves.extend(self.0.leaf);
        if !waits.wants_leaves_only() {
            let frame = self.0.clone();
            waits.walk_flat(Box::new(move |waits| frame.list_waits(waits)));
        }
    }
}

struct Trampoline<T: 'static> {
    /// It owns the other frames, through the runs that hold them.
    root: Arc<Frame<T>>,
    frames: Vec<Weak<dyn AnyFrame>>,
    routes: Routes<Weak<dyn AnyFrame>>,
}

impl<T: Send> Trampoline<T> {
    /// Takes the last step first, until none is left. Returns the result if there is one then.
    fn take_steps(
        &mut self,
        context: &mut Context<'_>,
        mut steps: Vec<Step>,
    ) -> Option<Result<T, AskError>> {
        while let Some(step) = steps.pop() {
            match step {
                Step::Start(frame) => {
                    self.frames.push(frame.clone());
                    self.step(context, frame, None, &mut steps);
                }
                Step::Wake(leaf) => {
                    let value = &mut Some(Ok::<_, AskError>(Wakeup));
                    self.signal(context, &mut Signal { leaf, value }, &mut steps);
                }
            }
        }
        self.root.take_result()
    }

    /// Returns whether a frame took it.
    fn signal(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
        steps: &mut Vec<Step>,
    ) -> bool {
        let frame = self.routes.find(signal.leaf).cloned();
        frame.is_some_and(|frame| self.step(context, frame, Some(signal), steps))
    }

    fn step(
        &mut self,
        context: &mut Context<'_>,
        frame: Weak<dyn AnyFrame>,
        signal: Option<&mut Signal<'_>>,
        steps: &mut Vec<Step>,
    ) -> bool {
        let Some(live) = frame.upgrade() else {
            return false;
        };
        let (first_leaf, new_steps) = (context.next_leaf, RefCell::default());
        match context.collecting(&new_steps, |context| live.step(context, signal)) {
            Stepped::NotMine => return false,
            // In the order in which recursion would have taken them.
            Stepped::Running => steps.extend(new_steps.into_inner().into_iter().rev()),
            Stepped::Done { wakes } => steps.extend(wakes.map(Step::Wake)),
        }
        self.routes.add(first_leaf, frame);
        if self.routes.wants_rebuild() {
            self.rebuild_routes();
        }
        true
    }

    fn rebuild_routes(&mut self) {
        self.frames.retain(|frame| frame.strong_count() > 0);
        self.routes.rebuild(self.frames.len(), &|index, waits| {
            if let Some(frame) = self.frames[index].upgrade() {
                frame.list_waits(waits);
            }
            self.frames[index].clone()
        });
    }
}

impl<T: Send> Run for Trampoline<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        let mut steps = Vec::new();
        if !self.signal(context, signal, &mut steps) {
            return Resumed::NotMine;
        }
        self.take_steps(context, steps)
            .map_or(Resumed::Running, Resumed::Done)
    }

    fn list_waits(&self, waits: &mut Waits) {
        if !waits.wants_leaves_only() {
            return self.root.list_waits(waits);
        }
        for frame in self.frames.iter().filter_map(Weak::upgrade) {
            frame.list_waits(waits);
        }
    }
}
