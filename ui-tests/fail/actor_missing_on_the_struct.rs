use qb_runtime::prelude::*;

#[event]
struct Add(u64);

struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }
}

fn _start(engine: &Engine) {
    engine.spawn(Counter(0)).send(Add(1));
    engine.spawn(Counter(1));
}

fn main() {}
