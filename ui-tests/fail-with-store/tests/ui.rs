//! What the compiler says about each mistake in `fail-with-store`, which needs the feature `store`.
//!
//! After a change to a message, run `TRYBUILD=overwrite cargo test -p qb-fail-with-store` and read the diff.
//! The test in `ui-tests/fail` checks that each is one error.

#[test]
fn each_mistake_gives_the_recorded_words() {
    trybuild::TestCases::new().compile_fail("*.rs");
}
