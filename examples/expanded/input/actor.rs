use qb_runtime::prelude::*;

use super::event::{Add, Get};

#[actor(name = "counter")]
pub struct Counter(pub u64);

#[actor]
impl Counter {
    #[on_start]
    fn start(&mut self) {
        println!("counting from {}", self.0);
    }

    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }

    #[on]
    fn get(&self, _: Get, reply: Reply<u64>) {
        reply.send(self.0);
    }
}
