//! Gathers what the cores of an engine have to say, and does not wait for one that is blocked.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::census::{Census, Counts};
use super::sampler::{Samples, Window};
use crate::outcome::ActorId;
use crate::scheduler::{Port, Running, Shared, Stage, run_on_live_core_of};
use crate::sys::Time;

const SLICE: Duration = Duration::from_micros(500);
/// Between two slices, so that a core spends at most a third of its time on a census.
const PAUSE: Duration = Duration::from_millis(1);
const BLOCKED_AFTER: Duration = Duration::from_millis(100);
/// For a core that is in no turn that would explain its silence.
const SILENT_AFTER: Duration = Duration::from_secs(1);

pub struct Survey {
    pub began: Time,
    pub samples: Samples,
    pub cores: Vec<Finding>,
}

pub enum Finding {
    Counted(Counts),
    /// In this turn, if in any, for at least this long.
    Blocked(Option<Running>, Duration),
    /// It ends turns, but did not come to the census.
    Uncounted,
}

impl Survey {
    /// Samples a real engine for `window`, and then has its cores count. `None` once the engine has ended.
    pub fn take(engine: &Shared, window: Window, wanted: Option<ActorId>) -> Option<Self> {
        let began = engine.clock.now();
        let samples = Samples::take(engine, window);
        let begin = |(core, &port)| {
            let busy = samples.actors(core).map(|(turn, _)| turn.actor);
            Counting::new(port, busy.chain(wanted_on(port, wanted)).collect())
        };
        let mut cores: Vec<_> = engine.ports.iter().enumerate().map(begin).collect();
        while engine.stage() != Stage::Closed {
            cores.iter_mut().for_each(Counting::advance);
            if cores.iter().all(|core| core.finding.is_some()) {
                return Some(Self {
                    began,
                    samples,
                    cores: cores.into_iter().filter_map(|core| core.finding).collect(),
                });
            }
            thread::sleep(PAUSE);
        }
        None
    }

    /// Handlers take no time in the simulator, so nothing is sampled, and a core counts in one go once it has come to
    /// what this thread sent before. `finish` is dropped if the engine ends first.
    pub fn simulate(
        engine: &Shared,
        wanted: Option<ActorId>,
        finish: impl FnOnce(Self) + Send + 'static,
    ) {
        let survey = Self {
            began: engine.clock.now(),
            samples: Samples::none(engine),
            cores: engine.ports.iter().map(|_| Finding::Uncounted).collect(),
        };
        let gathered = Arc::new(Mutex::new((survey, finish)));
        for port in &engine.ports {
            let gathered = gathered.clone();
            let mut census = Census::new(wanted_on(port, wanted).into_iter().collect());
            run_on_live_core_of(port.own_id(), move |core| {
                core.port().visit(Box::new(move |core| {
                    census.run(core, || false);
                    gathered.lock().0.cores[core.index()] = Finding::Counted(census.into_counts());
                    if let Some((survey, finish)) = Arc::into_inner(gathered).map(Mutex::into_inner)
                    {
                        finish(survey);
                    }
                }));
            });
        }
    }
}

fn wanted_on(port: &Port, wanted: Option<ActorId>) -> Option<ActorId> {
    wanted.filter(|id| id.port() == port.number)
}

/// The census of one core of a real engine.
struct Counting {
    port: &'static Port,
    /// A visit that has yet to end holds the other reference.
    census: Option<Arc<Mutex<Census>>>,
    visited_at: Instant,
    finding: Option<Finding>,
}

impl Counting {
    fn new(port: &'static Port, wanted: Vec<ActorId>) -> Self {
        Self {
            port,
            census: Some(Arc::new(Mutex::new(Census::new(wanted)))),
            visited_at: Instant::now(),
            finding: None,
        }
    }

    fn advance(&mut self) {
        let Some(mut census) = self.census.take() else {
            return;
        };
        let (turn, since) = self.port.probe();
        let in_turn_for = since.elapsed();
        let is_done = Arc::get_mut(&mut census).map(|census| census.get_mut().is_done());
        self.finding = match is_done {
            Some(true) => {
                let census = Arc::into_inner(census).map(Mutex::into_inner);
                self.finding = census.map(|census| Finding::Counted(census.into_counts()));
                return;
            }
            _ if turn.is_some() && in_turn_for >= BLOCKED_AFTER => {
                Some(Finding::Blocked(turn, in_turn_for))
            }
            Some(false) => {
                self.ask_for_slice(census.clone());
                None
            }
            None if self.visited_at.elapsed() < SILENT_AFTER => None,
            None if in_turn_for >= BLOCKED_AFTER => Some(Finding::Blocked(None, in_turn_for)),
            None => Some(Finding::Uncounted),
        };
        self.census = self.finding.is_none().then_some(census);
    }

    fn ask_for_slice(&mut self, census: Arc<Mutex<Census>>) {
        self.visited_at = Instant::now();
        self.port.visit(Box::new(move |core| {
            let (is_wanted, end) = (Arc::strong_count(&census) > 1, Instant::now() + SLICE);
            if is_wanted {
                census.lock().run(core, || Instant::now() >= end);
            }
        }));
    }
}
