use stakker::{
    Actor, ActorOwn, CX, Ret, Stakker, actor, actor_new, call, ret, ret_nop, ret_some_to,
};

use super::drain;
use crate::work::report::{IN_FLIGHT, calculate, plot, render};
use crate::work::{Job, Requests};

struct Client {
    requests: Requests,
    generator: ActorOwn<Generator>,
}

impl Client {
    fn init(cx: CX![], requests: Requests) -> Option<Self> {
        Some(Self {
            requests,
            generator: actor!(cx, Generator::init(), ret_nop!()),
        })
    }

    fn start(&mut self, cx: CX![]) {
        for request in self.requests.start(IN_FLIGHT) {
            self.request(cx, request);
        }
    }

    fn request(&self, cx: CX![], request: u64) {
        let reply = ret_some_to!([cx], answered() as (u64));
        call!([self.generator], generate(request, reply));
    }

    fn answered(&mut self, cx: CX![], report: u64) {
        if let Some(request) = self.requests.answered(report) {
            self.request(cx, request);
        }
    }
}

struct Generator {
    calculator: ActorOwn<Service>,
    plotter: ActorOwn<Service>,
    renderer: ActorOwn<Service>,
}

impl Generator {
    fn init(cx: CX![]) -> Option<Self> {
        let [calculator, plotter, renderer] =
            [(); 3].map(|()| actor!(cx, Service::init(), ret_nop!()));
        Some(Self {
            calculator,
            plotter,
            renderer,
        })
    }

    fn generate(&mut self, cx: CX![], request: u64, reply: Ret<u64>) {
        let renderer = self.renderer.clone();
        let owner = actor_new!(cx, Aggregator, ret_nop!());
        let aggregator = owner.clone();
        call!([aggregator], Aggregator::init(owner, renderer, reply));
        let parameters = ret_some_to!([aggregator], parameters() as (u64));
        let trajectory = ret_some_to!([aggregator], trajectory() as (u64));
        call!([self.calculator], calculate(request, parameters));
        call!([self.plotter], plot(request, trajectory));
    }
}

struct Aggregator {
    /// It owns itself until it stops, which costs less than a place in an `ActorOwnSlab`.
    _owner: ActorOwn<Self>,
    parameters: Option<u64>,
    trajectory: Option<u64>,
    renderer: Actor<Service>,
    reply: Option<Ret<u64>>,
}

impl Aggregator {
    fn init(
        _: CX![],
        _owner: ActorOwn<Self>,
        renderer: Actor<Service>,
        reply: Ret<u64>,
    ) -> Option<Self> {
        Some(Self {
            _owner,
            parameters: None,
            trajectory: None,
            renderer,
            reply: Some(reply),
        })
    }

    fn parameters(&mut self, cx: CX![], parameters: u64) {
        self.parameters = Some(parameters);
        self.render_if_complete(cx);
    }

    fn trajectory(&mut self, cx: CX![], trajectory: u64) {
        self.trajectory = Some(trajectory);
        self.render_if_complete(cx);
    }

    fn render_if_complete(&mut self, cx: CX![]) {
        if let Some((parameters, trajectory)) = self.parameters.zip(self.trajectory)
            && let Some(reply) = self.reply.take()
        {
            call!([self.renderer], render(parameters, trajectory, reply));
            cx.stop();
        }
    }
}

/// The calculator, the plotter or the renderer.
struct Service;

impl Service {
    fn init(_: CX![]) -> Option<Self> {
        Some(Self)
    }

    fn calculate(&self, _: CX![], request: u64, reply: Ret<u64>) {
        ret!([reply], calculate(request));
    }

    fn plot(&self, _: CX![], request: u64, reply: Ret<u64>) {
        ret!([reply], plot(request));
    }

    fn render(&self, _: CX![], parameters: u64, trajectory: u64, reply: Ret<u64>) {
        ret!([reply], render(parameters, trajectory));
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let client = actor!(
        stakker,
        Client::init(Requests::new(job.units, &job.race)),
        ret_nop!()
    );
    drain(stakker);
    call!([client], start());
    drain(stakker);
}
