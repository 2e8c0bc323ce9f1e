//! A thread-local reference that is set for the length of a call.

/// Declares a unit type with `enter` and `with`, around a `const` thread-local pointer.
///
/// It is a macro because a thread-local that is reached through a `LocalKey` value costs an indirect call.
macro_rules! scoped_thread_local {
    ($(#[$doc:meta])* $vis:vis struct $name:ident: $target:ty) => {
        $(#[$doc])*
        $vis struct $name;

        #[allow(unsafe_code)]
        const _: () = {
            use std::cell::Cell;
            thread_local!(static POINTER: Cell<*const $target> = const { Cell::new(std::ptr::null()) });

            impl $name {
                /// Makes `value` current while `scope` runs.
                $vis fn enter<R>(value: &$target, scope: impl FnOnce() -> R) -> R {
                    struct Restore(*const $target);
                    impl Drop for Restore {
                        fn drop(&mut self) {
                            POINTER.set(self.0);
                        }
                    }
                    let _restore = Restore(POINTER.replace(value));
                    scope()
                }

                #[cfg_attr(not(debug_assertions), inline(always))]
                $vis fn with<R>(visit: impl FnOnce(Option<&$target>) -> R) -> R {
                    // SAFETY: the pointer is null, or was set by an `enter` further up this stack, whose borrow
                    // outlives this call. The reference cannot leave `visit`.
                    visit(unsafe { POINTER.get().as_ref() })
                }
            }
        };
    };
}

pub(crate) use scoped_thread_local;
