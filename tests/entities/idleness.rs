//! What keeps an entity awake, and what does not.

use std::net::SocketAddr;
use std::time::Duration;

use futures_channel::mpsc;
use qb_runtime::net::codec::LinesCodec;
use qb_runtime::net::{Accepted, Disconnected, Frame};
use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, DeadLetterReason, Topic};

use crate::cart::*;
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[event]
#[derive(Clone)]
struct Reading;

#[actor]
#[derive(Default)]
struct Meter(u32);

#[actor]
impl Meter {
    #[call]
    fn wire_up(
        &self,
        topic: Topic<Reading>,
        stream: mpsc::UnboundedReceiver<Reading>,
        #[ctx] ctx: &mut Ctx<Self>,
    ) -> (SocketAddr, Addr<Meter>) {
        ctx.subscribe(&topic);
        ctx.add_stream(stream);
        (ctx.listen("127.0.0.1:0").unwrap().local_addr(), ctx.addr())
    }

    #[call]
    fn readings(&self) -> u32 {
        self.0
    }

    #[on]
    fn reading(&mut self, _: Reading) {
        self.0 += 1;
    }

    #[on]
    fn accepted(&self, client: Accepted, ctx: &mut Ctx<Self>) {
        ctx.attach(client.stream, LinesCodec::new());
    }

    #[on]
    fn line(&mut self, _: Frame<String>) {
        self.0 += 1;
    }

    #[on]
    fn disconnected(&self, _: Disconnected) {}
}

#[test]
fn every_kind_of_input_counts_as_use() {
    for kind in ["socket", "stream", "topic", "address"] {
        on_sim(move |world| {
            let (sim, meters) = (
                world.sim(),
                world
                    .entities("meters")
                    .start(|_| Meter::default())
                    .unwrap(),
            );
            let (topic, (sender, stream)) = (Topic::new(), mpsc::unbounded());
            let (listener, address) = world.get(meters.get(1).wire_up(topic.clone(), stream));
            let peer = sim.connect(listener).unwrap();
            for _ in 0..60 {
                match kind {
                    "socket" => peer.write(b"21.5\n"),
                    "stream" => sender.unbounded_send(Reading).unwrap(),
                    "topic" => _ = topic.publish(Reading),
                    _ => address.send(Reading),
                }
                sim.advance(MINUTE / 6);
            }
            assert_eq!(world.get(meters.get(1).readings()), 60, "{kind}");
            sim.advance(3 * MINUTE);
            assert_eq!((meters.awake(), topic.subscribers()), (0, 0));
            assert!(peer.is_closed() && sender.is_closed());
        });
    }
}

#[actor]
struct Waiter {
    state: State,
    kept: Vec<Reply<u32>>,
}

#[actor(state = self.state)]
impl Waiter {
    #[call(State::Paid, else = postpone)]
    fn read(&self) -> u32 {
        0
    }

    #[call(State::Paid, else = postpone)]
    fn write(&mut self) -> u32 {
        0
    }

    #[on]
    fn keep(&mut self, _: Keep, reply: Reply<u32>) {
        self.kept.push(reply);
    }
}

#[test]
fn a_request_that_nobody_awaits_keeps_nothing_awake() {
    on_sim(|world| {
        let waiters = world
            .entities("waiters")
            .start(|_| Waiter {
                state: State::Open,
                kept: Vec::new(),
            })
            .unwrap();
        let asker = world.puppet("asker", 0);
        let answers = [
            world.start_in(asker, waiters.get(1).ask(Keep).deadline(MINUTE).boxed()),
            world.start_in(asker, waiters.get(2).ask(Keep).timeout(MINUTE).boxed()),
            world.start_in(asker, waiters.get(3).read().deadline(MINUTE).boxed()),
            world.start_in(asker, waiters.get(4).read().timeout(MINUTE).boxed()),
            world.start_in(asker, waiters.get(5).write().deadline(MINUTE).boxed()),
            // Only a deadline drops a write.
            world.start_in(asker, waiters.get(6).write().timeout(MINUTE).boxed()),
        ];
        world.sim().advance(HOUR);
        for answer in answers {
            assert_eq!(
                world.outcome(&answer).unwrap_err().kind(),
                AskErrorKind::TimedOut
            );
        }
        assert_eq!(waiters.awake(), 1);
        assert!(
            world
                .take_dead_letters(3)
                .iter()
                .all(|(_, why)| *why == DeadLetterReason::Expired)
        );
    });
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn by_default_a_hundred_thousand_are_awake_at_most() {
    on_threads(|world| {
        let meters = world
            .entities("meters")
            .start(|_| Meter::default())
            .unwrap();
        for key in 0..120_000 {
            meters.get(key).send_blocking(Reading).unwrap();
        }
        world.get(ask::all(
            (120_000..120_100).map(|key| meters.get(key).readings()),
        ));
        world.until(|| meters.awake() <= 100_000);
        assert!(meters.awake() > 99_000);
    });
}
