//! The hidden lines that examples in the documentation share.

/// Opens an example with an `engine` and a `counter`, which handles `Add(u64)` and answers `Get` with its sum.
macro_rules! with_counter {
    () => {
        "```
# use qb_runtime::prelude::*;
# #[event]
# struct Add(u64);
# #[event(reply = u64)]
# struct Get;
# #[actor]
# struct Counter(u64);
# #[actor]
# impl Counter {
#     #[on]
#     fn add(&mut self, Add(n): Add) { self.0 += n; }
#     #[on]
#     fn get(&self, _: Get) -> u64 { self.0 }
# }
# fn main() -> Result<(), qb_runtime::BoxError> {
# let engine = Engine::builder().cores(1).start()?;
# let counter = engine.spawn(Counter(0));"
    };
}

/// Opens an example whose code is the body of a function that may use `?`.
macro_rules! with_prelude {
    () => {
        "```
# use qb_runtime::prelude::*;
# use std::time::Duration;
# fn main() -> Result<(), qb_runtime::BoxError> {"
    };
}

/// Closes either kind.
macro_rules! end_example {
    () => {
        "# Ok(()) }
```"
    };
}
