//! Producers that wait for room.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{SendError, SendErrorKind};

use crate::support::{Drivers, Log, Note, Puppet, Run, World, on_both, on_sim, on_threads};

/// Writes its number in the log when it is woken.
struct Numbered(usize, Log<usize>);

impl Wake for Numbered {
    fn wake(self: Arc<Self>) {
        self.1.push(self.0);
    }
}

struct Producer {
    send: Pin<Box<dyn Future<Output = Result<(), SendError<Note>>>>>,
    waker: Arc<Numbered>,
}

impl Producer {
    fn waiting(target: Addr<Puppet>, number: usize, woken: &Log<usize>) -> Self {
        let send = Box::pin(target.send_async(Note(number as u32)));
        let mut producer = Self {
            send,
            waker: Arc::new(Numbered(number, woken.clone())),
        };
        assert!(producer.poll().is_pending());
        producer
    }

    fn poll(&mut self) -> Poll<Result<(), SendError<Note>>> {
        self.send
            .as_mut()
            .poll(&mut Context::from_waker(&Waker::from(self.waker.clone())))
    }
}

/// An actor that is not started yet and takes no more, and the means to start it.
fn full(world: &World, capacity: Option<usize>) -> (Addr<Puppet>, impl FnOnce() + use<>) {
    let (slot, role) = (world.reserve_on(0), world.role("a"));
    let slot = match capacity {
        Some(capacity) => slot.capacity(capacity),
        None => slot,
    };
    let target = slot.addr();
    while target.try_send(Note(u32::MAX)).is_ok() {}
    (target, move || _ = slot.spawn(role.factory()))
}

#[test]
fn they_are_served_in_order_of_arrival_and_each_is_woken_once() {
    // Without a capacity, it is the core's inbox that is full.
    for (capacity, count) in [(Some(16), 300), (Some(16), 3000), (None, 5000)] {
        on_sim(move |world| {
            let ((target, start), woken) = (full(&world, capacity), Log::default());
            let mut producers: Vec<_> = (0..count)
                .map(|number| Producer::waiting(target, number, &woken))
                .collect();
            start();
            let mut served = 0;
            while served < count {
                world.sim().run_until_idle();
                let batch = woken.take();
                assert!(
                    (1..=capacity.unwrap_or(2048)).contains(&batch.len()),
                    "{} were woken",
                    batch.len()
                );
                if served + batch.len() < count {
                    assert!(target.try_send(Note(0)).is_err(), "a newcomer went first");
                }
                for number in batch {
                    assert_eq!(
                        (number, producers[number].poll()),
                        (served, Poll::Ready(Ok(())))
                    );
                    served += 1;
                }
            }
        });
    }
}

#[test]
fn a_full_actor_holds_up_nobody_who_waits_for_another() {
    on_sim(|world| {
        let ((stuck, _never_started), (other, start)) =
            (full(&world, Some(1)), full(&world, Some(1)));
        let woken = Log::default();
        let _producers = [
            Producer::waiting(stuck, 0, &woken),
            Producer::waiting(other, 1, &woken),
        ];
        start();
        world.sim().run_until_idle();
        assert_eq!(woken.take(), [1]);
    });
}

#[test]
fn one_that_gives_up_leaves_no_waker_and_passes_its_place_on() {
    on_sim(|world| {
        let ((target, start), woken) = (full(&world, Some(1)), Log::default());
        for number in 0..1000 {
            let waker = Producer::waiting(target, number, &woken).waker;
            assert_eq!(Arc::strong_count(&waker), 1);
        }
        let [first, mut second] = [1, 2].map(|number| Producer::waiting(target, number, &woken));
        start();
        world.sim().run_until_idle();
        assert_eq!(woken.take(), [1]);
        drop(first);
        assert_eq!(
            (woken.take(), second.poll()),
            (vec![2], Poll::Ready(Ok(())))
        );
    });
}

#[test]
fn a_shutdown_wakes_them_all_and_hands_their_events_back() {
    on_sim(|world| {
        let ((target, _never_started), woken) = (full(&world, Some(1)), Log::default());
        let producers = [1, 2, 3].map(|number| Producer::waiting(target, number, &woken));
        world.begin_shutdown();
        assert_eq!(woken.len(), 3);
        for mut producer in producers {
            assert_eq!(
                producer.poll().map_err(|error| error.kind()),
                Poll::Ready(Err(SendErrorKind::Gone))
            );
        }
    });
}

#[test]
fn a_shutdown_wakes_them_in_order_of_arrival_whichever_actors_they_wait_for() {
    on_sim(|world| {
        let (targets, woken) = ([(); 12].map(|()| full(&world, Some(1))), Log::default());
        let _producers: Vec<_> = (0..36)
            .map(|number| Producer::waiting(targets[number % 12].0, number, &woken))
            .collect();
        world.begin_shutdown();
        assert_eq!(woken.take(), Vec::from_iter(0..36));
    });
}

#[test]
fn a_blocked_thread_waits_in_the_same_queue() {
    on_threads(|world| {
        let ((target, start), woken) = (full(&world, Some(1)), Log::default());
        let mut first = Producer::waiting(target, 1, &woken);
        let second = thread::spawn(move || target.send_blocking(Note(2)));
        start();
        world.until(|| woken.len() == 1);
        assert_eq!(first.poll(), Poll::Ready(Ok(())));
        second.join().unwrap().unwrap();
        world.finish().assert_order(&["a got 1", "a got 2"]);
    });
}

#[event(reply = (u32, SendErrorKind))]
struct FillSelf {
    through_an_ask: bool,
}

#[event(reply = u32)]
struct Flood(Addr<Puppet>, Log<String>);

#[actor(capacity = 4)]
struct Sender;

#[actor]
impl Sender {
    #[on]
    async fn fill(&mut self, fill: FillSelf, ctx: &mut Ctx<Self>) -> (u32, SendErrorKind) {
        for sent in 0.. {
            let send = ctx.addr().send_async(Note(0));
            let outcome = if fill.through_an_ask {
                ask::future(send).await.unwrap()
            } else {
                send.await
            };
            if let Err(error) = outcome {
                return (sent, error.kind());
            }
        }
        unreachable!()
    }

    #[on]
    async fn flood(&mut self, Flood(target, journal): Flood) -> u32 {
        let mut sent = 0;
        while journal.count("a got 0") == 0 {
            target.send_async(Note(0)).await.unwrap();
            sent += 1;
        }
        sent
    }

    #[on]
    fn note(&self, _: Note) {}
}

#[test]
fn a_handler_that_would_wait_for_its_own_actor_is_told_so() {
    on_both(|world| {
        for through_an_ask in [false, true] {
            let outcome = world.get(world.spawn(Sender).ask(FillSelf { through_an_ask }));
            assert_eq!(outcome, (4, SendErrorKind::WouldDeadlock));
        }
    });
}

#[test]
fn a_handler_that_never_has_to_wait_still_lets_its_core_run() {
    on_both(|world| {
        let (target, sender) = (world.puppet("a", 0), world.spawn_on(0, || Sender));
        assert!(world.get(sender.ask(Flood(target, world.journal.clone()))) <= 256);
    });
}

#[test]
fn a_large_capacity_is_exact_for_senders_on_its_core_on_another_and_outside() {
    const CAPACITY: usize = 500;
    on_both(|world| {
        let (slot, role) = (world.reserve_on(0).capacity(CAPACITY), world.role("a"));
        let target = slot.addr();
        let flood = move |sender: Addr<Puppet>| {
            sender.ask(Run::new(move |_, _| {
                (0..400).for_each(|_| target.send(Note(0)))
            }))
        };
        let floods = [0, 1].map(|core| flood(world.puppet("sender", core)));
        let from_outside =
            ask::ready(()).map(move |()| (0..400).for_each(|_| target.send(Note(0))));
        world.get(ask::all(
            floods
                .map(Ask::boxed)
                .into_iter()
                .chain([from_outside.boxed()]),
        ));
        assert_eq!(world.dead_letters.take().len(), 1200 - CAPACITY);

        // Once they are handled, all of the capacity is free again.
        slot.spawn(role.factory());
        world.until(|| world.journal.count("a got 0") == CAPACITY);
        world.inside(target, move |_, _| {
            (0..=CAPACITY).for_each(|_| target.send(Note(1)))
        });
        world.until(|| world.journal.count("a got 1") == CAPACITY);
        assert_eq!(world.dead_letters.len(), 1);
    });
}

#[test]
fn a_send_that_returns_ok_as_a_shutdown_begins_is_handled() {
    for round in 0..30 {
        on_threads(move |world| {
            let role = world.role("a");
            let pool = world.pool(1, Restart::never(), move |_| role.build());
            let send = |note| match round % 2 {
                0 => pool.members()[0].send_blocking(note),
                _ => pool.send_blocking(note),
            };
            let (journal, letters) = (world.journal.clone(), world.dead_letters.clone());
            let sent: usize = thread::scope(|scope| {
                let produce = || (0..).take_while(|_| send(Note(0)).is_ok()).count();
                let producers = [(); 4].map(|()| scope.spawn(produce));
                world.until(|| journal.len() > 100);
                assert!(world.shutdown().is_complete());
                producers.map(|sent| sent.join().unwrap()).iter().sum()
            });
            assert_eq!((journal.count("a got 0"), letters.len()), (sent, 0));
        });
    }
}

#[event]
struct Pass(Addr<Puppet>);

#[actor]
struct Relay;

#[actor]
impl Relay {
    #[on]
    async fn pass(&mut self, Pass(target): Pass) {
        target.send_async(Note(0)).await.unwrap();
    }
}

#[test]
fn more_handlers_than_are_woken_at_once_all_get_their_turn() {
    const RELAYS: usize = 2500;
    Drivers::Sim.run(
        |builder| builder.cores(1),
        |world| {
            let slot = world.reserve::<Puppet>();
            (0..1024).for_each(|_| slot.addr().send(Note(1)));
            world.sim().run_until_idle();
            (0..RELAYS).for_each(|_| world.spawn(Relay).send(Pass(slot.addr())));
            world.sim().run_until_idle();
            // What is sent from here on is a dead letter, and makes no backlog whose end would wake the rest.
            drop(slot);
            world.sim().run_until_idle();
            assert_eq!(world.dead_letters.len(), 1024 + RELAYS);
        },
    );
}
