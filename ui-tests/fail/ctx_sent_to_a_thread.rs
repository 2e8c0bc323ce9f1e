use qb_runtime::prelude::*;

fn on_another_thread(job: impl FnOnce() + Send) {
    std::thread::scope(|scope| drop(scope.spawn(job)));
}

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, _: Add, ctx: &mut Ctx<Self>) {
        on_another_thread(|| ctx.stop());
    }
}

fn _client(counter: Addr<Counter>) {
    counter.send(Add(1));
}

fn main() {}
