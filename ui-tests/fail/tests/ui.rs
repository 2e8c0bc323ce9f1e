//! What the compiler says about each mistake in `ui-tests/fail`.
//!
//! After a change to a message, run `TRYBUILD=overwrite cargo test -p qb-fail` and read the diff.
//! The code that must compile is in `ui-tests/pass`, which the workspace builds for each edition.

use std::fs;
use std::path::Path;

/// The mistakes that rustc reports a second time, with no macro in a position to prevent it.
const REPORTED_TWICE: [&str; 3] = [
    // The marker is an unknown attribute, beside our own error.
    "actor_missing_on_the_impl",
    // The bounds of a function that returns `impl Ask` are checked again where the ask is run. A named return type
    // would give one error, but then `put_twice` in `ui-tests/pass/asks.rs` would not compile.
    "ask_of_a_plain_event",
    // Its value fails two bounds of `send_durably`, and generic code names both. The first error has the cure.
    "send_durably_given_a_calls_method",
];

#[test]
fn each_mistake_gives_one_error_with_the_recorded_words() {
    // The cases run when the list is dropped.
    trybuild::TestCases::new().compile_fail("*.rs");

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["fail", "fail-with-store"].map(|name| fs::read_dir(root.join(name)).unwrap());
    for entry in folders.into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|ending| ending == "rs") {
            let case = path.file_stem().unwrap().to_str().unwrap();
            let recorded = fs::read_to_string(path.with_extension("stderr")).unwrap();
            let is_diagnostic =
                |line: &&str| line.starts_with("error") || line.starts_with("warning");
            let expected = if REPORTED_TWICE.contains(&case) { 2 } else { 1 };
            assert_eq!(
                recorded.lines().filter(is_diagnostic).count(),
                expected,
                "{case}"
            );
        }
    }
}
