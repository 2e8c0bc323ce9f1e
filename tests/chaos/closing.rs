//! Requests that are open when the shutdown begins. Each must be answered, or counted in `unfinished()`.
//!
//! They go to clerks, whom the chaos neither stops nor kills, so that only the shutdown can explain a `Gone`.

use std::fmt::Error as Planned;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind, Backoff, Pool, RunReport, SendErrorKind};

use crate::driver::Driver;
use crate::world::{FOR_EVER, World};

#[derive(Clone, Copy)]
enum Style {
    AtOnce,
    Awaited,
    PassedOn,
    InACallback,
}

#[event(reply = usize)]
struct Order(usize, Style, Duration);

#[event(reply = usize)]
struct AwaitedOrder(usize, Duration);

#[event]
struct Crash;

#[event(reply = Pool<Clerk>)]
struct Hire(usize);

#[event]
struct Probe;

pub fn is_for_a_clerk(event: &str) -> bool {
    ["Order", "AwaitedOrder", "Crash", "Probe"].contains(&event)
}

#[actor]
struct Clerk;

#[actor]
impl Clerk {
    /// As children, they are no siblings of the supervised roots, and do not restart with those.
    #[on]
    fn hire(&self, Hire(size): Hire, ctx: &mut Ctx<Self>) -> Pool<Clerk> {
        let policy = Restart::on_failure().limit(100, FOR_EVER);
        ctx.pool(size, policy.backoff(Backoff::fixed(FOR_EVER)), |_| Clerk)
    }

    #[on]
    fn order(&self, order: Order, reply: Reply<usize>, ctx: &mut Ctx<Self>) {
        let Order(number, style, length) = order;
        let work = ask::sleep(length).map(move |()| number);
        match style {
            Style::PassedOn => work.reply_to(reply),
            Style::InACallback => work.on_reply(ctx, move |_, _, _| reply.send(number)),
            _ => reply.send(number),
        }
    }

    #[on]
    async fn awaited(&mut self, order: AwaitedOrder) -> Result<usize, AskError> {
        ask::sleep(order.1).await?;
        Ok(order.0)
    }

    #[on]
    fn crash(&self, _: Crash) -> Result<(), Planned> {
        Err(Planned)
    }

    #[on]
    fn probe(&self, _: Probe) {}
}

type Outcome = Result<usize, AskError>;

struct Request(Pin<Box<dyn Future<Output = Outcome>>>, Poll<Outcome>);

impl Request {
    fn start(ask: impl Ask<Reply = usize>) -> Self {
        let mut request = Self(Box::pin(ask.into_future()), Poll::Pending);
        request.poll();
        request
    }

    fn poll(&mut self) {
        if self.1.is_pending() {
            self.1 = (self.0.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

#[derive(Default)]
pub struct OpenRequests {
    requests: Vec<Request>,
    /// No shutdown had begun when the last was sent.
    were_accepted: bool,
    fit_in_the_timeout: bool,
}

impl OpenRequests {
    pub fn send(world: &World, driver: &Driver, timeout: Duration) -> Self {
        let office = driver.handle().spawn_on(0, || Clerk);
        let Ok(pool) = driver.run(office.ask(Hire(world.roll(1..5)))) else {
            return Self::default();
        };
        let is_patient = timeout > Duration::from_secs(1);
        let may_overrun = world.one_in(3) && (!is_patient || driver.is_simulated());
        let mut requests = Vec::new();
        for number in 0..world.roll(1..20) {
            let member = pool.members()[world.roll(0..pool.members().len())];
            if world.one_in(6) {
                member.send(Crash);
            }
            let overruns = may_overrun && world.one_in(4);
            let length = if overruns { FOR_EVER } else { world.delay() };
            use Style::*;
            let style = [AtOnce, Awaited, PassedOn, InACallback][world.roll(0..4)];
            requests.push(match (style, world.one_in(2)) {
                (Awaited, true) => Request::start(pool.ask(AwaitedOrder(number, length))),
                (Awaited, false) => Request::start(member.ask(AwaitedOrder(number, length))),
                (_, true) => Request::start(pool.ask(Order(number, style, length))),
                (_, false) => Request::start(member.ask(Order(number, style, length))),
            });
            if world.one_in(8) {
                driver.pause(world.delay());
            }
        }
        // The first core is the first to refuse events.
        let refusal = office.try_send(Probe).err().map(|error| error.kind());
        Self {
            requests,
            were_accepted: refusal != Some(SendErrorKind::Gone),
            fit_in_the_timeout: is_patient && !may_overrun,
        }
    }

    /// `are_alone` says that nothing else was left for the shutdown to cut off.
    pub fn complaint(
        mut self,
        world: &World,
        report: &RunReport,
        are_alone: bool,
        has_a_core_failed: bool,
    ) -> Option<String> {
        let (mut answered, mut gone, mut failed) = (0, 0, 0);
        for (number, request) in self.requests.iter_mut().enumerate() {
            request.poll();
            match &request.1 {
                Poll::Ready(Ok(answer)) if *answer == number => answered += 1,
                Poll::Ready(Err(error)) if error.kind() == AskErrorKind::Gone => gone += 1,
                Poll::Ready(Err(error)) if error.kind() == AskErrorKind::Failed => failed += 1,
                other => return Some(format!("request {number} is {other:?}")),
            }
        }
        if !self.were_accepted || has_a_core_failed {
            return None;
        }
        let mut books = world.ledger.books();
        books.tally.open_requests_answered += answered;
        books.tally.open_requests_cut_off += gone;
        let (counted, letters) = (report.unfinished(), books.letters_for_clerks);
        let is_all_counted = gone <= counted.asks() && letters <= counted.events();
        let is_exact = counted.asks() <= gone + failed
            && counted.events() == letters
            && (report.is_complete() || !self.fit_in_the_timeout);
        (!is_all_counted || are_alone && !is_exact).then(|| {
            format!("{gone} gone, {failed} failed and {letters} dead letters, but: {report}")
        })
    }
}
