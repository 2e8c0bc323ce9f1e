//! Clients that each send their next request when the last is answered.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use qb_runtime::BoxAsk;
use qb_runtime::prelude::*;

use crate::work::{Race, Total};

#[actor]
struct Clients {
    unsent: Range<u64>,
    request: Box<dyn Fn(u64) -> BoxAsk<bool> + Send>,
    done: Total,
}

#[actor]
impl Clients {
    #[call]
    fn next(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        let Some(number) = self.unsent.next() else {
            return;
        };
        (self.request)(number).on_reply(ctx, |clients, answer, ctx| {
            assert!(answer.expect("it is answered"), "the answer is wrong");
            clients.done.add(1);
            clients.next(ctx);
        });
    }
}

pub struct Load {
    pub engine: Engine,
    race: Arc<Mutex<Option<Race>>>,
}

impl Load {
    pub fn new() -> Result<Self> {
        let race = Arc::new(Mutex::new(None::<Race>));
        let current = race.clone();
        // The other CPU is the store's.
        let engine = Engine::builder()
            .cores(1)
            .on_failure(move |failure| current.lock().iter().for_each(|race| race.abandon(failure)))
            .start()?;
        Ok(Self { engine, race })
    }

    /// Times the requests with these numbers. Each one's reply says whether its answer was right.
    pub fn run<Q: Ask<Reply = bool>>(
        &self,
        numbers: Range<u64>,
        in_flight: usize,
        request: impl Fn(u64) -> Q + Send + 'static,
    ) -> Result<Duration> {
        let race = Race::new(1);
        *self.race.lock() = Some(race.clone());
        let clients = self.engine.spawn(Clients {
            done: Total::new(numbers.end - numbers.start, &race),
            unsent: numbers,
            request: Box::new(move |number| request(number).boxed()),
        });
        race.start();
        (0..in_flight).for_each(|_| clients.next());
        Ok(race.wait()?.elapsed)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.engine.shutdown().into_result()?)
    }
}
