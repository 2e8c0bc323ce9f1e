//! An entity that writes its life in the journal: `7 built`, `7 got 1`, `7 stopped`, `7 dropped`.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{AskError, Entities, EntitiesBuilder, Entity};

use crate::support::{Log, World};

type Hook = Arc<dyn Fn(&mut Cart, &mut Ctx<Cart>) + Send + Sync>;
pub type Code = Box<dyn FnOnce(&mut Cart, &mut Ctx<Cart>) + Send>;

#[derive(Clone, Default)]
pub struct Habits {
    pub on_start: Option<Hook>,
    /// How long its `on_stop` waits.
    pub stops_in: Duration,
}

#[event(reply = u32)]
pub struct Keep;

#[event]
#[derive(Clone)]
pub struct Tick;

#[actor]
pub struct Cart {
    pub me: Entity<Cart>,
    pub items: Vec<u32>,
    pub kept: Vec<Reply<u32>>,
    pub state: State,
    journal: Log<String>,
    habits: Habits,
    _is_not_send: Rc<()>,
}

pub enum State {
    Open,
    Paid,
}

impl Cart {
    pub fn write(&self, what: impl std::fmt::Display) {
        self.journal.write(format!("{} {what}", self.me.key()));
    }
}

#[actor(state = self.state)]
impl Cart {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        if let Some(hook) = self.habits.on_start.clone() {
            hook(self, ctx);
        }
    }

    #[on_stop]
    async fn stopping(&mut self) {
        if !self.habits.stops_in.is_zero() {
            ask::sleep(self.habits.stops_in).await.unwrap();
        }
        self.write("stopped");
    }

    #[call]
    pub fn add(&mut self, item: u32) {
        self.write(format_args!("got {item}"));
        self.items.push(item);
    }

    #[call]
    pub fn items(&self) -> Vec<u32> {
        self.items.clone()
    }

    #[call]
    pub fn run(&mut self, code: Code, #[ctx] ctx: &mut Ctx<Self>) -> () {
        code(self, ctx);
    }

    #[call]
    pub fn whereabouts(&self, #[ctx] ctx: &Ctx<Self>) -> (usize, Addr<Cart>) {
        (ctx.core(), ctx.addr())
    }

    #[call]
    pub fn leave(&self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.stop();
    }

    #[call]
    pub async fn add_slowly(
        &mut self,
        item: u32,
        pause: Duration,
        leaves: bool,
        #[ctx] ctx: &mut Ctx<Self>,
    ) {
        ask::sleep(pause).await.unwrap();
        self.add(item);
        if leaves {
            ctx.stop();
        }
    }

    #[call]
    pub async fn items_of(&self, key: u64) -> Result<Vec<u32>, AskError> {
        self.me.entities().get(key).items().await
    }

    #[call]
    pub fn panic(&self) -> () {
        panic!("a wheel came off");
    }

    #[call(State::Paid, else = postpone)]
    pub fn ship(&self) {
        self.write("shipped");
    }

    #[on]
    fn tick(&self, _: Tick) {
        self.write("ticked");
    }

    #[on]
    fn keep(&mut self, _: Keep, reply: Reply<u32>) {
        self.kept.push(reply);
    }
}

impl Drop for Cart {
    fn drop(&mut self) {
        self.write("dropped");
    }
}

pub fn start_with(world: &World, builder: EntitiesBuilder<Cart>, habits: Habits) -> Entities<Cart> {
    let journal = world.journal.clone();
    let build = move |me| {
        let cart = Cart {
            me,
            items: Vec::new(),
            kept: Vec::new(),
            state: State::Open,
            journal: journal.clone(),
            habits: habits.clone(),
            _is_not_send: Rc::default(),
        };
        cart.write("built");
        cart
    };
    builder.start(build).unwrap()
}

pub fn carts(world: &World) -> Entities<Cart> {
    start_with(world, world.entities("carts"), Habits::default())
}

pub fn code(code: impl FnOnce(&mut Cart, &mut Ctx<Cart>) + Send + 'static) -> Code {
    Box::new(code)
}

/// The keys, from 0 on, that live on this core. Finding them out wakes entities of another name.
pub fn keys_on(world: &World, core: usize, count: usize) -> Vec<u64> {
    #[actor]
    struct Scout;

    #[actor]
    impl Scout {
        #[call]
        fn core(&self, #[ctx] ctx: &mut Ctx<Self>) -> usize {
            ctx.stop();
            ctx.core()
        }
    }

    let scouts = world
        .entities(&format!("scouts of {core}"))
        .start(|_| Scout)
        .unwrap();
    (0..)
        .filter(|&key| world.get(scouts.get(key).core()) == core)
        .take(count)
        .collect()
}
