use crate::support::{assert_in_order, run};

#[test]
fn restarts_then_escalates_and_degrades() {
    let supervisor = run("supervisor", &[]);
    assert!(supervisor.status.success(), "{supervisor:?}");
    let output = &supervisor.stdout;
    assert_in_order(
        output,
        &[
            "Work: 1 done",
            "Crash: Failed",
            "Work: 2 done",
            "Hang: Failed",
            "Work: 3 done",
            "Complain: Failed",
            "Work: 4 done",
            "exit: Foreman",
            "corrupt job",
            "after 0 outages: picks for you",
            "after 1 outages: picks for you",
            "after 2 outages: bestsellers",
            "unhandled: Foreman",
        ],
    );
    assert_eq!(output.matches("unhandled:").count(), 1, "{output}");

    // The actors print from their own cores, so their lines have no fixed place among those above.
    assert_in_order(
        output,
        &[
            "foreman: Worker",
            "corrupt job",
            "foreman: Worker",
            "health check",
            "foreman: Worker",
            "the disk is full",
        ],
    );
    assert_in_order(
        output,
        &[
            "shop: degraded, because Recommender",
            "the database is unreachable",
        ],
    );
}
