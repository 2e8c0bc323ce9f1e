use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn get(&self) -> std::rc::Rc<u64> {
        self.0.into()
    }
}

fn main() {}
