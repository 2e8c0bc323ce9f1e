use crate::support::run;

#[test]
fn prints_the_sum() {
    let counter = run("counter", &[]);
    assert!(counter.status.success(), "{counter:?}");
    assert_eq!(counter.stdout, "count: 42\n");
}
