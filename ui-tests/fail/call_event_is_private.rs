mod counter {
    use qb_runtime::prelude::*;

    #[actor]
    pub struct Counter(u64);

    #[actor]
    impl Counter {
        #[call]
        pub fn get(&self) -> u64 {
            self.0
        }

        #[call]
        fn reset(&mut self) {
            self.0 = 0;
        }
    }
}

fn _events(_: counter::CounterGet, _: counter::CounterReset) {}

fn main() {}
