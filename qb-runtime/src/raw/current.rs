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
            use std::ptr::null;

            type OnUse = Option<fn(&$target)>;

            // It is null or equal to `ENTERED`, which is null or the value of the innermost `enter`.
            thread_local!(static POINTER: Cell<*const $target> = const { Cell::new(null()) });
            thread_local!(static ENTERED: Cell<*const $target> = const { Cell::new(null()) });
            thread_local!(static ON_USE: Cell<OnUse> = const { Cell::new(None) });

            #[allow(dead_code)]
            impl $name {
                /// Makes `value` current while `scope` runs.
                $vis fn enter<R>(value: &$target, scope: impl FnOnce() -> R) -> R {
                    struct Restore(*const $target, *const $target, OnUse);
                    impl Drop for Restore {
                        fn drop(&mut self) {
                            POINTER.set(self.0);
                            ENTERED.set(self.1);
                            ON_USE.set(self.2);
                        }
                    }
                    let _restore = Restore(POINTER.replace(value), ENTERED.replace(value), ON_USE.take());
                    scope()
                }

                #[cfg_attr(not(debug_assertions), inline(always))]
                $vis fn with<R>(visit: impl FnOnce(Option<&$target>) -> R) -> R {
                    // SAFETY: the reference cannot leave `visit`.
                    visit(unsafe { Self::get() })
                }

                /// # Safety
                /// The reference is not used once the caller has returned.
                #[cfg_attr(not(debug_assertions), inline(always))]
                unsafe fn get<'a>() -> Option<&'a $target> {
                    let mut pointer = POINTER.get();
                    if cfg!(feature = "tokio") && pointer.is_null() {
                        pointer = Self::resume_on_use();
                    }
                    // SAFETY: the pointer is null, or was set by an `enter` further up this stack, whose borrow
                    // outlives the caller.
                    unsafe { pointer.as_ref() }
                }

                /// Whether this thread is within `enter`, even if the value is suspended.
                $vis fn is_entered() -> bool {
                    !ENTERED.get().is_null()
                }

                /// Hides the value until `resume`. With `on_use`, the next `with` resumes it and calls that first.
                $vis fn suspend(on_use: OnUse) {
                    POINTER.set(null());
                    ON_USE.set(on_use);
                }

                #[inline]
                $vis fn resume() {
                    POINTER.set(ENTERED.get());
                    ON_USE.set(None);
                }

                #[cold]
                #[inline(never)]
                fn resume_on_use() -> *const $target {
                    if let Some(on_use) = ON_USE.get() {
                        Self::resume();
                        Self::with(|value| value.map(on_use));
                    }
                    POINTER.get()
                }
            }
        };
    };
}

pub(crate) use scoped_thread_local;
