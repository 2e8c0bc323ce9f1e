use qb_runtime::prelude::*;

struct Counter;

fn _start(engine: &Engine) {
    engine.spawn(Counter);
}

fn main() {}
