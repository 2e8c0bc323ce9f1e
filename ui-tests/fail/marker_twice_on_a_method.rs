use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_start]
    #[on_stop]
    fn reset(&mut self) {
        self.0 = 0;
    }
}

fn main() {}
