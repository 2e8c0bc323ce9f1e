//! The error for a handler whose branches return different asks, where rustc would suggest `Box<dyn Ask>`.

use std::marker::PhantomData;

#[diagnostic::on_unimplemented(
    message = "the branches of this handler return different kinds of ask",
    label = "this is another kind than the first branch's",
    note = "end each branch with `.boxed()`"
)]
pub trait SameAs<First> {
    /// Itself.
    fn into_first(self) -> First;
}

#[diagnostic::do_not_recommend]
impl<T> SameAs<T> for T {
    fn into_first(self) -> T {
        self
    }
}

/// The branches of one handler share `_first`.
#[inline]
pub fn branch<First>(_first: PhantomData<First>, ask: impl SameAs<First>) -> First {
    ask.into_first()
}
