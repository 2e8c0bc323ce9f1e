//! Order, exactly-once delivery, dead letters and events of unusual shapes.

use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{DeadLetterReason, Exit, OnPanic};

use crate::size::size;
use crate::support::*;

/// The `number`th event of one sender.
#[event(reply = ())]
struct Numbered {
    sender: usize,
    number: u32,
}

#[event(reply = Vec<u32>)]
struct Counts;

/// Fails on the first event out of its sender's order.
#[actor]
struct Checker(Vec<u32>);

#[actor]
impl Checker {
    #[on]
    fn numbered(&mut self, Numbered { sender, number }: Numbered) {
        assert_eq!(self.0[sender], number);
        self.0[sender] += 1;
    }

    #[on]
    fn counts(&self, _: Counts) -> Vec<u32> {
        self.0.clone()
    }
}

#[test]
fn sends_asks_and_untyped_sends_of_one_sender_keep_their_order() {
    on_both(|world| {
        let checker = world.spawn_on(0, || Checker(vec![0; 3]));
        for core in 0..2 {
            world.puppet("sender", core).send(Run::new(move |_, ctx| {
                for number in 0..3000 {
                    let event = Numbered {
                        sender: core,
                        number,
                    };
                    match number % 4 {
                        0 => checker.send(event),
                        1 => checker
                            .ask(event)
                            .on_reply(ctx, |_, result, _| result.unwrap()),
                        2 => checker.recipient().send(event),
                        _ => checker.id().send_dyn(event),
                    }
                }
            }));
        }
        (0..3000).for_each(|number| checker.send(Numbered { sender: 2, number }));
        world.until(|| world.get(checker.ask(Counts)) == [3000; 3]);
        world.finish();
    });
}

#[test]
fn outside_threads_count_as_one_sender() {
    on_threads(|world| {
        let checker = world.spawn(Checker(vec![0]));
        for number in 0..200 {
            let event = Numbered { sender: 0, number };
            let send = move || match number % 3 {
                0 => checker.send(event),
                1 => assert!(checker.try_send(event).is_ok()),
                _ => assert!(checker.send_blocking(event).is_ok()),
            };
            thread::spawn(send).join().unwrap();
        }
        assert_eq!(world.get(checker.ask(Counts)), [200]);
    });
}

#[test]
fn many_threads_send_at_once_and_each_keeps_its_order() {
    on_threads(|world| {
        let checker = world.spawn(Checker(vec![0; 4]));
        thread::scope(|scope| {
            for sender in 0..4 {
                let send = move |number| checker.send(Numbered { sender, number });
                scope.spawn(move || (0..10_000).for_each(send));
            }
        });
        assert_eq!(world.get(checker.ask(Counts)), [10_000; 4]);
    });
}

#[event]
struct Parcel {
    number: u32,
    _token: Token,
}

#[actor]
struct Depot {
    handled: Log<u32>,
    end: fn(&mut Ctx<Depot>),
}

#[actor]
impl Depot {
    #[on]
    fn parcel(&self, parcel: Parcel, ctx: &mut Ctx<Self>) {
        self.handled.push(parcel.number);
        if self.handled.len() == 500 {
            (self.end)(ctx);
        }
    }
}

#[test]
fn however_an_actor_ends_each_event_is_handled_or_reported_and_dropped_once() {
    let endings: [fn(&mut Ctx<Depot>); 5] = [
        |ctx| ctx.stop(),
        |ctx| ctx.addr().kill(),
        |ctx| ctx.fail("planted"),
        |_| panic!("planted"),
        |ctx| ctx.engine().begin_shutdown(),
    ];
    for end in endings {
        on_both(move |world| {
            let (handled, drops) = (Log::default(), Drops::default());
            let log = handled.clone();
            let parcels = |from: u32| -> Vec<_> {
                (from..from + 1000)
                    .map(|number| Parcel {
                        number,
                        _token: drops.token(),
                    })
                    .collect()
            };
            let depot = world.spawn_on(0, move || Depot { handled: log, end });
            let remote = parcels(0);
            world.inside(world.puppet("sender", 1), move |_, _| {
                remote.into_iter().for_each(|parcel| depot.send(parcel));
            });
            parcels(1000)
                .into_iter()
                .for_each(|parcel| depot.send(parcel));
            let dead_letters = world.dead_letters.clone();
            drop(world.shutdown());

            let mut numbers = handled.take();
            assert_eq!(drops.count(), numbers.len());
            let dead = dead_letters.take().into_iter();
            numbers.extend(dead.map(|letter| letter.downcast::<Parcel>().unwrap().number));
            numbers.sort();
            assert!(numbers.into_iter().eq(0..2000));
            assert_eq!(drops.count(), 2000);
        });
    }
}

#[test]
fn a_dead_letter_names_its_target_and_gives_the_event_back() {
    on_both(|world| {
        let puppet = world.puppet("a", 1);
        puppet.stop();
        puppet.send(Note(7));
        let letter = world.outcome(&world.dead_letters);
        assert_eq!((letter.event(), letter.target()), ("Note", puppet.id()));
        assert_eq!(letter.reason(), DeadLetterReason::Gone);
        let letter = letter.downcast::<Echo>().unwrap_err();
        assert_eq!(letter.downcast::<Note>().unwrap(), Note(7));
        world.until(|| world.stats().dead_letters() == 1);
    });
}

#[test]
fn an_event_for_an_actor_that_failed_is_a_dead_letter_that_says_so() {
    Drivers::Both.run(
        |builder| builder.on_panic(OnPanic::StopActor),
        |world| {
            let puppet = world.puppet("a", 1);
            puppet.send(Panic("planted"));
            puppet.send(Note(7));
            assert_eq!(
                world.take_dead_letters(1),
                [("Note", DeadLetterReason::Failed)]
            );
        },
    );
}

#[test]
fn an_address_works_from_a_third_core_before_its_actor_is_built() {
    Drivers::Both.run(
        |builder| builder.cores(3),
        |world| {
            let (spawner, third) = (world.puppet("spawner", 0), world.puppet("third", 2));
            for _ in 0..100 {
                let role = world.role("child");
                spawner.send(Run::new(move |_, ctx| {
                    let child = ctx.spawn_on(1, role.factory());
                    third.send(Run::new(move |_, _| child.send(Note(1))));
                }));
                let outsider = world.puppet("outsider", 1);
                third.send(Run::new(move |_, _| outsider.send(Note(1))));
            }
            let journal = &world.journal;
            world.until(|| journal.count("child got 1") + journal.count("outsider got 1") == 200);
            assert_eq!(world.dead_letters.len(), 0);
        },
    );
}

#[test]
fn an_address_works_from_outside_while_the_handler_that_spawned_it_still_runs() {
    on_threads(|world| {
        let (addresses, received) = std::sync::mpsc::channel();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let role = world.role("child");
        world.puppet("spawner", 0).send(Run::new(move |_, ctx| {
            addresses.send(ctx.spawn_on(1, role.factory())).unwrap();
            let _ = released.recv();
        }));
        received.recv().unwrap().send(Note(1));
        world.get(world.puppet("neighbour", 1).started());
        drop(release);
        world.until_written("child got 1");
    });
}

const MEBIBYTE: usize = 1 << 20;

#[event]
struct Huge([u8; MEBIBYTE]);

#[event]
#[repr(align(4096))]
struct Aligned(u8);

#[event]
#[repr(align(32))]
struct SlightlyAligned(u8);

#[event]
struct Nothing;

#[actor]
#[repr(align(256))]
struct Shapes(Log<usize>);

#[actor]
impl Shapes {
    #[on]
    fn huge(&self, huge: Huge) {
        self.0.push(usize::from(huge.0[0] + huge.0[MEBIBYTE - 1]));
    }

    #[on]
    fn aligned(&self, event: Aligned) {
        self.0.push(event.0.into());
    }

    #[on]
    fn slightly_aligned(&self, event: SlightlyAligned) {
        self.0.push(event.0.into());
    }

    #[on]
    fn nothing(&self, _: Nothing) {
        self.0.push(std::ptr::from_ref(self).addr() % 256);
    }

    #[on]
    fn small(&self, Note(number): Note) {
        self.0.push(number as usize);
    }
}

#[test]
fn huge_over_aligned_and_empty_events_arrive_from_everywhere() {
    fn send_all(shapes: Addr<Shapes>) {
        shapes.send(Huge([5; MEBIBYTE]));
        shapes.send(Note(1));
        shapes.send(Aligned(20));
        shapes.send(Note(2));
        shapes.send(SlightlyAligned(30));
        shapes.send(Note(3));
        shapes.send(Nothing);
        shapes.send(Note(4));
    }

    on_both(|world| {
        let seen = Log::default();
        let log = seen.clone();
        let shapes = world.spawn_on(0, || Shapes(log));
        for core in [Some(0), Some(1), None] {
            match core {
                Some(core) => world.inside(world.puppet("a", core), move |_, _| send_all(shapes)),
                None => send_all(shapes),
            }
            world.until(|| seen.len() == 8);
            assert_eq!(seen.take(), [10, 1, 20, 2, 30, 3, 0, 4]);
        }
        shapes.stop();
        assert_eq!(world.get(shapes.stopped()), Exit::Stopped);
    });
}

fn flood_length() -> u32 {
    size(200_000, 1_000_000)
}

#[event]
struct Flood(Addr<Flooder>);

#[actor]
struct Flooder {
    received: u32,
    expected: u32,
    totals: Log<u32>,
}

#[actor]
impl Flooder {
    #[on]
    fn flood(&self, Flood(peer): Flood) {
        (0..flood_length()).for_each(|number| peer.send(Note(number)));
    }

    #[on]
    fn note(&mut self, Note(number): Note, ctx: &mut Ctx<Self>) {
        assert_eq!(number, self.received);
        self.received += 1;
        if self.received == self.expected {
            ctx.stop();
        }
    }

    #[on_stop]
    fn stop(&mut self) {
        self.totals.push(self.received);
    }
}

fn flood_each_other(world: &World) -> ([Addr<Flooder>; 2], Log<u32>) {
    let totals = Log::default();
    let pair = [0, 1].map(|core| {
        let (slot, totals) = (world.reserve_on::<Flooder>(core), totals.clone());
        (slot.addr(), slot, totals)
    });
    let addresses = [pair[0].0, pair[1].0];
    addresses[0].send(Flood(addresses[1]));
    addresses[1].send(Flood(addresses[0]));
    for (_, slot, totals) in pair {
        slot.spawn(|| Flooder {
            received: 0,
            expected: flood_length(),
            totals,
        });
    }
    (addresses, totals)
}

#[test]
fn two_cores_flood_each_other_from_one_handler_and_both_finish_in_order() {
    on_threads(|world| {
        let (pair, totals) = flood_each_other(&world);
        world.get(ask::all(pair.map(|flooder| flooder.stopped())));
        assert_eq!(totals.take(), [flood_length(); 2]);
        world.finish();
    });
}

#[test]
fn a_shutdown_in_the_middle_of_a_flood_returns() {
    Drivers::Threads.run(
        |builder| builder.shutdown_timeout(ms(20)).on_dead_letter(drop),
        |world| {
            let (pair, totals) = flood_each_other(&world);
            world.get(pair[0].started());
            let report = world.shutdown();
            assert!(report.failures().iter().all(|failure| !failure.is_panic()));
            // A core still inside its flooding handler is reported, and stops its actor afterwards.
            assert!(totals.len() == 2 || report.has_error());
        },
    );
}

#[test]
fn the_dead_letter_hook_can_send_the_event_on() {
    let heirs = Log::<Addr<Puppet>>::default();
    let known = heirs.clone();
    Drivers::Both.run(
        move |builder| {
            let known = known.clone();
            builder.on_dead_letter(move |letter| {
                known.take()[0].send(letter.downcast::<Note>().unwrap())
            })
        },
        move |world| {
            let dead = world.puppet("dead", 0);
            heirs.push(world.puppet("heir", 1));
            dead.stop();
            dead.send(Note(3));
            world.until_written("heir got 3");
        },
    );
}
