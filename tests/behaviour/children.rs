//! Actors spawned through a context end with their parent, and before it.

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Exit, OnPanic};

use crate::support::*;

fn child(world: &World, parent: Addr<Puppet>, role: Role, core: usize) -> Addr<Puppet> {
    let child = world.inside(parent, move |_, ctx| ctx.spawn_on(core, role.factory()));
    world.get(child.started());
    child
}

#[test]
fn a_child_is_spawned_on_its_parents_core_unless_told_otherwise() {
    on_both(|world| {
        let (parent, role) = (world.puppet("parent", 1), world.role("near"));
        let near = world.inside(parent, move |_, ctx| ctx.spawn(role.build()));
        let far = child(&world, parent, world.role("far"), 0);
        assert_eq!(
            [near, far].map(|child| world.inside(child, |_, ctx| ctx.core())),
            [1, 0]
        );
    });
}

#[test]
fn children_stop_before_their_parents_on_stop_however_it_ends() {
    type End = fn(Addr<Puppet>);
    let endings: [(End, &str, &str); 3] = [
        (|parent| parent.stop(), "stopped", "parent stopped"),
        (|parent| parent.kill(), "killed", "parent killed"),
        (
            |parent| parent.send(Fail("planted")),
            "killed",
            "parent failed: planted",
        ),
    ];
    for (end, of_children, of_parent) in endings {
        on_both(move |world| {
            let parent = world.puppet("parent", 0);
            child(&world, parent, world.role("near"), 0);
            let far = child(&world, parent, world.role("far"), 1);
            child(&world, far, world.role("grandchild"), 0);
            end(parent);
            world.get(parent.stopped());
            for name in ["near", "far", "grandchild"] {
                assert_eq!(world.journal.of(name), ["started", of_children, "dropped"]);
                world
                    .journal
                    .assert_order(&[&format!("{name} dropped"), of_parent]);
            }
            world
                .journal
                .assert_order(&["grandchild dropped", &format!("far {of_children}")]);
            world.until_only_actors(0);
        });
    }
}

#[test]
fn a_parent_outlives_a_child_that_stops_or_fails() {
    on_both(|world| {
        let parent = world.puppet("parent", 0);
        let [stopping, failing] =
            [0, 1].map(|core| child(&world, parent, world.role("child"), core));
        stopping.stop();
        failing.send(Fail("planted"));
        world.get(ask::all([stopping.stopped(), failing.stopped()]));
        assert_eq!(world.get(parent.ask(Echo(1))), 1);
        parent.stop();
        assert_eq!(world.get(parent.stopped()), Exit::Stopped);
    });
}

#[test]
fn an_actor_spawned_through_the_engine_handle_is_no_child() {
    on_both(|world| {
        let (parent, role) = (world.puppet("parent", 0), world.role("free"));
        let free = world.inside(parent, move |_, ctx| ctx.engine().spawn(role.build()));
        parent.stop();
        world.get(parent.stopped());
        assert_eq!(world.get(free.ask(Echo(1))), 1);
    });
}

#[test]
fn a_child_spawned_as_its_parent_stops_is_not_left_behind() {
    on_both(|world| {
        for core in 0..2 {
            let (late, later) = (world.role("late"), world.role("later"));
            let role = world.role("parent").on_stop(move |ctx| {
                ctx.spawn_on(core, later.clone().factory());
            });
            let parent = world.spawn_on(0, role.factory());
            world.inside(parent, move |_, ctx| {
                ctx.spawn_on(core, late.factory());
                ctx.stop();
            });
            world.get(parent.stopped());
            world.get(ask::sleep(ms(5)));
            world.until_only_actors(0);
        }
        let journal = &world.journal;
        world.until(|| journal.count("later started") == journal.count("later dropped"));
        assert_eq!(journal.count("late started"), journal.count("late dropped"));
    });
}

#[test]
fn when_the_middle_of_a_tree_panics_as_its_children_stop_each_descendant_stops_once() {
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopActor),
        |world| {
            let top = world.puppet("top", 0);
            let middle = child(&world, top, world.role("middle"), 1);
            let names = ["a", "b", "c", "d"];
            let leaves: Vec<_> = (0..4)
                .map(|n| child(&world, middle, world.role(names[n]), n % 2))
                .collect();
            let error = world.error(middle.ask(Run::new(move |_, _| {
                leaves[..3].iter().for_each(|leaf| leaf.stop());
                top.stop();
                panic!("planted");
            })));
            assert_eq!(error.kind(), AskErrorKind::Failed);
            world.get(top.stopped());
            for name in names {
                assert_eq!(world.journal.of(name).len(), 3);
                let dropped = format!("{name} dropped");
                world
                    .journal
                    .assert_order(&[&dropped, "middle failed: planted", "top stopped"]);
            }
            world.until_only_actors(0);
        },
    );
}

#[actor]
struct Link {
    below: u32,
    built: Log<()>,
    _token: Token,
    drops: Drops,
}

#[actor]
impl Link {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        let (built, drops) = (self.built.clone(), self.drops.clone());
        match self.below.checked_sub(1) {
            Some(below) => {
                _ = ctx.spawn(Link {
                    below,
                    built,
                    _token: drops.token(),
                    drops,
                })
            }
            None => built.push(()),
        }
    }
}

#[test]
fn a_very_deep_tree_stops_without_overflowing_the_stack() {
    on_threads(|world| {
        let (built, drops) = (Log::default(), Drops::default());
        let root = Link {
            below: 99_999,
            built: built.clone(),
            _token: drops.token(),
            drops: drops.clone(),
        };
        let root = world.spawn(root);
        world.outcome(&built);
        root.stop();
        world.get(root.stopped());
        assert_eq!(drops.count(), 100_000);
    });
}

#[test]
fn a_parent_that_waits_for_a_child_refuses_requests_and_can_still_be_killed() {
    #[actor]
    struct Stubborn;

    #[actor]
    impl Stubborn {
        #[on_start]
        async fn start(&mut self) {
            std::future::pending::<()>().await;
        }
    }

    on_both(|world| {
        for core in 0..2 {
            let parent = world.puppet("parent", 0);
            let child = world.inside(parent, move |_, ctx| ctx.spawn_on(core, || Stubborn));
            parent.stop();
            assert_eq!(world.error(parent.ask(Echo(1))).kind(), AskErrorKind::Gone);
            parent.kill();
            assert_eq!(world.get(parent.stopped()), Exit::Killed);
            assert_eq!(world.get(child.stopped()), Exit::Killed);
        }
        world.until_only_actors(0);
    });
}
