use qb_runtime::prelude::*;

#[actor]
pub struct Jar(pub u64);

#[actor(durable = self.0)]
impl Jar {
    /// Puts `coins` in, and gives the total.
    #[call(wire)]
    pub fn add(&mut self, coins: u64) -> u64 {
        self.0 += coins;
        self.0
    }
}
