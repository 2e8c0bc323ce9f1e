//! The user's lint levels hold for generated code, which sets none of its own.

/// Each use of a deprecated item is allowed at the narrowest place that the user can write.
pub mod allowed {
    use actors::prelude::*;

    /// A reply and a part.
    #[deprecated]
    pub type Old = u8;

    #[deprecated]
    const OLD_NAME: &str = "old";

    /// Needs no `allow` at its own definition.
    #[deprecated]
    #[event]
    #[derive(Debug)]
    pub struct Retired<const N: u8>;

    /// Has its `allow` before the macro.
    #[allow(deprecated)]
    #[event(reply = Old)]
    #[derive(Debug)]
    pub struct Get;

    /// Has an `expect`, which the definition alone fulfils.
    #[event(reply = Old)]
    #[expect(deprecated, non_camel_case_types, reason = "kept for old callers")]
    #[derive(Debug)]
    pub struct swap(pub Old);

    /// Allows it on each method.
    #[actor(name = OLD_NAME)]
    #[allow(deprecated)]
    #[derive(Debug)]
    pub struct Methods;

    #[actor]
    impl Methods {
        #[on]
        #[allow(deprecated)]
        fn outer(&self, _: Retired<0>) {}

        #[on]
        fn inner(&self, _: Retired<1>) {
            #![allow(deprecated)]
        }

        #[on]
        #[cfg_attr(all(), expect(deprecated))]
        fn configured(&self, _: Retired<2>) {}

        #[on]
        #[deprecated]
        fn retired(&self, _: Get) -> u8 {
            0
        }

        #[call]
        #[allow(deprecated, non_snake_case)]
        fn Echo(&self, Value: Old) -> Old {
            Value
        }

        /// Passes its deprecation on to its callers.
        #[call]
        #[deprecated]
        pub fn gone(&self) -> u8 {
            0
        }

        #[on_start]
        #[deprecated]
        fn start(&self) {}
    }

    /// Allows it on the block.
    #[actor]
    #[deprecated]
    #[derive(Debug)]
    pub struct Block;

    #[actor]
    #[allow(deprecated)]
    impl Block {
        #[on]
        fn retired(&self, _: Retired<0>) {}

        #[call]
        fn echo(&self, old: Old) -> Old {
            old
        }
    }

    /// Allows it on the struct.
    #[actor(aggregate)]
    #[allow(deprecated)]
    #[derive(Debug)]
    pub struct Whole {
        /// Of a deprecated type.
        pub old: Old,
    }

    /// Allows it on the field.
    #[actor(aggregate)]
    #[derive(Debug)]
    pub struct Fields {
        /// Of a deprecated type.
        #[allow(deprecated)]
        pub old: Old,
        /// Deprecated itself.
        #[deprecated]
        pub retired: u8,
    }
}

/// Any `allow` in generated code is an error here.
#[forbid(
    dead_code,
    deprecated,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    private_bounds,
    private_interfaces,
    unreachable_patterns,
    unused_mut,
    unused_variables,
    clippy::needless_pass_by_value,
    clippy::trivially_copy_pass_by_ref,
    clippy::unused_self,
    clippy::unused_unit,
    clippy::used_underscore_binding
)]
pub mod forbidden {
    use actors::prelude::*;

    /// Is taken by value and only read.
    #[event(reply = usize)]
    #[derive(Debug)]
    pub struct Measure(pub String);

    /// Is small enough to pass by value, and is never read.
    #[actor]
    #[derive(Clone, Copy, Debug)]
    pub struct Ruler;

    #[actor]
    impl Ruler {
        #[on_start]
        async fn start(&self) {
            ask::ready(()).await.ok().unwrap_or_default();
        }

        #[on]
        fn measure(&self, text: Measure) -> usize {
            text.0.len()
        }

        /// Is an ask only through its `-> ()`.
        #[call]
        pub fn flush(&self) -> () {}

        #[call]
        fn never_called(&self, text: String) -> usize {
            text.len()
        }
    }

    /// Has a builder that is never used.
    #[actor(aggregate)]
    #[derive(Debug)]
    pub struct Sizes {
        /// The one part.
        pub width: usize,
    }
}
