//! A durable entity for tests of size: it holds some bytes, and counts its stored events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{EngineHandle, Entities, Entity, Store};
use serde::{Deserialize, Serialize};

pub type Code = Box<dyn FnOnce(&Entities<Bin>, &mut Ctx<Bin>) + Send>;

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    text: String,
    items: u64,
    lid: Lid,
}

#[derive(Default, Serialize, Deserialize)]
enum Lid {
    #[default]
    Shut,
    Open,
}

#[actor]
pub struct Bin {
    contents: Contents,
    me: Entity<Bin>,
    handled: Arc<AtomicU64>,
}

#[actor(durable = self.contents, state = self.contents.lid)]
impl Bin {
    #[call]
    pub fn fill(&mut self, bytes: usize) -> () {
        self.contents.text = "x".repeat(bytes);
    }

    #[call]
    pub fn size(&self) -> (usize, u64) {
        (self.contents.text.len(), self.contents.items)
    }

    #[call(wire)]
    pub fn put(&mut self, _padding: String) -> () {
        self.contents.items += 1;
        self.handled.fetch_add(1, SeqCst);
    }

    #[call(Lid::Open, else = postpone, wire)]
    pub fn put_when_open(&mut self) {
        self.put(String::new());
    }

    #[call(wire)]
    pub fn open(&mut self) {
        self.contents.lid = Lid::Open;
    }

    #[call]
    pub fn run(&mut self, code: Code, #[ctx] ctx: &mut Ctx<Self>) -> () {
        code(&self.me.entities(), ctx);
    }
}

pub fn put() -> BinPut {
    BinPut {
        _padding: String::new(),
    }
}

pub struct Bins {
    pub all: Entities<Bin>,
    handled: Arc<AtomicU64>,
}

impl Bins {
    pub fn start(engine: &EngineHandle, store: &Store) -> Self {
        let handled = Arc::<AtomicU64>::default();
        let counter = handled.clone();
        let build = move |me| Bin {
            contents: Contents::default(),
            me,
            handled: counter.clone(),
        };
        Self {
            all: engine.entities("bins").store(store).start(build).unwrap(),
            handled,
        }
    }

    /// One turn of the entity with this key.
    pub fn turn<F>(&self, key: &str, code: F) -> impl Ask<Reply = ()> + use<F>
    where
        F: FnOnce(&Entities<Bin>, &mut Ctx<Bin>) + Send + 'static,
    {
        self.all.get(key).run(Box::new(code))
    }

    pub fn handled(&self) -> u64 {
        self.handled.load(SeqCst)
    }

    /// A bystander writes meanwhile, and none of its writes may fail. It must go on for as long as the count grows.
    #[track_caller]
    pub fn await_handled(&self, goal: u64) {
        let (mut last, mut rounds_without_progress) = (self.handled(), 0);
        for round in (0..).take_while(|_| self.handled() < goal) {
            self.all
                .get("bystander")
                .fill(round % 2 + 1)
                .and_ask(|()| ask::sleep(Duration::from_millis(20)))
                .wait()
                .unwrap();
            rounds_without_progress = if self.handled() > last {
                0
            } else {
                rounds_without_progress + 1
            };
            last = self.handled();
            assert!(
                rounds_without_progress < 3000,
                "{last} of {goal} were handled"
            );
        }
    }
}
