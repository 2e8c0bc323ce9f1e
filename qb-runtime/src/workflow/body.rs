//! The function of one run. It is polled after each answer, and what it then waits for is listed here.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::step::StepId;
use crate::actor::WireRequest;
use crate::ask::steps::{self, BodyHooks};
use crate::ask::{Backoff, BoxAsk};
use crate::database::runs::{Answered, Json, Kind, Outcome, StepName};
use crate::durable::{Awake, BodyFuture};
use crate::outcome::{ActorId, AskError, BoxError, catch};
use crate::scheduler::{CoreSlot, Info, Rejection, ReplyTo};
use crate::sys::WakeFlag;

const MAX_STEPS: u32 = 100_000;
const ONLY_STEPS: &str = "a workflow awaits only its steps and their combinations";

/// A step's answer, or why that has no JSON form.
pub type Encoded = Result<Json, BoxError>;
pub type MapReply = Box<dyn FnOnce(&[u8]) -> Encoded + Send>;
/// Calls the user's closure, with the actor.
pub type Prepare = Arc<dyn Fn(&mut dyn Any, StepId) -> Prepared + Send + Sync>;
/// Runs a turn, and calls its last argument within that.
pub type RunUpdate = Box<dyn FnOnce(ActorId, &CoreSlot, &mut dyn FnMut(Encoded)) + Send>;
pub type Condition = Arc<dyn Fn(&mut dyn Any) -> bool + Send + Sync>;

/// One try of a step.
pub enum Prepared {
    /// An undo that has nothing to do.
    Nothing,
    /// A write to a durable entity.
    Request(WireRequest, Option<MapReply>),
    Other(BoxAsk<Encoded>),
}

#[derive(Clone)]
pub struct Asking {
    pub prepare: Prepare,
    pub retry: Option<Backoff>,
    pub at_most: Option<usize>,
}

pub enum Action {
    Ask(Asking),
    /// `None` while it runs.
    Update(Option<RunUpdate>),
    Sleep(Duration),
    Timeout(Duration),
    Until(Condition),
}

impl Action {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Ask(_) => Kind::Step,
            Self::Update(_) => Kind::Update,
            Self::Sleep(_) => Kind::Sleep,
            Self::Timeout(_) => Kind::Timeout,
            Self::Until(_) => Kind::Until,
        }
    }
}

/// Gives an ask its answer. It fails if the JSON is not of the ask's type.
pub type Deliver = fn(&[u8], ReplyTo) -> Result<(), BoxError>;
/// The name of a step's undo, and what makes that of the step's answer.
pub type UndoAfter = (Arc<str>, Box<dyn FnOnce(Json) -> Prepare + Send>);

/// A step that has been reached, and has no answer.
pub struct Wait {
    pub action: Action,
    /// `None` for an undo, which no ask waits for.
    pub asker: Option<(ReplyTo, Deliver)>,
    pub undo: Option<UndoAfter>,
    has_begun: bool,
}

impl Wait {
    pub fn new(action: Action, asker: Option<(ReplyTo, Deliver)>, undo: Option<UndoAfter>) -> Self {
        Self {
            action,
            asker,
            undo,
            has_begun: false,
        }
    }

    /// Whether its ask has ended without it, as after a timeout or a lost race.
    pub fn is_abandoned(&self) -> bool {
        self.asker
            .as_ref()
            .is_some_and(|(path, _)| path.is_closed())
    }
}

struct Undo {
    name: Arc<str>,
    action: Action,
    /// Its step was abandoned, so it runs even if the run succeeds.
    is_stray: bool,
}

/// What a journal has, as far as a replay needs it.
#[derive(Clone, Default)]
pub struct History {
    /// Each step that has a start or an answer.
    pub kinds: HashMap<StepName, Kind>,
    pub answers: Vec<Answered>,
    pub added: HashSet<StepName>,
}

/// What the function reaches through its `Flow`.
#[derive(Default)]
pub struct Reached {
    pub waits: BTreeMap<StepName, Wait>,
    /// Those that the run has yet to look at, in the order in which they were reached.
    pub fresh: VecDeque<StepName>,
    /// For the journal.
    pub newly_added: Vec<StepName>,
    occurrences: HashMap<Arc<str>, u32>,
    count: u32,
    last_name: Option<Arc<str>>,
    undos: Vec<Undo>,
    /// Steps that have begun, and the undo that is under way.
    in_flight: usize,
    /// In a replay: the stored steps that it has yet to reach, and how many answers it has yet to be given.
    unreached: HashMap<StepName, Kind>,
    unanswered: usize,
    added: HashSet<StepName>,
    /// How many asks the last poll has left pending.
    pending: u32,
    fault: Option<Fault>,
}

/// Why a run must pause.
pub struct Fault {
    pub step: Option<Arc<str>>,
    pub cause: String,
}

impl Fault {
    pub fn at(step: &StepName, cause: impl Into<String>) -> Self {
        Self {
            step: Some(step.0.clone()),
            cause: cause.into(),
        }
    }

    pub fn of_run(cause: impl Into<String>) -> Self {
        Self {
            step: None,
            cause: cause.into(),
        }
    }
}

fn does_not_fit(what: &str) -> String {
    format!(
        "it does not fit the code: {what}. Deploy code that has this run's steps in their order, and put a new step inside `if flow.added(..)`"
    )
}

thread_local!(static CURRENT: RefCell<Option<Rc<RefCell<Reached>>>> = const { RefCell::new(None) });

static HOOKS: BodyHooks = BodyHooks {
    set_timer: |delay, path| {
        let deliver: Deliver = |_, path| {
            path.send(Ok(crate::scheduler::Wakeup));
            Ok(())
        };
        Reached::with(|reached| {
            let name = format!(
                "timeout of {}",
                reached.last_name.as_deref().unwrap_or("nothing")
            );
            reached.add(
                name.into(),
                Wait::new(Action::Timeout(delay), Some((path, deliver)), None),
            );
        });
    },
    is_pending: || _ = Reached::with(|reached| reached.pending += 1),
    has_panicked: |cause| {
        _ = Reached::with(|reached| reached.fail(format!("a closure in its body {cause}")))
    },
};

impl Reached {
    /// `None` outside a workflow's body.
    pub fn with<R>(work: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let current = CURRENT.with_borrow(Clone::clone)?;
        Some(work(&mut current.borrow_mut()))
    }

    fn fail(&mut self, cause: String) {
        self.fault.get_or_insert(Fault {
            step: self.last_name.clone(),
            cause,
        });
    }

    fn next_occurrence(&mut self, name: Arc<str>) -> StepName {
        self.count += 1;
        if self.count > MAX_STEPS {
            self.fail(format!("it has reached the limit of {MAX_STEPS} steps: end the run, and let it start another"));
        }
        let count = self.occurrences.entry(name.clone()).or_default();
        StepName(name, std::mem::replace(count, *count + 1))
    }

    pub fn add(&mut self, name: Arc<str>, mut wait: Wait) {
        let (name, kind) = (self.next_occurrence(name), wait.action.kind());
        if kind != Kind::Timeout {
            self.last_name = Some(name.0.clone());
        }
        let stored = self.unreached.remove(&name);
        if let Some(stored) = stored.filter(|&stored| stored != kind) {
            self.fail(does_not_fit(&format!(
                "{:?} is stored as a `{}`, and is now a `{}`",
                name.0,
                stored.as_str(),
                kind.as_str()
            )));
        }
        wait.has_begun = wait.asker.is_none() || stored == Some(Kind::Step);
        self.in_flight += usize::from(wait.has_begun);
        self.fresh.push_back(name.clone());
        self.waits.insert(name, wait);
    }

    pub fn add_undo(&mut self, name: &str, action: Action) {
        self.next_occurrence("\0undo".into());
        self.undos.push(Undo {
            name: name.into(),
            action,
            is_stray: false,
        });
    }

    pub fn added(&mut self, name: &str) -> bool {
        let name = self.next_occurrence(format!("added {name}").into());
        let is_new =
            !self.added.contains(&name) && self.unreached.is_empty() && self.unanswered == 0;
        self.newly_added.extend(is_new.then(|| name.clone()));
        is_new || self.added.contains(&name)
    }

    pub fn note_begun(&mut self, name: &StepName) {
        if let Some(wait) = self.waits.get_mut(name).filter(|wait| !wait.has_begun) {
            wait.has_begun = true;
            self.in_flight += 1;
        }
    }
}

#[derive(Default)]
struct Woken(WakeFlag);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.set();
    }
}

pub struct Body {
    /// `None` once it has returned.
    future: Option<BodyFuture>,
    info: &'static Info,
    pub result: Option<Result<Json, String>>,
    pub reached: Rc<RefCell<Reached>>,
}

impl Body {
    /// Gives the function every stored answer, and fails unless that takes it to every stored step.
    pub fn replay(
        awake: Awake<'_>,
        future: BodyFuture,
        info: &'static Info,
        history: &History,
    ) -> Result<Self, Fault> {
        let reached = Reached {
            unreached: history.kinds.clone(),
            unanswered: history.answers.len(),
            added: history.added.clone(),
            ..Reached::default()
        };
        let mut body = Self {
            future: Some(future),
            info,
            result: None,
            reached: Rc::new(RefCell::new(reached)),
        };
        body.poll(awake)?;
        for answered in &history.answers {
            body.reached.borrow_mut().unanswered -= 1;
            body.answer(awake, answered)?;
        }
        let unreached = std::mem::take(&mut body.reached.borrow_mut().unreached);
        match unreached
            .into_iter()
            .filter(|(_, kind)| *kind != Kind::Timeout)
            .map(|(name, _)| name)
            .min()
        {
            Some(name) => Err(body.missing(&name)),
            None => Ok(body),
        }
    }

    fn missing(&self, name: &StepName) -> Fault {
        let reached = self.reached.borrow();
        let instead = match reached.fresh.iter().rfind(|name| {
            reached
                .waits
                .get(name)
                .is_some_and(|wait| !wait.is_abandoned())
        }) {
            Some(other) => format!("waits for {:?}", other.0),
            None => "returns".to_owned(),
        };
        Fault::at(
            name,
            does_not_fit(&format!(
                "the step {:?} is stored, and the code {instead} before it gets there",
                name.0
            )),
        )
    }

    pub fn answer(
        &mut self,
        awake: Awake<'_>,
        Answered { name, outcome, .. }: &Answered,
    ) -> Result<(), Fault> {
        let Some(wait) = self.reached.borrow_mut().waits.remove(name) else {
            return Err(self.missing(name));
        };
        let (is_stray, mut reached) = (wait.is_abandoned(), self.reached.borrow_mut());
        reached.in_flight -= usize::from(wait.has_begun);
        if let (Some((name, prepare)), Outcome::Ok(json)) = (wait.undo, outcome) {
            let action = Action::Ask(Asking {
                prepare: prepare(json.clone()),
                retry: None,
                at_most: None,
            });
            reached.undos.push(Undo {
                name,
                action,
                is_stray,
            });
        }
        drop(reached);
        if let Some((path, deliver)) = wait.asker.filter(|_| !is_stray) {
            let give = || {
                outcome.clone().into_result().map_or_else(
                    |error| {
                        path.clone().fail(error);
                        Ok(())
                    },
                    |json| deliver(json.get().as_bytes(), path.clone()),
                )
            };
            let given = awake
                .core
                .with_gate(false, || catch(give))
                .unwrap_or_else(|panic| Err(panic.to_string().into()));
            given.map_err(|why| Fault::at(name, format!("the stored answer of the step cannot be read as the type that the code gives it: {why}")))?;
        }
        self.poll(awake)
    }

    /// Whether it has returned, and has no step in flight and no undo left.
    pub fn has_ended(&self) -> bool {
        self.result.is_some() && self.reached.borrow().in_flight == 0
    }

    fn poll(&mut self, awake: Awake<'_>) -> Result<(), Fault> {
        if let Some(mut future) = self.future.take() {
            let woken = Arc::new(Woken::default());
            self.reached.borrow_mut().pending = 0;
            let outer = CURRENT.replace(Some(self.reached.clone()));
            let info = self.info;
            let poll = || match future
                .as_mut()
                .poll(&mut Context::from_waker(&Waker::from(woken.clone())))
            {
                Poll::Ready(result) => Some(result),
                Poll::Pending => {
                    self.future = Some(future);
                    None
                }
            };
            let (polled, effect) = without_effects(awake, || {
                steps::in_body(&HOOKS, || {
                    awake.core.turn().sampled_as(info, || catch(poll))
                })
            });
            CURRENT.set(outer);
            let mut reached = self.reached.borrow_mut();
            let is_foreign = Arc::strong_count(&woken) > 1 || !woken.0.set();
            match (polled, effect, reached.pending) {
                (Err(panic), ..) => reached.fail(format!("its body {panic}")),
                (_, Some(effect), _) => reached.fail(format!("its body {effect}, and would do so again at each replay: make that a `flow.step`, or send it in a `flow.update`")),
                (Ok(Some(Ok(Err(why)))), ..) => reached.fail(format!("its result cannot be stored: {why}")),
                (Ok(Some(Ok(Ok(json)))), ..) => self.result = Some(Ok(json)),
                (Ok(Some(Err(error))), ..) => self.result = Some(Err(error)),
                (Ok(None), _, 2..) => reached.fail(format!("it awaits several asks at once, as `select!` and `join!` do, and {ONLY_STEPS}: use `ask::any` or `ask::all`")),
                (Ok(None), _, 1) if !is_foreign => {}
                (Ok(None), ..) => reached.fail(format!("it awaits a future that is no step, and {ONLY_STEPS}: use `flow.sleep`, or `flow.step(name, |_, _| ask::future(..))`")),
            }
        }
        let reached = &mut *self.reached.borrow_mut();
        if let Some(result) = self.result.as_ref().filter(|_| reached.in_flight == 0)
            && let Some(undo) = std::iter::from_fn(|| reached.undos.pop())
                .find(|undo| undo.is_stray || result.is_err())
        {
            // It was counted when it was registered.
            reached.count = 0;
            reached.add(undo.name, Wait::new(undo.action, None, None));
        }
        reached.fault.take().map_or(Ok(()), Err)
    }
}

/// Runs user code that must have no effect, and undoes any. Also returns what it has tried. The gate must be closed.
pub fn without_effects<R>(awake: Awake<'_>, code: impl FnOnce() -> R) -> (R, Option<String>) {
    let (gate, [mut earlier, mut own]) = (awake.core.gate(), [Vec::new(), Vec::new()]);
    gate.move_held_to(&mut earlier);
    let (result, write) = steps::without_writes(code);
    gate.move_held_to(&mut own);
    earlier.into_iter().for_each(|output| gate.hold(output));
    let effect = write
        .map(|event| format!("sends the write {event}"))
        .or_else(|| {
            (!own.is_empty()).then(|| "sends an event or runs an ask that is no step".to_owned())
        });
    for output in own {
        let why = Rejection::undone(AskError::refused(ONLY_STEPS.into()));
        awake
            .core
            .with_gate(false, || awake.core.withhold(output, &why));
    }
    (result, effect)
}
