//! A marker that keeps its holder on one thread, with an error in the user's words.

use std::marker::PhantomData;

/// Neither `Send` nor `Sync`, for any `T`.
pub struct CoreBound<T>(PhantomData<fn() -> T>);

impl<T> CoreBound<T> {
    pub const NEW: Self = Self(PhantomData);
}

/// Implemented by nothing, and out of reach of other crates.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to another thread",
    label = "it works only on its actor's core",
    note = "give the thread `ctx.addr()`, and let it send the actor an event"
)]
pub trait LeavesItsCore {}

// SAFETY: the bound never holds. The impl is here to replace the automatic one.
unsafe impl<T: LeavesItsCore> Send for CoreBound<T> {}

// SAFETY: as for `Send`.
unsafe impl<T: LeavesItsCore> Sync for CoreBound<T> {}
