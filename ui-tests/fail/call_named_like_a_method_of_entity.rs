use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn key(&self) -> u64 {
        self.0
    }
}

fn main() {}
