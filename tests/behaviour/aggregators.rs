//! The actor that `#[actor(aggregate)]` spawns for each request.

use qb_runtime::prelude::*;
use qb_runtime::{AskError, AskErrorKind};

use crate::size::size;
use crate::support::*;

#[actor(aggregate)]
#[derive(Debug, PartialEq)]
struct Pair {
    left: u32,
    right: u32,
}

#[actor(aggregate)]
#[derive(Debug)]
struct Page {
    body: Pair,
    banner: Result<u32, AskError>,
}

#[test]
fn parts_are_collected_in_any_order() {
    on_both(|world| {
        let holders = [0, 1].map(|core| world.puppet("holder", core));
        for order in [[0, 1], [1, 0]] {
            let pair = Pair::gather()
                .right(holders[1].ask(Hold))
                .left(holders[0].ask(Hold));
            let outcome = world.start_in(holders[0], pair);
            for index in order {
                world.take_held(holders[index]).send(index as u32);
            }
            assert_eq!(world.outcome(&outcome).unwrap(), Pair { left: 0, right: 1 });
        }
    });
}

#[test]
fn each_open_request_has_an_actor_of_its_own() {
    const OPEN: usize = 100;
    on_both(|world| {
        let [asker, echo, holder] = [0, 0, 1].map(|core| world.puppet("a", core));
        let pair = |n| {
            Pair::gather()
                .left(echo.ask(Echo(n)))
                .right(holder.ask(Hold))
        };
        let outcomes: Vec<_> = (0..OPEN as u32)
            .map(|n| world.start_in(asker, pair(n)))
            .collect();
        world.until_holding(holder, OPEN);
        world.until(|| world.stats().actors() == 3 + OPEN);
        assert_eq!(world.stats().core(0).actors(), 2 + OPEN);
        world.inside(holder, |holder, _| {
            holder
                .held
                .drain(..)
                .zip(0..)
                .for_each(|(reply, n)| reply.send(n));
        });
        for (outcome, n) in outcomes.iter().zip(0..) {
            assert_eq!(world.outcome(outcome).unwrap(), Pair { left: n, right: n });
        }
        world.until_only_actors(3);
    });
}

#[test]
fn an_aggregator_started_outside_lives_on_its_first_targets_core() {
    on_both(|world| {
        let (echo, holder) = (world.puppet("echo", 0), world.puppet("holder", 1));
        let pair = Pair::gather()
            .left(holder.ask(Hold))
            .right(echo.ask(Echo(2)));
        pair.map(|pair| pair.left + pair.right)
            .send_to(echo, |sum| Note(sum.unwrap()));
        world.until(|| world.stats().core(1).actors() == 2);
        world.take_held(holder).send(1);
        world.until_written("echo got 3");
        world.until_only_actors(2);
    });
}

#[test]
fn an_aggregator_has_an_id_and_is_the_sender_of_its_parts() {
    on_both(|world| {
        let (asker, target) = (world.puppet("asker", 0), world.puppet("target", 1));
        let senders = Log::default();
        let part = || {
            let senders = senders.clone();
            target
                .ask(Run::new(move |_, ctx| senders.push(ctx.sender().unwrap())))
                .map(|()| 0)
        };
        for _ in 0..2 {
            world
                .outcome(&world.start_in(asker, Pair::gather().left(part()).right(part())))
                .unwrap();
        }
        let senders = senders.take();
        assert_eq!((senders[0], senders[2]), (senders[1], senders[3]));
        assert!(senders[0] != senders[2] && senders[0] != asker.id());
    });
}

#[test]
fn a_failed_part_is_named_with_its_request_target_and_cause() {
    on_both(|world| {
        let (holder, broken) = (world.puppet("holder", 0), world.puppet("broken", 1));
        let pair = Pair::gather()
            .left(holder.ask(Hold))
            .right(broken.ask(Panic("no data points")));
        let error = world.error(pair);
        assert_eq!(
            (error.kind(), error.parts()),
            (AskErrorKind::Failed, &["right"][..])
        );
        assert_eq!(
            (error.request(), error.target()),
            (Some("Panic"), Some(broken.id()))
        );
        let place = error.failure().unwrap().location().unwrap();
        let message = format!(
            "Pair.right: Panic to Puppet (core 1) failed: panicked at {place}: no data points"
        );
        assert_eq!(error.to_string(), message);
        world.until_only_actors(1);
    });
}

#[test]
fn a_timeout_names_the_parts_still_missing() {
    on_sim(|world| {
        let a = world.puppet("a", 1);
        let half = Pair::gather()
            .left(a.ask(Echo(1)))
            .right(a.ask(Hold))
            .timeout(ms(50));
        let error = world.error(half);
        assert_eq!(
            (error.kind(), error.parts()),
            (AskErrorKind::TimedOut, &["right"][..])
        );
        assert_contains(error, "Pair.right");
        let none = Pair::gather()
            .left(a.ask(Hold))
            .right(a.ask(Hold))
            .timeout(ms(50));
        let error = world.outcome(&world.start_in(a, none)).unwrap_err();
        assert_eq!(error.parts(), ["left", "right"]);
        world.until_only_actors(1);
    });
}

#[test]
fn a_timeout_outside_the_engine_names_the_missing_part_and_frees_the_aggregator() {
    on_threads(|world| {
        let a = world.puppet("a", 1);
        let error = world.error(
            Pair::gather()
                .left(ask::ready(1))
                .right(a.ask(Hold))
                .timeout(ms(200)),
        );
        assert_eq!(error.kind(), AskErrorKind::TimedOut);
        assert!(error.parts().contains(&"right"), "{error}");
        world.until_only_actors(1);
    });
}

#[test]
fn aggregators_nest_and_a_settled_part_is_optional() {
    on_both(|world| {
        let (a, b) = (world.puppet("a", 0), world.puppet("b", 1));
        let page = |right: qb_runtime::BoxAsk<u32>| {
            Page::gather()
                .body(Pair::gather().left(a.ask(Echo(1))).right(right))
                .banner(b.ask(Refuse("no banner")).settled())
        };
        let whole = world.get(page(b.ask(Echo(2)).boxed()));
        assert_eq!(whole.body, Pair { left: 1, right: 2 });
        assert_eq!(whole.banner.unwrap_err().kind(), AskErrorKind::Refused);
        assert_eq!(
            world.error(page(b.ask(Refuse("no")).boxed())).parts(),
            ["body", "right"]
        );
        world.until_only_actors(2);
    });
}

const CLIENTS: u32 = 4;

#[event(reply = u32)]
struct Generate(u32);

#[actor]
struct Generator {
    parts: [Recipient<Echo>; 2],
    renderer: Recipient<Echo>,
}

#[actor]
impl Generator {
    #[on]
    fn generate(&self, Generate(number): Generate) -> impl Ask<Reply = u32> {
        let renderer = self.renderer;
        Pair::gather()
            .left(self.parts[0].ask(Echo(number)))
            .right(self.parts[1].ask(Echo(2 * number)))
            .and_ask(move |pair| renderer.ask(Echo(pair.left + pair.right)))
    }
}

/// Asks for the reports with its own numbers, many at a time, and stops once all are checked.
#[actor]
struct Client {
    generator: Addr<Generator>,
    numbers: std::ops::Range<u32>,
    unchecked: u32,
}

#[actor]
impl Client {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        (0..256).for_each(|_| self.ask_next(ctx));
    }

    fn ask_next(&mut self, ctx: &mut Ctx<Self>) {
        let Some(number) = self.numbers.next() else {
            return;
        };
        self.generator
            .ask(Generate(number))
            .on_reply(ctx, move |client, report, ctx| {
                assert_eq!(report.unwrap(), 3 * number);
                client.unchecked -= 1;
                client.ask_next(ctx);
                if client.unchecked == 0 {
                    ctx.stop();
                }
            });
    }
}

#[test]
fn a_flood_of_reports_each_reach_their_own_asker_and_leave_nothing_behind() {
    on_threads(|world| {
        let [near, far, renderer] = [0, 1, 1].map(|core| world.puppet("part", core).recipient());
        let generators = [0, 1].map(|core| {
            world.spawn_on(core, move || Generator {
                parts: [near, far],
                renderer,
            })
        });
        let reports = size(40_000, 1_000_000);
        let share = reports / CLIENTS;
        let clients = (0..CLIENTS).map(|index| {
            let generator = generators[index as usize / 2];
            world.spawn(Client {
                generator,
                numbers: index * share..(index + 1) * share,
                unchecked: share,
            })
        });
        let exits = world.get(ask::all(clients.map(|client| client.stopped())));
        assert!(
            exits.iter().all(|exit| exit.failure().is_none()),
            "{exits:?}"
        );
        world.until_only_actors(5);
        assert!(world.stats().handled() >= 4 * u64::from(reports));
        world.finish();
    });
}
