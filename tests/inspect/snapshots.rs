//! What a snapshot says of actors, on threads and in the simulator.

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Snapshot};

use crate::actors::*;
use crate::support::*;

#[test]
fn a_backlog_behind_an_async_handler_comes_first() {
    on(Drivers::Both, |world| {
        let (_calm, slow) = (subject(&world, "calm", 0), subject(&world, "slow", 1));
        slow.send(Nap);
        (0..5000).for_each(|_| slow.send(Ping));
        let snapshot = snapshot_when(&world, |it| {
            is_counted(it)
                && it.actors()[0].busy_for().is_some()
                && it.cores()[1].waiting() == Some(5000)
        });
        let [first, second] = snapshot.actors() else {
            panic!("{snapshot}");
        };
        assert_eq!(
            (first.id(), first.name(), first.actor_type()),
            (slow.id(), "slow", "Subject")
        );
        assert_eq!(
            (first.core(), first.waiting(), first.event()),
            (1, Some(5000), Some("Nap"))
        );
        assert_eq!((first.waits_for(), first.parent()), (None, None));
        assert_eq!(
            (second.waiting(), second.event(), second.busy_for()),
            (Some(0), None, None)
        );
        let subjects = of_type(&snapshot, "Subject");
        assert_eq!(
            (subjects.actors(), subjects.waiting(), subjects.failures()),
            (2, 5000, 0)
        );
        let text = snapshot.to_string();
        let row = text.lines().find(|line| line.starts_with("slow")).unwrap();
        assert!(row.contains("5000") && row.contains("Nap"), "{text}");
    });
}

#[test]
fn busy_for_follows_virtual_time_and_ranks_the_oldest_first() {
    on(Drivers::Sim, |world| {
        for name in ["old", "young"] {
            subject(&world, name, 0).send(Nap);
            world.sim().advance(ms(7000));
        }
        let snapshot = world.get(world.inspect());
        let busy: Vec<_> = snapshot
            .actors()
            .iter()
            .map(|it| (it.name(), it.busy_for()))
            .collect();
        assert_eq!(busy, [("old", Some(ms(14_000))), ("young", Some(ms(7000)))]);
        assert_eq!(world.sim().elapsed(), ms(14_000));
        assert_eq!(
            world.inspect().wait().unwrap_err().kind(),
            AskErrorKind::WouldDeadlock
        );
    });
}

#[test]
fn a_cycle_is_found_and_who_only_waits_for_it_is_left_out() {
    on(Drivers::Both, |world| {
        let [a, b, c, outside] = [("a", 0), ("b", 1), ("c", 0), ("outside", 1)]
            .map(|(name, core)| subject(&world, name, core));
        a.send(Visit(vec![b, c, a]));
        snapshot_when(&world, |it| !it.cycles().is_empty());
        outside.send(Visit(vec![b]));
        let snapshot = snapshot_when(&world, |it| {
            is_counted(it) && named(it, "outside").waits_for().is_some()
        });
        assert_eq!(snapshot.cycles(), [[a.id(), b.id(), c.id()]]);
        for (name, awaited) in [("a", b), ("b", c), ("c", a), ("outside", b)] {
            assert_eq!(named(&snapshot, name).waits_for(), Some(awaited.id()));
        }
        assert_contains(&snapshot, "a -> b -> c -> a");
    });
}

#[event]
struct Consult(Addr<Subject>, Addr<Subject>);

#[actor]
struct Consulter;

#[actor]
impl Consulter {
    #[on]
    async fn consult(&mut self, Consult(aside, awaited): Consult, ctx: &mut Ctx<Self>) {
        aside.ask(Nap).on_reply(ctx, |_, _, _| ());
        _ = ask::all([awaited.ask(Nap).boxed()]).deadline(HOUR).await;
    }
}

#[test]
fn only_what_a_handler_awaits_counts_as_waited_for() {
    on(Drivers::Sim, |world| {
        let (aside, awaited) = (subject(&world, "aside", 0), subject(&world, "awaited", 1));
        let consulter = world.spawn(Consulter);
        consulter.send(Consult(aside, awaited));
        world.sim().run_until_idle();
        let info = world.get(world.inspect_actor(consulter.id()));
        assert_eq!(
            (info.event(), info.waits_for()),
            (Some("Consult"), Some(awaited.id()))
        );
    });
}

#[test]
fn failures_restarts_and_dead_letters_are_kept_as_text() {
    on(Drivers::Both, |world| {
        let policy = Restart::on_failure().limit(100, HOUR);
        let flaky = world
            .reserve()
            .name("flaky\n\x1b[2J")
            .supervise(policy, || Subject);
        (0..30).for_each(|_| flaky.send(Crash("no\x1b]0;disk\x07")));
        world.get(flaky.ask(Ping));
        let gone = subject(&world, "gone", 0);
        gone.stop();
        world.get(gone.stopped());
        gone.send(Ping);
        world.take_dead_letters(1);

        let snapshot = snapshot_when(&world, is_counted);
        assert_eq!(snapshot.actor(flaky.id()).unwrap().restarts(), 30);
        assert_eq!(of_type(&snapshot, "Subject").failures(), 30);
        let ([failure], [letter]) = (snapshot.failures(), snapshot.dead_letters()) else {
            panic!("{snapshot}");
        };
        assert_eq!(
            (failure.actor(), failure.event(), failure.times()),
            (flaky.id(), Some("Crash"), 30)
        );
        assert_eq!(
            (letter.actor_name(), letter.event(), letter.cause()),
            (Some("gone"), Some("Ping"), "Gone")
        );
        let text = snapshot.to_string();
        assert_contains(&text, r"flaky\n\u{1b}[2J");
        assert!(text.chars().all(|it| it == '\n' || !it.is_control()));
    });
}

#[derive(PartialEq)]
enum Gate {
    Shut,
    Open,
}

#[actor]
struct Door(Gate);

#[actor(state = self.0)]
impl Door {
    #[on(Gate::Open, else = postpone)]
    fn ping(&mut self, _: Ping) {
        self.0 = Gate::Open;
    }
}

#[test]
fn one_actor_is_inspected_with_its_parent_and_what_it_postponed() {
    on(Drivers::Both, |world| {
        let parent = world.puppet("parent", 0);
        for core in [0, 1] {
            let door = world.inside(parent, move |_, ctx| {
                ctx.spawn_on(core, || Door(Gate::Shut))
            });
            (0..3).for_each(|_| door.send(Ping));
            snapshot_when(&world, |it| {
                it.actor(door.id()).is_some_and(|it| it.postponed() == 3)
            });
            let info = world.get(world.inspect_actor(door.id()));
            assert_eq!(
                (info.name(), info.core(), info.parent()),
                ("Door", core, Some(parent.id()))
            );
            assert_eq!((info.postponed(), info.waiting()), (3, Some(0)));
            door.kill();
            world.get(door.stopped());
            assert_eq!(
                world.error(world.inspect_actor(door.id())).kind(),
                AskErrorKind::Gone
            );
        }
        let other = qb_runtime::testkit::Sim::new(0);
        let error = world.error(world.inspect_actor(other.spawn(Subject).id()));
        assert_contains(error, "another engine's");
    });
}

#[test]
fn a_crowd_of_backlogs_hides_no_other_trouble() {
    on(Drivers::Sim, |world| {
        subject(&world, "oldest", 0).send(Nap);
        let flaky = world
            .reserve()
            .name("flaky")
            .supervise(Restart::on_failure(), || Subject);
        flaky.send(Crash("once"));
        world.sim().advance(ms(1000));
        for backlog in 1..=300 {
            let busy = subject(&world, "crowd", backlog % 2);
            busy.send(Nap);
            (0..backlog).for_each(|_| busy.send(Ping));
        }
        world.sim().run_until_idle();
        let snapshot = world.get(world.inspect());
        let waiting: Vec<_> = snapshot
            .actors()
            .iter()
            .map(|it| it.waiting().unwrap())
            .collect();
        assert_eq!(waiting, (203..=300).rev().chain([0, 0]).collect::<Vec<_>>());
        assert_eq!(named(&snapshot, "oldest").busy_for(), Some(ms(1000)));
        assert_eq!(named(&snapshot, "flaky").restarts(), 1);
        assert_eq!(of_type(&snapshot, "Subject").actors(), 302);
    });
}

#[event(reply = Snapshot)]
struct Look;

#[actor]
struct Looker;

#[actor]
impl Looker {
    #[on]
    async fn look(&mut self, _: Look, ctx: &mut Ctx<Self>) -> Snapshot {
        ctx.engine().inspect().await.unwrap()
    }
}

#[test]
fn an_actor_can_inspect_its_engine_until_that_has_ended() {
    on_both(|world| {
        let (looker, engine) = (world.spawn(Looker), world.handle());
        world.until(|| {
            world
                .get(looker.ask(Look))
                .actor(looker.id())
                .is_some_and(|it| it.event() == Some("Look"))
        });
        drop(engine.inspect());
        world.finish();
        assert_eq!(
            pollster::block_on(engine.inspect().into_future())
                .unwrap_err()
                .kind(),
            AskErrorKind::Gone
        );
    });
}

#[test]
fn a_failed_core_is_shown_as_such() {
    on_sim(|world| {
        subject(&world, "lost", 1);
        world.sim().fail_core(1);
        let snapshot = world.get(world.inspect());
        let failed: Vec<_> = snapshot
            .cores()
            .iter()
            .map(|it| (it.index(), it.has_failed()))
            .collect();
        assert_eq!(failed, [(0, false), (1, true)]);
        assert!(snapshot.actors().is_empty());
    });
}
