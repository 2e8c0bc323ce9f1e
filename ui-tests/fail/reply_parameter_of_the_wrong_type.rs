use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get, reply: Reply<String>) {
        reply.send(self.0.to_string());
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Get).wait();
}

fn main() {}
