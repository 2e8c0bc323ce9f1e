use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_start]
    fn start(&mut self, Add(n): Add) {
        self.0 = n;
    }
}

fn main() {}
