use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn any<E: qb_runtime::Event>(&mut self, _: E) {}
}

fn main() {}
