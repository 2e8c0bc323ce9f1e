use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add(&mut self, #[ctx] n: u64) {
        self.0 += n;
    }
}

fn main() {}
