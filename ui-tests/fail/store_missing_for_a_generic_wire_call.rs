use qb_runtime::prelude::*;

#[actor]
struct Stack<T>(Vec<T>);

#[actor]
impl<T> Stack<T> {
    #[call(wire)]
    fn push(&mut self, item: T) {
        self.0.push(item);
    }
}

fn main() {}
