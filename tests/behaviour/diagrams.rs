//! A simulated run as Mermaid text.

use std::marker::PhantomData;

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;

use crate::support::*;

#[actor(aggregate)]
struct Pair {
    left: u32,
    right: u32,
}

fn lines(sim: &Sim) -> Vec<String> {
    let diagram = sim.sequence_diagram();
    diagram.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn a_diagram_shows_spawns_events_replies_failures_and_dead_letters() {
    on_sim(|world| {
        let parent = world.puppet("parent", 0);
        let role = world.role("child");
        let child = world.inside(parent, |_, ctx| {
            ctx.supervise(Restart::on_failure(), role.factory())
        });
        world.error(child.ask(Panic("planted")));
        world.sim().run_until_idle();
        world.inside(child, |_, ctx| ctx.after(HOUR, Note(1)));
        world.sim().advance(HOUR);
        child.stop();
        world.error(child.ask(Echo(1)));

        let mut drawn = lines(world.sim());
        // The seed decides when the test hears of the failure.
        drawn[10..13].sort();
        let expected = [
            "sequenceDiagram",
            "participant p0 as outside",
            "participant p1 as Puppet (core 0)",
            "participant p2 as Puppet 2 (core 0)",
            "p0-)p1: spawn",
            "p0->>p1: Run",
            "p1-)p2: spawn",
            "p1-->>p0: ()",
            "p0->>p2: Panic",
            "Note over p2: panicked: planted",
            "Note over p2: restarted",
            "p2--xp0: Failed",
            "p2->>p1: ChildFailed",
            "p0->>p2: Run",
            "p2-->>p0: ()",
            "p2->>p2: Note",
            "p0-)p2: stop",
            "Note over p2: ended",
            "p0-xp2: Echo (dead letter, Gone)",
            "p2--xp0: Gone",
        ];
        assert_eq!(drawn, expected);
    });
}

#[test]
fn an_aggregator_asks_for_its_parts_and_gets_their_replies() {
    for from_an_actor in [false, true] {
        on_sim(move |world| {
            let [asker, left, right] =
                [("asker", 0), ("left", 0), ("right", 1)].map(|(name, core)| {
                    world
                        .reserve_on(core)
                        .name(name)
                        .spawn(world.role(name).factory())
                });
            let pair = Pair::gather()
                .left(left.ask(Echo(1)))
                .right(right.ask(Echo(2)));
            let sum = pair.map(|pair| pair.left + pair.right);
            if from_an_actor {
                assert_eq!(world.outcome(&world.start_in(asker, sum)).unwrap(), 3);
            } else {
                assert_eq!(world.get(sum), 3);
            }
            let drawn = Log::default();
            lines(world.sim())
                .into_iter()
                .for_each(|line| drawn.write(line));
            let spawn = if from_an_actor {
                "p1-)p4: spawn"
            } else {
                "p0-)p4: spawn"
            };
            drawn.assert_order(&[
                "participant p3 as right (core 1)",
                "participant p4 as Pair (core 0)",
            ]);
            drawn.assert_order(&[spawn, "p4->>p2: Echo", "p2-->>p4: u32"]);
            drawn.assert_order(&[spawn, "p4->>p3: Echo", "p3-->>p4: u32"]);
        });
    }
}

#[event]
struct Wrapped<T: Send + 'static>(PhantomData<T>);

#[test]
fn names_and_messages_stay_text() {
    on_sim(|world| {
        let probe = world.sim().probe::<Wrapped<Vec<[u8; 4]>>>();
        probe.recipient().send(Wrapped(PhantomData));
        let slot = world.reserve_on(0).name("wrap: a;b\n%%{init}%%");
        let doomed = slot.supervise(Restart::never(), world.role("doomed").factory());
        world.error(doomed.ask(Panic("\"x\"; #35;\r\nend\n<b>é</b>")));

        let diagram = world.sim().sequence_diagram();
        assert_contains(
            &diagram,
            "p2 as wrap#58; a#59;b<br/>#37;#37;#123;init#125;#37;#37; (core 0)\n",
        );
        assert_contains(&diagram, ": Wrapped#60;Vec#60;[u8#59; 4]#62;#62;\n");
        assert_contains(
            &diagram,
            ": #34;x#34;#59; #35;35#59;<br/>end<br/>#60;b#62;é#60;/b#62;\n",
        );
    });
}

#[test]
fn a_long_run_keeps_its_last_steps_and_says_how_many_it_left_out() {
    let sim = Sim::new(0);
    let early = sim.probe::<Note>();
    (0..10_000).for_each(|number| early.recipient().send(Note(number)));
    sim.run_until_idle();
    early.recipient().id().send_dyn(Echo(0));
    sim.run_until_idle();

    let drawn = lines(&sim);
    assert_eq!(drawn.len(), 4 + 500);
    assert_eq!(drawn[3], "Note over p0: 9503 earlier steps are left out");
    assert_eq!(drawn[503], "p0-xp1: Echo (dead letter, Unhandled)");
}
