//! The link between the `#[actor]` on a type and the one on its `impl` block.
//!
//! The type's attribute implements [`Declared`], and the block's copies that into `Handlers`. If the
//! type's attribute is missing, the error is then at the block, once, and not at each spawn.

use crate::actor::Handlers;

/// The type of `Actor::NAME`.
pub type Name = Option<&'static str>;

/// The type of `Actor::CAPACITY`.
pub type Capacity = Option<usize>;

/// The arguments of the `#[actor]` on a type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not declared as an actor",
    label = "`#[actor]` is on this block, but not on the type",
    note = "put `#[actor]` on the definition of `{Self}` too"
)]
pub trait Declared {
    /// `name = ..`
    const NAME: Name = None;
    /// `capacity = ..`
    const CAPACITY: Capacity = None;
}

/// The type of `Handlers::DECLARED`.
pub type Defaults = (Name, Capacity);

/// What the `#[actor]` on `A` says.
pub const fn defaults<A: Declared>() -> Defaults {
    (A::NAME, A::CAPACITY)
}

/// `Handlers`, with an error that does not list every other actor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[actor]` impl block",
    label = "`#[actor]` is on the type, but not on an `impl` block",
    note = "put `#[actor]` on one `impl {Self}` block, even an empty one"
)]
pub trait HasBlock {}

#[diagnostic::do_not_recommend]
impl<A: Handlers> HasBlock for A {}

/// Compiles if `A` has an `#[actor] impl` block.
pub const fn has_block<A: HasBlock>() {}
