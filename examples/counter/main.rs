use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add(&mut self, n: u64) {
        self.0 += n;
    }

    #[call]
    fn get(&self) -> u64 {
        self.0
    }
}

fn main() -> Result<(), qb_runtime::BoxError> {
    let engine = Engine::builder().start()?;
    let counter = engine.spawn(Counter(0));
    counter.add(2);
    counter.add(40);
    println!("count: {}", counter.get().wait()?);
    Ok(engine.shutdown().into_result()?)
}
