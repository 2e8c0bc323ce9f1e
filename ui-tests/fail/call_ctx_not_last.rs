use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn close(&mut self, #[ctx] ctx: &mut Ctx<Self>, n: u64) {
        self.0 = n;
        ctx.stop();
    }
}

fn _client(counter: Addr<Counter>) {
    counter.close(1);
}

fn main() {}
