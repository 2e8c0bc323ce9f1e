use qb_runtime::prelude::*;

#[event]
struct Push;

#[actor]
struct Door {
    open: bool,
}

#[actor(state = self.open)]
impl Door {
    #[on(false)]
    fn open(&mut self, _: Push) {
        self.open = true;
    }
}

fn main() {}
