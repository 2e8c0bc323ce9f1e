use qb_runtime::prelude::*;

#[event]
struct Push;

enum State {
    Open,
    Shut,
}

#[actor]
struct Door {
    state: State,
}

#[actor]
impl Door {
    #[on(State::Shut)]
    fn open(&mut self, _: Push) {
        self.state = State::Open;
    }

    #[on(State::Open)]
    fn shut(&mut self, _: Push) {
        self.state = State::Shut;
    }
}

fn main() {}
