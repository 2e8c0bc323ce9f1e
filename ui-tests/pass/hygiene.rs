//! Generated code needs nothing in scope, and survives users' own macros and names.

/// Stands for a crate that re-exports the runtime.
pub mod facade {
    pub use actors as runtime;
}

/// Shadows the standard type.
#[derive(Debug)]
pub struct Option;

/// Shadows the standard type.
#[derive(Debug)]
pub struct Result;

/// Shadows the standard variant.
#[derive(Debug)]
pub struct Some;

/// Shadows the standard trait.
pub trait Send {}

macro_rules! store {
    ($actor:ident, $event:ty, $marker:meta, $this:ident, $body:block, $($extra:item)*) => {
        /// Made by a macro.
        #[actors::actor(name = "store", crate = $crate::hygiene::facade::runtime)]
        #[derive(Debug)]
        pub struct $actor(u8);

        #[actors::actor(crate = $crate::hygiene::facade::runtime)]
        impl $actor {
            #[$marker]
            fn handle(&mut $this, _: $event) -> u8 $body

            #[call]
            fn keep(&mut $this, _event: $event) -> u8 $body

            $($extra)*
        }
    };
}

/// Names the runtime by a relative path.
#[actors::event(reply = u8, crate = facade::runtime)]
#[derive(Debug)]
pub struct Load;

/// Is handled by a method that a macro passes on whole.
#[actors::event]
#[derive(Debug)]
pub struct Save<T>(pub T);

store! {
    Store,
    Load,
    on,
    self,
    { self.0 },
    #[on]
    fn turn(&mut self, event: Save<u8>) {
        self.0 = event.0;
    }
    /// Is passed on whole too.
    #[call]
    pub fn swap(&mut self, value: u8) -> u8 {
        std::mem::replace(&mut self.0, value)
    }
}

/// Has parts that are named like the generated locals.
#[actors::actor(aggregate, crate = facade::runtime)]
#[derive(Debug)]
pub struct Parts {
    /// The setter's parameter.
    pub ask: Option,
    /// A local of `assemble`.
    pub part0: Result,
}
