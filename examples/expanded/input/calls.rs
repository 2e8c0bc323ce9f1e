use qb_runtime::prelude::*;

#[actor]
pub struct Tally(pub u64);

#[actor]
impl Tally {
    /// Counts `n` more.
    #[call]
    pub fn add(&mut self, n: u64) {
        self.0 += n;
    }

    /// Gives the count, and stops.
    #[call]
    pub fn close(&self, #[ctx] ctx: &mut Ctx<Self>) -> u64 {
        ctx.stop();
        self.0
    }
}
