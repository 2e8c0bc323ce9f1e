//! The smallest program: one actor, one event and one request.

use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }

    #[on]
    fn get(&self, _: Get) -> u64 {
        self.0
    }
}

fn main() -> Result<(), qb_runtime::BoxError> {
    let engine = Engine::builder().start()?;
    let counter = engine.spawn(Counter(0));
    counter.send(Add(2));
    counter.send(Add(40));
    println!("count: {}", counter.ask(Get).wait()?);
    Ok(engine.shutdown().into_result()?)
}
