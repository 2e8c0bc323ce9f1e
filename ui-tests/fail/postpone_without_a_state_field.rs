use qb_runtime::prelude::*;

#[event]
struct Job(u32);

enum State {
    Idle,
    Busy,
}

#[actor]
struct Worker {
    state: State,
}

#[actor]
impl Worker {
    #[on(State::Idle, else = postpone)]
    fn begin(&mut self, _: Job) {
        self.state = State::Busy;
    }
}

fn _client(worker: Addr<Worker>) {
    worker.send(Job(1));
}

fn main() {}
