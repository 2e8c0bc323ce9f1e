use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&self, _: Add, reply: Reply<u64>) {
        reply.send(self.0);
    }
}

fn _client(counter: Addr<Counter>) {
    counter.send(Add(1));
}

fn main() {}
