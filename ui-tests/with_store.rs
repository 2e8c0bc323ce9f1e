//! What the compiler says about each mistake in `fail-with-store`, which needs the feature `store`.
//!
//! After a change to a message, run `TRYBUILD=overwrite cargo test --all-features --test ui_with_store -- --ignored` and read the diff.
//! `tests/ui.rs` checks that each is one error.

#[test]
#[ignore = "long: `.ci/run` runs it"]
fn each_mistake_gives_the_recorded_words() {
    trybuild::TestCases::new().compile_fail("../fail-with-store/*.rs");
}
