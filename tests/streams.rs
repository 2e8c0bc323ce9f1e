//! Streams as an actor's input.

#[allow(dead_code, unused_imports)]
#[path = "behaviour/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_channel::mpsc::{self, UnboundedSender};
use futures_channel::oneshot;
use qb_runtime::prelude::*;
use qb_runtime::{DeadLetterReason, StreamEnded, StreamId, Unhandled};
use support::*;

/// Goes in the journal. While the reader is closed, it is postponed by `else = postpone`.
#[event]
struct Item(u32);

/// The same, postponed by `#[on_unhandled]`.
#[event]
struct Loose(u32);

/// Keeps the reader in an async handler until the sender fires or is dropped.
#[event]
struct Wait(oneshot::Receiver<()>);

type Code = dyn FnOnce(&mut Reader, &mut Ctx<Reader>) + Send;

/// Its handler is the closure.
#[event(reply = ())]
struct Do(Box<Code>);

impl Do {
    fn new(code: impl FnOnce(&mut Reader, &mut Ctx<Reader>) + Send + 'static) -> Self {
        Self(Box::new(code))
    }
}

enum Door {
    Open,
    Closed,
    Locked,
}

#[actor]
struct Reader {
    door: Door,
    journal: Log<String>,
}

#[actor(state = self.door)]
impl Reader {
    #[on(Door::Open, else = postpone)]
    fn item(&self, Item(number): Item) {
        self.journal.write(number.to_string());
    }

    #[on(Door::Open)]
    fn loose(&self, Loose(number): Loose) {
        self.journal.write(number.to_string());
    }

    #[on(Door::Open)]
    fn ended(&self, StreamEnded { stream, .. }: StreamEnded) {
        self.journal.write(end_of(stream));
    }

    #[on_unhandled]
    fn later(&mut self, event: Unhandled) {
        event.postpone();
    }

    #[on]
    async fn wait(&mut self, Wait(release): Wait) {
        self.journal.write("waiting");
        _ = release.await;
    }

    #[on]
    fn run(&mut self, Do(code): Do, ctx: &mut Ctx<Self>) {
        code(self, ctx);
    }
}

fn end_of(stream: StreamId) -> String {
    format!("end of {stream:?}")
}

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

/// Supervised, on core 0.
fn reader(world: &World) -> Addr<Reader> {
    let journal = world.journal.clone();
    let build = move || Reader {
        door: Door::Open,
        journal: journal.clone(),
    };
    world.reserve_on(0).supervise(Restart::on_failure(), build)
}

fn inside<T: Send + 'static>(
    world: &World,
    reader: Addr<Reader>,
    code: impl FnOnce(&mut Reader, &mut Ctx<Reader>) -> T + Send + 'static,
) -> T {
    let result = Log::default();
    let log = result.clone();
    world.get(reader.ask(Do::new(move |reader, ctx| log.push(code(reader, ctx)))));
    world.outcome(&result)
}

fn set_door(world: &World, reader: Addr<Reader>, door: Door) {
    inside(world, reader, |reader, _| reader.door = door);
}

/// Adds a stream that has these items ready.
fn feed<E: qb_runtime::Event>(
    world: &World,
    reader: Addr<Reader>,
    items: impl IntoIterator<Item = E>,
) -> (UnboundedSender<E>, StreamId)
where
    Reader: qb_runtime::Handles<E>,
{
    let (sender, receiver) = mpsc::unbounded();
    for item in items {
        sender.unbounded_send(item).unwrap();
    }
    let stream = inside(world, reader, |_, ctx| ctx.add_stream(receiver));
    (sender, stream)
}

/// Lets core 0 make more passes than a stream needs to take a few items.
fn settle(world: &World) {
    let puppet = world.spawn_on(0, Role::new("idle", &Log::default()).factory());
    for _ in 0..20 {
        world.get(puppet.ask(Echo(0)));
    }
}

#[test]
fn items_arrive_in_order_as_they_come_and_then_the_end() {
    on_both(|world| {
        let (sender, stream) = feed(&world, reader(&world), (0..1000).map(Item));
        for number in 1000..1010 {
            world.until_written(&(number - 1).to_string());
            sender.unbounded_send(Item(number)).unwrap();
        }
        drop(sender);
        world.until_written(&end_of(stream));
        let expected = [numbers(0..1010), vec![end_of(stream)]].concat();
        assert_eq!(world.finish().take(), expected);
    });
}

#[test]
fn an_actor_need_not_handle_the_end() {
    on_both(|world| {
        let (sender, receiver) = mpsc::unbounded();
        sender.unbounded_send(Note(7)).unwrap();
        drop(sender);
        let puppet = world.puppet("a", 0);
        let stream = world.inside(puppet, |_, ctx| ctx.add_stream(receiver));
        world.until_written("a got 7");
        settle(&world);
        assert!(!world.inside(puppet, move |_, ctx| ctx.remove_stream(stream)));
        assert_eq!(world.dead_letters.len(), 0);
    });
}

#[test]
fn no_item_is_taken_during_an_async_handler() {
    on_both(|world| {
        let (releases, waits): (Vec<_>, Vec<_>) = (0..3).map(|_| oneshot::channel()).unzip();
        let (sender, _) = feed(&world, reader(&world), waits.into_iter().map(Wait));
        for (begun, release) in (1..).zip(releases) {
            world.until(|| world.journal.count("waiting") == begun);
            settle(&world);
            assert_eq!(sender.len(), 3 - begun);
            drop(release);
        }
    });
}

#[test]
fn no_item_is_taken_while_the_last_is_postponed() {
    fn check<E: qb_runtime::Event>(world: &World, item: fn(u32) -> E)
    where
        Reader: qb_runtime::Handles<E>,
    {
        let reader = reader(world);
        set_door(world, reader, Door::Closed);
        let senders = [0..10, 10..20].map(|range| feed(world, reader, range.map(item)).0);
        for door in [Door::Locked, Door::Closed, Door::Open] {
            settle(world);
            assert_eq!(senders.each_ref().map(UnboundedSender::len), [9, 9]);
            set_door(world, reader, door);
        }
        world.until(|| world.journal.len() == 20);
        let (mut first, mut second) = (world.journal.entries(), world.journal.take());
        first.retain(|number| number.len() == 1);
        second.retain(|number| number.len() == 2);
        assert_eq!((first, second), (numbers(0..10), numbers(10..20)));
    }
    on_both(|world| check(&world, Item));
    on_both(|world| check(&world, Loose));
}

#[test]
fn a_stream_waits_and_goes_on_through_many_changes_of_state() {
    on_both(|world| {
        let reader = reader(&world);
        let (sender, stream) = feed(&world, reader, []);
        for round in 0..50 {
            set_door(&world, reader, Door::Closed);
            for number in 2 * round..2 * round + 2 {
                sender.unbounded_send(Item(number)).unwrap();
            }
            world.until(|| sender.len() == 1);
            set_door(&world, reader, Door::Open);
            world.until_written(&(2 * round + 1).to_string());
        }
        drop(sender);
        world.until_written(&end_of(stream));
        assert_eq!(world.journal.take()[..100], numbers(0..100));
    });
}

#[test]
fn nothing_of_a_removed_stream_arrives_even_if_it_was_postponed() {
    on_both(|world| {
        let reader = reader(&world);
        set_door(&world, reader, Door::Closed);
        let (typed, first) = feed(&world, reader, (0..5).map(Item));
        let (loose, second) = feed(&world, reader, (5..10).map(Loose));
        let (_, ended) = feed::<Item>(&world, reader, []);
        let (_kept, _) = feed(&world, reader, [Item(77), Item(78)]);
        settle(&world);
        assert_eq!((typed.len(), loose.len()), (4, 4));
        for stream in [first, second, ended] {
            let twice = move |_: &mut Reader, ctx: &mut Ctx<Reader>| {
                [ctx.remove_stream(stream), ctx.remove_stream(stream)]
            };
            assert_eq!(inside(&world, reader, twice), [true, false]);
        }
        assert!(typed.is_closed() && loose.is_closed());
        set_door(&world, reader, Door::Open);
        world.until_written("78");
        assert_eq!(world.dead_letters.len(), 0);
        assert_eq!(world.finish().take(), ["77", "78"]);
    });
}

#[test]
fn a_stream_is_removed_by_its_own_item_and_by_no_other_actor() {
    on_both(|world| {
        let (owner, other) = (reader(&world), reader(&world));
        let (sender, stream) = feed(&world, owner, []);
        assert!(!inside(&world, other, move |_, ctx| ctx.remove_stream(stream)));
        let remove = || {
            Do::new(move |reader, ctx| reader.journal.write(ctx.remove_stream(stream).to_string()))
        };
        sender.unbounded_send(remove()).unwrap();
        _ = sender.unbounded_send(remove());
        world.until(|| sender.is_closed());
        assert_eq!(world.finish().take(), ["true"]);
    });
}

#[test]
fn a_stream_ends_with_the_actor_value() {
    on_both(|world| {
        let reader = reader(&world);
        set_door(&world, reader, Door::Closed);
        let (before_restart, _) = feed(&world, reader, (0..5).map(Item));
        world.until(|| before_restart.len() == 4);
        reader.send(Do::new(|_, ctx| ctx.fail("planted")));
        world.until(|| before_restart.is_closed());

        let (before_stop, _) = feed(&world, reader, [Item(77)]);
        world.until_written("77");
        reader.stop();
        world.get(reader.stopped());
        assert!(before_stop.is_closed());
        assert_eq!(world.journal.take(), ["77"]);
    });
}

#[test]
fn items_are_not_turned_away_by_a_full_mailbox() {
    on_both(|world| {
        let journal = world.journal.clone();
        let door = Door::Open;
        let reader = (world.reserve_on(0).capacity(1)).spawn(|| Reader { door, journal });
        let (sender, _) = feed(&world, reader, []);
        let (release, held) = oneshot::channel();
        reader.send(Wait(held));
        world.until_written("waiting");
        reader.try_send(Item(0)).ok().unwrap();
        assert!(reader.try_send(Item(99)).is_err());
        for number in 1..10 {
            sender.unbounded_send(Item(number)).unwrap();
        }
        settle(&world);
        drop(release);
        world.until(|| world.journal.len() == 11);
        assert_eq!(world.dead_letters.len(), 0);
    });
}

/// An item that puts the next one in its stream, which is thus always ready, and then calls `work`.
fn endless(sender: UnboundedSender<Do>, work: Arc<dyn Fn() + Send + Sync>) -> Do {
    Do::new(move |_, _| {
        work();
        _ = sender.clone().unbounded_send(endless(sender, work));
    })
}

/// Returns how many items have been handled.
fn feed_for_ever(
    world: &World,
    reader: Addr<Reader>,
    work: impl Fn() + Send + Sync + 'static,
) -> impl Fn() -> usize + 'static {
    let handled = Arc::new(AtomicUsize::new(0));
    let count = handled.clone();
    let work = Arc::new(move || {
        count.fetch_add(1, Ordering::SeqCst);
        work();
    });
    let (sender, _) = feed(world, reader, []);
    sender
        .unbounded_send(endless(sender.clone(), work))
        .unwrap();
    move || handled.load(Ordering::SeqCst)
}

#[test]
fn streams_that_are_always_ready_starve_nobody() {
    on_both(|world| {
        let reader = reader(&world);
        let streams = [(); 2].map(|()| feed_for_ever(&world, reader, || ()));
        let neighbour = world.puppet("neighbour", 0);
        while streams.iter().any(|handled| handled() < 1000) {
            world.get(neighbour.ask(Echo(0)));
            inside(&world, reader, |_, _| ());
        }
        let timer = world.start_in(neighbour, ask::sleep(ms(0)));
        while timer.len() == 0 {
            world.get(neighbour.ask(Echo(0)));
        }
        assert!(world.shutdown().is_complete());
    });
}

#[test]
fn a_stream_waits_while_its_core_is_overloaded() {
    #[event]
    struct Bulk(#[allow(dead_code, reason = "only its size counts")] [u8; 200]);

    #[actor]
    struct Sink;

    #[actor]
    impl Sink {
        #[on]
        fn bulk(&self, _: Bulk) {}
    }

    on_threads(|world| {
        let (reader, sink) = (reader(&world), world.spawn_on(1, || Sink));
        let blocked = world.block(world.puppet("blocker", 1));
        let handled = feed_for_ever(&world, reader, move || sink.send(Bulk([0; 200])));
        let mut before = 0;
        world.until(|| {
            assert!(before < 500_000, "the stream is not held back");
            let now = handled();
            settle(&world);
            before = handled();
            now > 0 && now == before
        });
        drop(blocked);
        world.until(|| handled() > before + 1000);
    });
}

#[test]
fn in_the_simulator_an_overload_does_not_cut_a_stream_short() {
    on_sim(|world| {
        let (reader, sink) = (reader(&world), world.puppet("sink", 0));
        let (sender, stream) = feed(&world, reader, []);
        let flood = move |_: &mut Reader, _: &mut Ctx<Reader>| {
            (0..50_000).for_each(|number| sink.send(Echo(number)));
        };
        for _ in 0..3 {
            sender.unbounded_send(Do::new(flood)).unwrap();
        }
        drop(sender);
        world.sim().run_until_idle();
        assert_eq!(world.journal.count(&end_of(stream)), 1);
    });
}

#[test]
fn a_shutdown_takes_no_more_items_and_finishes_the_one_in_hand() {
    on_both(|world| {
        let (release, held) = oneshot::channel();
        let (_never, next) = oneshot::channel();
        let (sender, _) = feed(&world, reader(&world), [Wait(held), Wait(next)]);
        world.until_written("waiting");
        world.begin_shutdown();
        release.send(()).unwrap();
        let journal = world.journal.clone();
        assert!(world.shutdown().is_complete());
        assert!(sender.is_closed());
        assert_eq!(journal.take(), ["waiting"]);
    });
}

#[test]
fn an_item_that_is_still_postponed_at_a_shutdown_is_a_dead_letter() {
    on_both(|world| {
        let reader = reader(&world);
        set_door(&world, reader, Door::Closed);
        let (sender, _) = feed(&world, reader, (0..5).map(Item));
        world.until(|| sender.len() == 4);
        let letters = world.dead_letters.clone();
        world.finish();
        let [letter] = &letters.take()[..] else {
            panic!("one letter is due")
        };
        assert_eq!(
            (letter.event(), letter.reason()),
            ("Item", DeadLetterReason::Gone)
        );
    });
}

/// These streams are built with `futures-util`.
#[cfg(feature = "ecosystem")]
mod of_any_kind {
    use std::cell::Cell;
    use std::rc::Rc;

    use futures_util::{StreamExt, stream};

    use super::*;

    #[test]
    fn a_stream_need_not_be_send_or_unpin_and_may_await_asks() {
        on_both(|world| {
            let (reader, echo) = (reader(&world), world.puppet("echo", 1));
            world.until_written("echo started");
            let stream = inside(&world, reader, move |_, ctx| {
                ctx.add_stream(stream::unfold(
                    Rc::new(Cell::new(0)),
                    move |next| async move {
                        ask::sleep(ms(1)).await.unwrap();
                        reader.ask(Do::new(|_, _| ())).await.unwrap();
                        let number = echo.ask(Echo(next.replace(next.get() + 1))).await.unwrap();
                        (number < 3).then_some((Item(number), next))
                    },
                ))
            });
            world.until_written(&end_of(stream));
            assert_eq!(world.journal.take()[1..4], numbers(0..3));
        });
    }

    #[test]
    fn a_panic_in_a_stream_or_its_drop_fails_its_actor() {
        struct Bomb;

        impl Drop for Bomb {
            fn drop(&mut self) {
                panic!("in drop");
            }
        }

        on_both(|world| {
            let reader = reader(&world);
            inside(&world, reader, |_, ctx| {
                ctx.add_stream(stream::iter(0..5).map(|number| {
                    assert!(number < 2, "in poll");
                    Item(number)
                }))
            });
            let failure = world.outcome(&world.failures);
            assert_eq!(
                (failure.actor(), failure.message()),
                (reader.id(), "in poll")
            );

            inside(&world, reader, |_, ctx| {
                let bomb = Bomb;
                ctx.add_stream(stream::iter(2..3).map(move |number| {
                    let _kept = &bomb;
                    Item(number)
                }))
            });
            let failure = world.outcome(&world.failures);
            assert_eq!(
                (failure.actor(), failure.message()),
                (reader.id(), "in drop")
            );
            inside(&world, reader, |_, _| ());
            assert_eq!(world.finish().take(), numbers(0..3));
        });
    }

    #[test]
    fn every_item_that_was_taken_before_a_shutdown_is_handled() {
        on_both(|world| {
            let taken = Arc::new(AtomicUsize::new(0));
            let (count, reader) = (taken.clone(), reader(&world));
            let next = move || Item(count.fetch_add(1, Ordering::SeqCst) as u32);
            inside(&world, reader, |_, ctx| {
                ctx.add_stream(stream::repeat_with(next))
            });
            while world.journal.len() < 100 {
                inside(&world, reader, |_, _| ());
            }
            let journal = world.finish().take();
            assert_eq!(journal, numbers(0..taken.load(Ordering::SeqCst) as u32));
        });
    }
}
