//! The actors behind the routes.

use std::num::NonZeroU64;
use std::time::Duration;

use qb::forecast::{
    Calculator, GenerateReport, Plot, Plotter, Renderer, ReportGenerator, Trajectory,
};
use qb_runtime::EngineHandle;
use qb_runtime::prelude::*;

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
            .spawn(move || SlowPlotter { plotter, delay })
            .recipient();
    }
    let generator = ReportGenerator {
        calculator: engine
            .reserve()
            .capacity(capacity)
            .spawn(|| Calculator)
            .recipient(),
        plotter,
        renderer: engine.spawn(Renderer).recipient(),
        timeout,
    };
    engine
        .reserve()
        .capacity(capacity)
        .spawn(|| generator)
        .recipient()
}

/// Stands for a plotter that waits on a slow backend, one request at a time.
#[actor]
struct SlowPlotter {
    plotter: Recipient<Plot>,
    delay: Duration,
}

#[actor]
impl SlowPlotter {
    #[on]
    async fn plot(&mut self, plot: Plot, reply: Reply<Trajectory>) {
        tokio::time::sleep(self.delay).await;
        self.plotter.ask(plot).reply_to(reply);
    }
}
