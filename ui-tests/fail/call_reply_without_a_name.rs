use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn get(&self) -> Result<impl Ask<Reply = u64>, String> {
        Ok(ask::ready(self.0))
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.get().wait();
}

fn main() {}
