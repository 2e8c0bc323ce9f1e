//! Notices from timers, watches and children end with their cause, also when they are postponed or queued.

use qb_runtime::prelude::*;
use qb_runtime::{ChildFailed, Terminated, TimerId, Unhandled};

use crate::support::{Fail, Log, World, ms, on_sim};
use crate::worker::Crash;

#[event]
#[derive(Clone)]
struct Tick;

/// Is postponed by its own handler, where `Tick` is by `#[on_unhandled]`.
#[event]
#[derive(Clone)]
struct Tock;

#[event(reply = ())]
struct Open;

#[event]
struct Nap;

type Code = dyn FnOnce(&mut Ctx<Door>) + Send;

#[event(reply = ())]
struct Do(Box<Code>);

enum State {
    Shut,
    Open,
}

#[actor]
struct Door(State, Log<String>);

#[actor(state = self.0)]
impl Door {
    #[on(State::Open)]
    fn tick(&self, _: Tick) {
        self.1.write("tick");
    }

    #[on(State::Open, else = postpone)]
    fn tock(&self, _: Tock) {
        self.1.write("tock");
    }

    #[on(State::Open)]
    fn terminated(&self, _: Terminated) {
        self.1.write("terminated");
    }

    #[on(State::Open)]
    fn child_failed(&self, _: ChildFailed) {
        self.1.write("child failed");
    }

    #[on]
    fn open(&mut self, _: Open) {
        self.0 = State::Open;
    }

    #[on]
    async fn nap(&mut self, _: Nap) {
        ask::sleep(ms(10)).await.unwrap();
    }

    #[on]
    fn crash(&self, _: Crash) -> Result<(), &'static str> {
        Err("planted")
    }

    #[on]
    fn run(&self, Do(code): Do, ctx: &mut Ctx<Self>) {
        code(ctx);
    }

    #[on_unhandled]
    fn later(&mut self, event: Unhandled) {
        event.postpone();
    }
}

fn inside<T: Send + 'static>(
    world: &World,
    door: Addr<Door>,
    code: impl FnOnce(&mut Ctx<Door>) -> T + Send + 'static,
) -> T {
    let result = Log::default();
    let log = result.clone();
    world.get(door.ask(Do(Box::new(move |ctx| log.push(code(ctx))))));
    world.outcome(&result)
}

fn door(world: &World) -> Addr<Door> {
    let journal = world.journal.clone();
    world.supervise_on(0, Restart::on_failure(), move || {
        Door(State::Shut, journal.clone())
    })
}

fn fail_a_child(ctx: &mut Ctx<Door>) {
    let role = crate::support::Role::new("child", &Log::default());
    ctx.supervise_on(1, Restart::never(), role.factory())
        .send(Fail("planted"));
}

/// A shut door that has postponed five ticks, five tocks, one more of each, a `Terminated` and a `ChildFailed`.
fn with_postponed_notices(world: &World) -> (Addr<Door>, [TimerId; 4], qb_runtime::ActorId) {
    let (door, watched) = (
        door(world),
        world.spawn(crate::worker::Worker("w", Log::default())),
    );
    let timers = inside(world, door, move |ctx| {
        ctx.watch(watched.id());
        watched.stop();
        fail_a_child(ctx);
        [
            ctx.every(ms(10), Tick),
            ctx.every(ms(10), Tock),
            ctx.after(ms(1), Tick),
            ctx.after(ms(1), Tock),
        ]
    });
    world.sim().advance(ms(55));
    (door, timers, watched.id())
}

fn open(world: &World, door: Addr<Door>) -> [usize; 4] {
    world.get(door.ask(Open));
    world.sim().run_until_idle();
    assert_eq!(world.dead_letters.len(), 0);
    ["tick", "tock", "terminated", "child failed"].map(|line| world.journal.count(line))
}

#[test]
fn postponed_notices_arrive_if_their_cause_stands() {
    on_sim(|world| {
        let (door, timers, _) = with_postponed_notices(&world);
        assert_eq!(open(&world, door), [6, 6, 1, 1]);
        assert!(!inside(&world, door, move |ctx| ctx.cancel(timers[2])));
    });
}

#[test]
fn cancelling_and_unwatching_reach_what_was_postponed() {
    on_sim(|world| {
        let (door, timers, watched) = with_postponed_notices(&world);
        let cancelled = inside(&world, door, move |ctx| {
            ctx.unwatch(watched);
            [timers[0], timers[1], timers[3], timers[3]].map(|timer| ctx.cancel(timer))
        });
        assert_eq!(cancelled, [true, true, true, false]);
        assert_eq!(open(&world, door), [1, 0, 0, 1]);
    });
}

#[test]
fn a_restart_ends_the_postponed_notices_and_keeps_the_events() {
    on_sim(|world| {
        let (door, ..) = with_postponed_notices(&world);
        door.send(Tick);
        door.send(Tock);
        door.send(Crash);
        assert_eq!(open(&world, door), [1, 1, 0, 0]);
    });
}

#[test]
fn a_new_value_does_not_hear_of_the_children_of_the_old() {
    on_sim(|world| {
        let door = door(&world);
        inside(&world, door, |ctx| {
            ctx.addr().send(Nap);
            ctx.addr().send(Crash);
            ctx.addr().send(Open);
            fail_a_child(ctx);
        });
        assert_eq!(open(&world, door), [0; 4]);
        assert_eq!(world.failures.len(), 2);
    });
}
