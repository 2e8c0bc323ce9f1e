use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

impl Counter {
    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }
}

fn main() {}
