//! How large a test is. `.ci/slow full-size` sets `QB_FULL_SIZE`, and also runs the tests that are ignored as long.

pub fn size<T>(quick: T, full: T) -> T {
    if std::env::var_os("QB_FULL_SIZE").is_some() {
        full
    } else {
        quick
    }
}
