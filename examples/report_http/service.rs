//! The actors behind the routes.

use std::num::NonZeroU64;
use std::time::Duration;

use qb::forecast::{Calculator, GenerateReport, Plot, Plotter, Renderer, Trajectory};
use qb_runtime::prelude::*;
use qb_runtime::{Breaker, EngineHandle};

use crate::front::Front;

const FAILURES_TO_OPEN: u32 = 5;
/// Short, because an open breaker turns away requests that a plotter which has recovered could serve.
const BREAKER_PAUSE: Duration = Duration::from_millis(100);

pub struct Settings {
    pub capacity: usize,
    pub timeout: Duration,
    pub plot_delay: Option<Duration>,
    pub panic_every: Option<NonZeroU64>,
}

pub fn start(engine: &EngineHandle, settings: Settings) -> Recipient<GenerateReport> {
    let Settings {
        capacity,
        timeout,
        plot_delay,
        panic_every,
    } = settings;
    // A plotter has no state to lose, so a panic should cost one request and no more.
    let policy = Restart::on_failure().limit(10_000, Duration::from_secs(1));
    let plotter = engine.reserve().capacity(capacity);
    let mut plotter = plotter
        .supervise(policy, move || Plotter::panicking_every(panic_every))
        .recipient();
    if let Some(delay) = plot_delay {
        let slow = engine.reserve().capacity(capacity);
        plotter = slow
            .spawn(move || SlowPlotter {
                plotter,
                delay,
                min_time_left: timeout / 2,
            })
            .recipient();
    }
    let front = Front {
        calculator: engine
            .reserve()
            .capacity(capacity)
            .spawn(|| Calculator)
            .recipient(),
        plotter,
        renderer: engine.spawn(Renderer).recipient(),
        plotter_breaker: Breaker::new(FAILURES_TO_OPEN, BREAKER_PAUSE),
        deadline: timeout,
    };
    engine
        .reserve()
        .capacity(capacity)
        .spawn(|| front)
        .recipient()
}

/// Stands for a plotter that waits on a slow backend, one request at a time.
#[actor]
struct SlowPlotter {
    plotter: Recipient<Plot>,
    delay: Duration,
    min_time_left: Duration,
}

#[actor]
impl SlowPlotter {
    /// Under overload the oldest request is always about to expire, so serving each in turn would answer none in time.
    /// Refusing those keeps the plotter on requests that it can finish, and does not count against its breaker.
    #[on]
    async fn plot(&mut self, plot: Plot, reply: Reply<Trajectory>, ctx: &mut Ctx<Self>) {
        if reply.is_closed()
            || ctx
                .time_left()
                .is_some_and(|left| left < self.min_time_left)
        {
            return reply.fail("the plotter is too far behind");
        }
        tokio::time::sleep(self.delay).await;
        self.plotter.ask(plot).reply_to(reply);
    }
}
