use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_stop]
    fn stop(&mut self, _exit: qb_runtime::Exit) {}
}

fn main() {}
