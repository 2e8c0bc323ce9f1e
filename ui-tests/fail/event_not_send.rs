use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Share(std::rc::Rc<u64>);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn share(&self, Share(n): Share) -> u64 {
        self.0 + *n
    }
}

fn main() {}
