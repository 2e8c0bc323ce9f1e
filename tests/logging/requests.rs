//! The span that follows one request.

use std::collections::{BTreeMap, HashSet};
use std::task::Poll;
use std::{future, mem};

use qb_runtime::prelude::*;
use qb_runtime::{Topic, Unhandled};
use tracing::info;
use tracing::level_filters::LevelFilter;

use crate::capture::{self, Line};
use crate::support::*;

fn mark(order: u32, at: &str) {
    info!(order, at, "mark");
}

/// Each order has left these marks, all in one request that is no other order's.
#[track_caller]
fn assert_tied(orders: u32, places: &[&str]) {
    let mut by_order = BTreeMap::<_, Vec<Line>>::new();
    for line in capture::take("mark") {
        by_order
            .entry(line.get("order").unwrap().to_owned())
            .or_default()
            .push(line);
    }
    let mut expected = places.to_vec();
    expected.sort();
    let mut requests = HashSet::new();
    for lines in by_order.values() {
        let mut places: Vec<_> = lines.iter().map(|line| line.get("at").unwrap()).collect();
        places.sort();
        assert_eq!(places, expected);
        let is_tied = |line: &Line| line.spans == ["request"] && line.request == lines[0].request;
        assert!(lines.iter().all(is_tied), "{lines:#?}");
        requests.insert(&lines[0].request);
    }
    assert_eq!(requests.len(), orders as usize);
}

/// Comes back through the task's waker, which no ask does.
async fn yield_now() {
    let mut has_yielded = false;
    future::poll_fn(|context| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[event(reply = u32)]
struct Quick(u32);

#[event(reply = u32)]
#[derive(Clone)]
struct Slow(u32);

#[event(reply = u32)]
struct Order(u32);

#[actor]
struct Worker;

#[actor]
impl Worker {
    #[on]
    fn quick(&self, Quick(order): Quick) -> u32 {
        mark(order, "quick");
        order
    }

    #[on]
    async fn slow(&mut self, Slow(order): Slow) -> u32 {
        mark(order, "before await");
        ask::sleep(ms(1)).await.unwrap();
        yield_now().await;
        mark(order, "after await");
        order
    }
}

#[actor(aggregate)]
struct Both {
    quick: u32,
    slow: u32,
}

#[derive(Clone, Copy)]
#[actor]
struct Front([Addr<Worker>; 2]);

const FLOW: [&str; 7] = [
    "quick",
    "before await",
    "after await",
    "gathered",
    "blocking",
    "slept",
    "quick",
];

#[actor]
impl Front {
    fn new(world: &World) -> Self {
        Self([0, 1].map(|core| world.spawn_on(core, || Worker)))
    }

    #[on]
    fn order(&self, Order(order): Order) -> impl Ask<Reply = u32> {
        let [near, far] = self.0;
        Both::gather()
            .quick(near.ask(Quick(order)))
            .slow(far.ask(Slow(order)))
            .and_ask(move |both| {
                assert_eq!([both.quick, both.slow], [order; 2]);
                mark(order, "gathered");
                ask::blocking(move || mark(order, "blocking"))
            })
            .and_ask(|()| ask::sleep(ms(1)))
            .and_ask(move |()| {
                mark(order, "slept");
                far.ask(Quick(order))
            })
    }
}

#[test]
fn one_span_follows_each_request_through_aggregator_async_handler_and_cores() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let front = Front::new(&world);
        let front = world.spawn_on(0, move || front);
        (0..20).for_each(|order| front.send(Order(order)));
        let all_handled = || world.stats().handled() == 20 * 4;
        world.until(all_handled);
        world.until_only_actors(3);
        assert_tied(20, &FLOW);
        world.until(|| capture::open_spans() == 0);
    });
}

#[test]
fn an_ask_that_runs_outside_is_one_request() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let front = Front::new(&world);
        (0..3).for_each(|order| assert_eq!(world.get(front.order(Order(order))), order));
        assert_tied(3, &FLOW);
    });
}

#[test]
fn an_ask_that_an_actor_starts_unprompted_is_one_request() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let front = Front::new(&world);
        let done = Log::default();
        for order in 0..3 {
            let done = done.clone();
            let role = world.role("starter").on_start(move |ctx| {
                let done = done.clone();
                front.order(Order(order)).on_reply(ctx, move |_, _, _| {
                    mark(order, "on_reply");
                    done.push(());
                });
            });
            world.spawn_on(0, role.factory());
        }
        world.until(|| done.len() == 3);
        assert_tied(3, &[&FLOW[..], &["on_reply"]].concat());
    });
}

#[test]
fn a_reply_from_another_request_does_not_change_the_askers() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let (asker, holder) = (world.puppet("asker", 0), world.puppet("holder", 1));
        for order in 0..3 {
            world.inside(asker, move |_, ctx| {
                mark(order, "asked");
                holder
                    .ask(Hold)
                    .on_reply(ctx, move |_, _, _| mark(order, "answered"));
            });
        }
        world.until_holding(holder, 3);
        world.inside(holder, |holder, _| {
            holder.held.drain(..).for_each(|reply| reply.send(0))
        });
        world.finish();
        assert_tied(3, &["asked", "answered"]);
    });
}

#[actor]
struct Listener(Topic<Slow>, Option<()>);

#[event]
struct Open;

#[actor(state = self.1)]
impl Listener {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.0);
    }

    #[on]
    fn open(&mut self, _: Open) {
        self.1 = Some(());
    }

    #[on(Some(()))]
    async fn hear(&mut self, Slow(order): Slow) -> u32 {
        ask::sleep(ms(1)).await.unwrap();
        mark(order, "heard");
        order
    }

    #[on_unhandled]
    fn later(&mut self, event: Unhandled) {
        event.postpone();
    }
}

#[test]
fn a_request_reaches_children_and_subscribers_that_are_busy_or_postpone_it() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let topic = Topic::new();
        let listeners = [(); 4].map(|()| world.spawn(Listener(topic.clone(), None)));
        world.get(ask::all(listeners.map(|listener| listener.started())));
        listeners[..2]
            .iter()
            .for_each(|listener| listener.send(Open));
        let parent = world.puppet("parent", 0);
        for order in 0..3 {
            let topic = topic.clone();
            let child = world.role("child").on_start(move |_| mark(order, "child"));
            world.inside(parent, move |_, ctx| {
                topic.publish(Slow(order));
                ctx.spawn(child.build());
                ctx.spawn_on(1, child.factory());
            });
        }
        world.until(|| world.journal.count("child started") == 6);
        listeners[2..]
            .iter()
            .for_each(|listener| listener.send(Open));
        world.finish();
        assert_tied(3, &["child", "child", "heard", "heard", "heard", "heard"]);
    });
}

#[test]
fn a_request_is_in_its_senders_span_and_holds_its_failure_and_dead_letter() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let doomed = world.supervise_on(1, Restart::never(), world.role("doomed").factory());
        let ask = doomed
            .ask(Panic("planted"))
            .settled()
            .and_ask(move |_| doomed.ask(Echo(0)));
        tracing::info_span!("http").in_scope(|| world.error(ask));

        let lines = capture::take_all();
        let messages = lines.iter().map(|line| line.get("message").unwrap());
        assert_eq!(
            Vec::from_iter(messages),
            ["handling", "actor failed", "dead letter"]
        );
        let handling = ["actor", "core", "event"].map(|field| lines[0].get(field).unwrap());
        assert_eq!(handling, ["Puppet", "1", "Panic"]);
        for line in &lines {
            assert_eq!(line.spans, ["http", "request"]);
            assert_eq!(line.request, lines[0].request);
        }
    });
}

#[test]
fn work_that_no_request_caused_is_in_none() {
    let _turn = capture::listen(LevelFilter::DEBUG);
    on_both(|world| {
        let worker = world.spawn_on(0, || Worker);
        let role = world.role("bystander").on_stop(|_| mark(1, "on_stop"));
        let bystander = world.spawn_on(0, role.factory());
        worker.send(Slow(0));
        bystander.stop();
        world.finish();
        let marks = capture::take("mark");
        let is_in_request =
            |line: &Line| (line.get("at") == Some("on_stop")) != line.request.is_some();
        assert_eq!(marks.len(), 3);
        assert!(marks.iter().all(is_in_request), "{marks:#?}");
    });
}

#[test]
fn the_level_can_be_raised_and_lowered_while_the_engine_runs() {
    let _turn = capture::listen(LevelFilter::INFO);
    on_both(|world| {
        let front = Front::new(&world);
        let front = world.spawn_on(0, move || front);
        for _ in 0..2 {
            world.get(front.ask(Order(0)));
            let lines = capture::take_all();
            assert_eq!(lines.len(), FLOW.len());
            assert!(lines.iter().all(|line| line.spans.is_empty()));

            capture::set_level(LevelFilter::DEBUG);
            // A core looks at the level between two passes, and this takes several on each.
            world.get(front.ask(Order(0)));
            capture::take_all();
            world.get(front.ask(Order(0)));
            assert_tied(1, &FLOW);
            capture::set_level(LevelFilter::INFO);
        }
    });
}

#[test]
fn order_holds_and_each_event_is_dropped_once_while_the_level_changes() {
    #[event]
    struct Numbered(
        u32,
        #[allow(dead_code)] Token,
        #[allow(dead_code)] [u8; 2000],
    );

    #[actor]
    struct Sink(Log<u32>);

    #[actor]
    impl Sink {
        #[on]
        fn take(&self, event: Numbered) {
            self.0.push(event.0);
        }
    }

    let _turn = capture::listen(LevelFilter::INFO);
    on_both(|world| {
        let (drops, seen) = (Drops::default(), Log::default());
        let (sender, log) = (world.puppet("sender", 0), seen.clone());
        let sink = world.spawn_on(1, || Sink(log));
        for number in 0..200 {
            capture::set_level([LevelFilter::INFO, LevelFilter::DEBUG][number as usize / 7 % 2]);
            let event = Numbered(number, drops.token(), [0; 2000]);
            world.inside(sender, move |_, _| sink.send(event));
        }
        world.finish();
        capture::set_level(LevelFilter::DEBUG);
        sink.send(Numbered(200, drops.token(), [0; 2000]));
        assert_eq!(seen.take(), Vec::from_iter(0..200));
        assert_eq!(drops.count(), 201);
    });
}
