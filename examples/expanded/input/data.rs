use qb_runtime::prelude::*;
use qb_runtime::store::Log;

#[actor]
pub struct Customer {
    country: Option<String>,
    history: Log<u64>,
}

#[actor(durable = self.country, rows = [self.history])]
impl Customer {
    #[call(wire)]
    pub fn buy(&mut self, #[serde(alias = "price")] cents: u64) {
        self.history.push(cents);
    }

    #[call(wire, watch)]
    pub fn purchases(&self) -> u64 {
        self.history.len()
    }

    #[index]
    pub fn country(&self) -> Option<String> {
        self.country.clone()
    }
}
