//! A durable entity that does as it is told. Its state is a list of numbers.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Backoff, DeadLetter, Entities, Entity, Failure, Store};
use serde::{Deserialize, Serialize};

use crate::support::Log;

pub type Code = Box<dyn FnOnce(&mut Notebook, &mut Ctx<Notebook>) + Send>;
pub type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;
pub type AsyncCode =
    Box<dyn for<'a> FnOnce(&'a mut Notebook, &'a mut Ctx<Notebook>) -> Task<'a> + Send>;

/// Its handler panics while `Desk::bad_tries` lasts.
pub const BAD: u32 = 666;

#[event(wire = "write")]
#[derive(Serialize, Deserialize)]
pub struct Write(pub u32);

#[event(wire = "write slowly")]
#[derive(Serialize, Deserialize)]
pub struct WriteSlowly(pub u32);

/// Is postponed until the notebook is signed.
#[event(wire = "write when signed")]
#[derive(Serialize, Deserialize)]
pub struct WriteWhenSigned(pub u32);

/// Has no handler until the notebook is signed.
#[event(wire = "write if signed")]
#[derive(Serialize, Deserialize)]
pub struct WriteIfSigned(pub u32);

pub enum Cover {
    Blank,
    Signed,
}

/// What the notebooks of a test share.
#[derive(Clone, Default)]
pub struct Desk {
    pub journal: Log<String>,
    pub failures: Log<Failure>,
    pub dead_letters: Log<DeadLetter>,
    pub bad_tries: Arc<AtomicU32>,
    pub retry: Option<Backoff>,
}

#[actor]
pub struct Notebook {
    pub lines: Vec<u32>,
    pub me: Entity<Notebook>,
    pub cover: Cover,
    pub on_stop: Option<Code>,
    pub on_drop: Option<Box<dyn FnOnce()>>,
    pub desk: Desk,
}

#[actor(durable = self.lines, state = self.cover)]
impl Notebook {
    #[on_start]
    fn start(&self) {
        self.desk
            .journal
            .write(format!("{} started with {:?}", self.me.key(), self.lines));
    }

    #[on_stop]
    fn stopping(&mut self, ctx: &mut Ctx<Self>) {
        self.desk
            .journal
            .write(format!("{} stopped", self.me.key()));
        if let Some(code) = self.on_stop.take() {
            code(self, ctx);
        }
    }

    #[on]
    pub fn write(&mut self, Write(line): Write) {
        self.lines.push(line);
        let use_try = |left: u32| left.checked_sub(1);
        assert!(
            line != BAD
                || self
                    .desk
                    .bad_tries
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, use_try)
                    .is_err(),
            "a bad line"
        );
    }

    #[on]
    async fn write_slowly(&mut self, WriteSlowly(line): WriteSlowly) {
        ask::sleep(crate::support::ms(20)).await.unwrap();
        self.write(Write(line));
    }

    #[on(Cover::Signed, else = postpone)]
    fn write_when_signed(&mut self, WriteWhenSigned(line): WriteWhenSigned) {
        self.lines.push(line);
    }

    #[on(Cover::Signed)]
    fn write_if_signed(&mut self, WriteIfSigned(line): WriteIfSigned) {
        self.lines.push(line);
    }

    #[call]
    pub fn lines(&self) -> Vec<u32> {
        self.lines.clone()
    }

    #[call]
    pub fn run(&mut self, code: Code, #[ctx] ctx: &mut Ctx<Self>) -> () {
        code(self, ctx);
    }

    #[call]
    pub async fn run_async(&mut self, code: AsyncCode, #[ctx] ctx: &mut Ctx<Self>) -> () {
        code(self, ctx).await;
    }
}

impl Drop for Notebook {
    fn drop(&mut self) {
        if let Some(code) = self.on_drop.take() {
            code();
        }
    }
}

pub fn code(code: impl FnOnce(&mut Notebook, &mut Ctx<Notebook>) + Send + 'static) -> Code {
    Box::new(code)
}

pub fn async_code(
    code: impl for<'a> FnOnce(&'a mut Notebook, &'a mut Ctx<Notebook>) -> Task<'a> + Send + 'static,
) -> AsyncCode {
    Box::new(code)
}

/// A simulator with notebooks on a store.
pub struct Study {
    pub sim: Sim,
    pub notebooks: Entities<Notebook>,
    pub desk: Desk,
    pub store: Store,
}

impl Study {
    pub fn open(seed: u64, store: &Store, desk: Desk) -> Self {
        let (failures, dead_letters, for_each) = (
            desk.failures.clone(),
            desk.dead_letters.clone(),
            desk.clone(),
        );
        let builder = Engine::builder()
            .on_failure(move |failure| failures.push(failure.clone()))
            .on_dead_letter(move |letter| dead_letters.push(letter));
        let sim = Sim::from_builder(seed, builder);
        let build = move |me| Notebook {
            lines: Vec::new(),
            me,
            cover: Cover::Blank,
            on_stop: None,
            on_drop: None,
            desk: for_each.clone(),
        };
        let notebooks = sim.entities("notebooks").store(store);
        let notebooks = desk
            .retry
            .into_iter()
            .fold(notebooks, |notebooks, retry| notebooks.retry(retry));
        let notebooks = notebooks.start(build).unwrap();
        Self {
            sim,
            notebooks,
            desk,
            store: store.clone(),
        }
    }

    pub fn after_a_crash(self) -> Self {
        self.sim.crash();
        Self::open(self.sim.seed() + 100, &self.store, self.desk)
    }

    #[track_caller]
    pub fn lines(&self, key: u64) -> Vec<u32> {
        self.sim.run(self.notebooks.get(key).lines()).unwrap()
    }

    #[track_caller]
    pub fn run(
        &self,
        key: u64,
        turn: impl FnOnce(&mut Notebook, &mut Ctx<Notebook>) + Send + 'static,
    ) {
        self.sim
            .run(self.notebooks.get(key).run(code(turn)))
            .unwrap();
    }

    pub fn send(
        &self,
        key: u64,
        turn: impl FnOnce(&mut Notebook, &mut Ctx<Notebook>) + Send + 'static,
    ) {
        self.notebooks
            .get(key)
            .send(NotebookRun { code: code(turn) });
    }
}

/// Runs `test` on every kind of store, for a few seeds.
pub fn study(test: impl Fn(Study)) {
    study_with(None, test);
}

pub fn study_with(retry: Option<Backoff>, test: impl Fn(Study)) {
    for seed in 0..3 {
        crate::stores::on_every_store(|store| {
            test(Study::open(
                seed,
                store,
                Desk {
                    retry,
                    ..Desk::default()
                },
            ))
        });
    }
}
