use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_stop]
    async fn flush(&mut self) {}
}

fn main() {}
