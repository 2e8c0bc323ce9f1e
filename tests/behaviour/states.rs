//! Handlers by state, and postponed events.

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Unhandled};

use crate::support::*;

#[derive(Clone, Copy)]
enum Door {
    Locked,
    Closed {
        knocks: u32,
    },
    Open,
    /// Lets one in, then closes.
    Ajar,
}

#[event]
struct Set(Door);

#[event]
struct Knock;

#[event]
struct Enter(u32);

#[event(reply = &'static str)]
struct Describe;

#[actor]
struct Doorman {
    door: Door,
    entered: Log<u32>,
    offers: Log<String>,
}

#[actor(state = self.door)]
impl Doorman {
    #[on]
    fn set(&mut self, Set(door): Set) {
        self.door = door;
    }

    #[on]
    fn knock(&mut self, _: Knock) {
        if let Door::Closed { knocks } = self.door {
            self.door = Door::Closed { knocks: knocks + 1 };
        }
    }

    #[on(Door::Open)]
    fn enter(&mut self, Enter(guest): Enter) {
        self.entered.push(guest);
    }

    #[on(Door::Ajar)]
    fn slip_in(&mut self, Enter(guest): Enter) {
        self.entered.push(guest);
        self.door = Door::Closed { knocks: 0 };
    }

    #[on(Door::Open)]
    fn echo(&self, Echo(number): Echo) -> u32 {
        number
    }

    #[on]
    fn describe(&self, _: Describe) -> &'static str {
        "passable"
    }

    #[on(Door::Closed { knocks: 0 })]
    fn describe_quiet(&self, _: Describe) -> &'static str {
        "quiet"
    }

    #[on(Door::Closed { .. } | Door::Locked)]
    fn describe_shut(&self, _: Describe) -> &'static str {
        "shut"
    }

    #[on_unhandled]
    fn other(&mut self, event: Unhandled) {
        self.offers.write(event.name());
        if !matches!(self.door, Door::Locked) {
            event.postpone();
        }
    }
}

const CLOSED: Door = Door::Closed { knocks: 0 };

fn doorman(world: &World, door: Door) -> (Addr<Doorman>, Log<u32>) {
    let entered = Log::default();
    let doorman = Doorman {
        door,
        entered: entered.clone(),
        offers: world.journal.clone(),
    };
    (world.spawn_on(0, || doorman), entered)
}

#[test]
fn the_first_matching_pattern_wins_and_a_bare_handler_is_the_fallback() {
    on_both(|world| {
        let (doorman, _) = doorman(&world, CLOSED);
        assert_eq!(world.get(doorman.ask(Describe)), "quiet");
        doorman.send(Knock);
        assert_eq!(world.get(doorman.ask(Describe)), "shut");
        doorman.send(Set(Door::Open));
        assert_eq!(world.get(doorman.ask(Describe)), "passable");
    });
}

#[test]
fn an_event_that_the_default_case_drops_is_unhandled() {
    on_both(|world| {
        let (doorman, _) = doorman(&world, Door::Locked);
        assert_eq!(
            world.error(doorman.ask(Echo(1))).kind(),
            AskErrorKind::Unhandled
        );
        assert_eq!(
            world.take_dead_letters(1),
            [("Echo", DeadLetterReason::Unhandled)]
        );
        assert_eq!(world.finish().entries(), ["Echo"]);
    });
}

#[test]
fn with_no_default_case_an_event_in_the_wrong_state_is_unhandled() {
    #[actor]
    struct Strict(Door);

    #[actor(state = self.0)]
    impl Strict {
        #[on(Door::Open)]
        fn echo(&self, Echo(number): Echo) -> u32 {
            number
        }
    }

    on_both(|world| {
        let error = world.error(world.spawn(Strict(Door::Locked)).ask(Echo(1)));
        assert_eq!(
            (error.kind(), error.request()),
            (AskErrorKind::Unhandled, Some("Echo"))
        );
        assert_eq!(
            world
                .outcome(&world.dead_letters)
                .downcast::<Echo>()
                .unwrap()
                .0,
            1
        );
    });
}

#[test]
fn postponed_events_return_in_order_and_ahead_of_newer_ones() {
    on_both(|world| {
        let (doorman, entered) = doorman(&world, CLOSED);
        (0..50).for_each(|guest| doorman.send(Enter(guest)));
        doorman.send(Set(Door::Open));
        (50..100).for_each(|guest| doorman.send(Enter(guest)));
        world.get(doorman.ask(Describe));
        assert_eq!(entered.take(), Vec::from_iter(0..100));
    });
}

#[test]
fn events_postponed_again_keep_their_order() {
    on_both(|world| {
        let (doorman, entered) = doorman(&world, CLOSED);
        for round in 0..4 {
            (0..3).for_each(|guest| doorman.send(Enter(round * 3 + guest)));
            doorman.send(Set(Door::Ajar));
        }
        world.get(doorman.ask(Describe));
        assert_eq!(entered.entries(), [0, 1, 2, 3]);
        doorman.send(Set(Door::Open));
        world.get(doorman.ask(Describe));
        assert_eq!(entered.take(), Vec::from_iter(0..12));
    });
}

#[test]
fn a_change_within_one_variant_offers_nothing_again() {
    on_both(|world| {
        let (doorman, _) = doorman(&world, CLOSED);
        doorman.send(Enter(1));
        (0..5).for_each(|_| doorman.send(Knock));
        world.get(doorman.ask(Describe));
        assert_eq!(world.journal.entries(), ["Enter"]);
    });
}

#[test]
fn a_postponed_request_keeps_its_asker() {
    on_both(|world| {
        let (doorman, _) = doorman(&world, CLOSED);
        let outcome = world.start_in(world.puppet("asker", 1), doorman.ask(Echo(7)));
        world.until_written("Echo");
        assert_eq!(outcome.len(), 0);
        doorman.send(Set(Door::Open));
        assert_eq!(world.outcome(&outcome).unwrap(), 7);
    });
}

#[test]
fn what_is_still_postponed_at_the_stop_is_a_dead_letter() {
    on_both(|world| {
        let (doorman, _) = doorman(&world, CLOSED);
        let outcome = world.start_in(world.puppet("asker", 1), doorman.ask(Echo(7)));
        world.until_written("Echo");
        doorman.send(Enter(1));
        doorman.stop();
        assert_eq!(
            world.outcome(&outcome).unwrap_err().kind(),
            AskErrorKind::Gone
        );
        let gone = DeadLetterReason::Gone;
        assert_eq!(
            world.take_dead_letters(2),
            [("Echo", gone), ("Enter", gone)]
        );
    });
}

#[test]
fn a_state_change_in_a_reply_callback_offers_postponed_events() {
    #[actor]
    struct Loader {
        door: Door,
        source: Addr<Puppet>,
    }

    #[actor(state = self.door)]
    impl Loader {
        #[on_start]
        fn start(&mut self, ctx: &mut Ctx<Self>) {
            self.source
                .ask(Hold)
                .on_reply(ctx, |loader, _, _| loader.door = Door::Open);
        }

        #[on(Door::Open)]
        fn echo(&self, Echo(number): Echo) -> u32 {
            number
        }

        #[on_unhandled]
        fn other(&mut self, event: Unhandled) {
            event.postpone();
            self.source
                .send(Run::new(|source, _| source.held.remove(0).send(0)));
        }
    }

    on_both(|world| {
        let loader = world.spawn(Loader {
            door: CLOSED,
            source: world.puppet("source", 1),
        });
        assert_eq!(world.get(loader.ask(Echo(3))), 3);
    });
}

#[test]
fn a_state_change_in_an_async_handler_offers_postponed_events() {
    #[actor]
    struct Slow(Door, Log<u32>);

    #[actor(state = self.0)]
    impl Slow {
        #[on]
        async fn set(&mut self, Set(door): Set) {
            ask::sleep(ms(1)).await.unwrap();
            self.0 = door;
        }

        #[on(Door::Open)]
        async fn enter(&mut self, Enter(guest): Enter) {
            ask::sleep(ms(1)).await.unwrap();
            self.1.push(guest);
        }

        #[on_unhandled]
        fn other(&mut self, event: Unhandled) {
            event.postpone();
        }
    }

    on_both(|world| {
        let entered = Log::default();
        let slow = world.spawn(Slow(CLOSED, entered.clone()));
        (0..3).for_each(|guest| slow.send(Enter(guest)));
        slow.send(Set(Door::Open));
        (3..6).for_each(|guest| slow.send(Enter(guest)));
        world.until(|| entered.len() == 6);
        assert_eq!(entered.take(), Vec::from_iter(0..6));
    });
}

#[test]
fn postponed_events_hold_back_no_producer() {
    on_threads(|world| {
        let (doorman, entered) = doorman(&world, CLOSED);
        for guest in 0..200_000 {
            assert!(doorman.send_blocking(Enter(guest)).is_ok());
        }
        assert!(doorman.send_blocking(Set(Door::Open)).is_ok());
        world.get(doorman.ask(Describe));
        assert!(entered.take().into_iter().eq(0..200_000));
    });
}

#[test]
fn a_restart_offers_postponed_events_to_the_new_value() {
    #[actor]
    struct Brittle(Door);

    #[actor(state = self.0)]
    impl Brittle {
        #[on]
        fn knock(&mut self, _: Knock, ctx: &mut Ctx<Self>) {
            ctx.fail("planted");
        }

        #[on(Door::Open)]
        fn echo(&self, Echo(number): Echo) -> u32 {
            number
        }

        #[on_unhandled]
        fn other(&mut self, event: Unhandled, ctx: &mut Ctx<Self>) {
            event.postpone();
            ctx.addr().send(Knock);
        }
    }

    on_both(|world| {
        let mut doors = [CLOSED, CLOSED, Door::Open].into_iter();
        let brittle = world.supervise(Restart::on_failure(), move || {
            Brittle(doors.next().unwrap())
        });
        assert_eq!(world.get(brittle.ask(Echo(4))), 4);
        assert_eq!(world.failures.len(), 2);
    });
}
