//! `follow_spans`: the user's own spans, with qb's switched off.

use qb_runtime::Topic;
use qb_runtime::prelude::*;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, info, info_span};

use crate::capture;
use crate::support::*;

fn following(scenario: impl Fn(World) + Send + Sync + 'static) {
    Drivers::Both.run(qb_runtime::Builder::follow_spans, scenario);
}

fn mark(at: &str) {
    info!(at, "mark");
}

/// The marks so far, sorted, each with its spans.
fn marks() -> Vec<String> {
    let describe =
        |line: capture::Line| format!("{}: {}", line.get("at").unwrap(), line.spans.join("/"));
    let mut marks: Vec<_> = capture::take("mark").into_iter().map(describe).collect();
    marks.sort();
    marks
}

#[event(reply = ())]
#[derive(Clone)]
struct Mark(&'static str);

#[event(reply = ())]
struct Begin(Addr<Node>);

#[event]
struct Alarm(Reply<()>);

#[event(reply = ())]
struct OpenOwn(Addr<Node>);

#[event]
struct WaitFor(futures_channel::oneshot::Receiver<()>);

#[event]
struct Join(Topic<Mark>);

#[actor]
struct Node;

#[actor]
impl Node {
    #[on]
    fn mark(&self, Mark(at): Mark) {
        mark(at);
    }

    #[on]
    async fn begin(&mut self, Begin(other): Begin, reply: Reply<()>, ctx: &mut Ctx<Self>) {
        other.send(Mark("sent"));
        other.ask(Mark("asked")).await.unwrap();
        mark("awaited");
        ask::blocking(|| mark("blocking")).await.unwrap();
        ask::sleep(ms(1)).on_reply(ctx, |_, _, ctx| {
            mark("callback");
            ctx.after(ms(1), Alarm(reply));
        });
    }

    #[on]
    fn join(&self, Join(topic): Join, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&topic);
    }

    #[on]
    fn alarm(&self, Alarm(reply): Alarm) {
        mark("timer");
        reply.send(());
    }

    #[on]
    async fn open_own(&mut self, OpenOwn(other): OpenOwn) {
        info_span!("entered").in_scope(|| other.send(Mark("inside")));
        let ask = other.ask(Mark("instrumented")).into_future();
        ask.instrument(info_span!("future")).await.unwrap();
        other.ask(Mark("outside")).await.unwrap();
    }

    #[on]
    async fn wait_for(&mut self, WaitFor(signal): WaitFor) {
        signal.await.unwrap();
        mark("woken");
    }
}

#[test]
fn an_info_span_is_followed_across_cores_asks_and_timers_and_then_closes() {
    let _turn = capture::listen(LevelFilter::INFO);
    following(|world| {
        for core in [0, 1] {
            let (first, other) = (world.spawn_on(0, || Node), world.spawn_on(core, || Node));
            let done = Log::default();
            let (log, sink) = (done.clone(), world.puppet("sink", 0));
            info_span!("order").in_scope(|| {
                first
                    .ask(Begin(other))
                    .send_to(sink, move |_| Run::new(move |_, _| log.push(())));
            });
            world.outcome(&done);
            world.get(first.ask(Mark("next")));
            let expected = [
                "asked: order",
                "awaited: order",
                "blocking: order",
                "callback: order",
                "next: ",
                "sent: order",
                "timer: order",
            ];
            assert_eq!(marks(), expected);
            world.until(|| capture::open_spans() == 0);
        }
    });
}

#[test]
fn a_span_that_a_handler_opens_is_followed_for_as_long_as_it_is_entered() {
    let _turn = capture::listen(LevelFilter::INFO);
    following(|world| {
        for core in [0, 1] {
            let (first, other) = (world.spawn_on(0, || Node), world.spawn_on(core, || Node));
            world.get(first.ask(OpenOwn(other)));
            assert_eq!(
                marks(),
                ["inside: entered", "instrumented: future", "outside: "]
            );
        }
    });
}

#[test]
fn a_waiting_event_keeps_its_span_and_a_woken_handler_takes_on_none() {
    let _turn = capture::listen(LevelFilter::INFO);
    following(|world| {
        let (node, (wake, signal)) = (world.spawn(Node), futures_channel::oneshot::channel());
        node.send(WaitFor(signal));
        info_span!("early").in_scope(|| node.send(Mark("backlog")));
        world.until(|| world.stats().handled() == 1);
        info_span!("waker").in_scope(|| wake.send(()).unwrap());
        world.get(node.ask(Mark("last")));
        assert_eq!(marks(), ["backlog: early", "last: ", "woken: "]);
    });
}

#[test]
fn spans_go_through_pools_and_topics() {
    let _turn = capture::listen(LevelFilter::INFO);
    following(|world| {
        let pool = world.pool(1, Restart::on_failure(), |_| Node);
        info_span!("job").in_scope(|| pool.send(Mark("first job")));
        world.get(pool.ask(Mark("second job")));
        let (topic, node) = (Topic::new(), world.spawn(Node));
        node.send(Join(topic.clone()));
        world.get(node.ask(Mark("ready")));
        info_span!("news").in_scope(|| topic.publish(Mark("published")));
        world.get(node.ask(Mark("then")));
        assert_eq!(
            marks(),
            [
                "first job: job",
                "published: news",
                "ready: ",
                "second job: ",
                "then: "
            ]
        );
    });
}

#[test]
fn spans_reach_entities_asleep_or_awake() {
    let _turn = capture::listen(LevelFilter::INFO);
    following(|world| {
        let node = world.entities("nodes").start(|_| Node).unwrap().get(7);
        info_span!("first").in_scope(|| node.send(Mark("asleep")));
        world.get(node.ask(Mark("between")));
        info_span!("second").in_scope(|| node.send(Mark("awake")));
        world.get(node.ask(Mark("last")));
        assert_eq!(
            marks(),
            ["asleep: first", "awake: second", "between: ", "last: "]
        );
    });
}

#[test]
fn another_engine_of_the_process_follows_nothing() {
    let _turn = capture::listen(LevelFilter::INFO);
    let _follower = Engine::builder().cores(1).follow_spans().start().unwrap();
    on_threads(|world| {
        let node = world.spawn(Node);
        info_span!("order").in_scope(|| world.get(node.ask(Mark("asked"))));
        assert_eq!(marks(), ["asked: "]);
    });
}

#[test]
fn at_debug_the_request_span_stands_between_the_users_spans() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    Drivers::Threads.run(qb_runtime::Builder::follow_spans, |world| {
        let (first, other) = (world.spawn_on(0, || Node), world.spawn_on(1, || Node));
        info_span!("order").in_scope(|| world.get(first.ask(OpenOwn(other))));
        let expected = [
            "inside: order/request/entered",
            "instrumented: order/request/future",
            "outside: order/request",
        ];
        assert_eq!(marks(), expected);
    });
}
