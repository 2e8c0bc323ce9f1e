use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add(&mut self, text: Option<&str>) {
        self.0 += text.map_or(0, str::len) as u64;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.add(Some("two"));
}

fn main() {}
