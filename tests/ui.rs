//! What the compiler says about each mistake in `ui-tests/fail`.
//!
//! After a change to a message, run `TRYBUILD=overwrite cargo test --test ui` and read the diff.
//! The code that must compile is in `ui-tests/pass`, which the workspace builds for each edition.

use std::fs;
use std::path::Path;

/// The mistakes that rustc reports a second time, with no macro in a position to prevent it.
const REPORTED_TWICE: [&str; 3] = [
    // The marker is an unknown attribute, beside our own error.
    "actor_missing_on_the_impl",
    // One conflict for each of the two traits that a block implements.
    "actor_with_two_blocks",
    // The bounds of a function that returns `impl Ask` are checked again where the ask is run.
    "ask_of_a_plain_event",
];

#[test]
fn each_mistake_gives_one_error_with_the_recorded_words() {
    // The cases run when the list is dropped.
    trybuild::TestCases::new().compile_fail("ui-tests/fail/*.rs");

    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("ui-tests/fail");
    for entry in fs::read_dir(cases).unwrap() {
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
