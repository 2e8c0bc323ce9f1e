use qb_runtime::prelude::*;

#[event]
struct Push;

enum State {
    Open,
    Shut,
}

#[actor(state = self.state)]
struct Door {
    state: State,
}

#[actor(state = self.state)]
impl Door {
    #[on(State::Shut)]
    fn open(&mut self, _: Push) {
        self.state = State::Open;
    }
}

fn main() {}
