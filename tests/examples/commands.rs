use crate::support::{assert_in_order, run};

#[test]
fn shows_each_way_of_dealing_with_an_error() {
    let commands = run("commands", &[]);
    assert!(commands.status.success(), "{commands:?}");
    assert_in_order(
        &commands.stdout,
        &[
            "withdraw 30: 70 left\n",
            "withdraw 500: 430 short\n",
            "deposit too much: [Refused] Deposit to Account (core 0) was refused: no account holds that much\n",
            "deposit 5: 75\n",
            "guess the PIN: [Refused]",
            "exit: stopped\n",
            "deposit 5: [Gone]",
            "share among 0: [Failed] ShareAmong to Account (core 1) failed: panicked at examples/commands/main.rs:",
            "attempt to divide by zero\n",
            "deposit 5 on core 1: [Failed]",
            "attempt to divide by zero\n",
            "deposit 5 on core 0: 105\n",
            "has_error: true\n",
            "Account (core 1) failed on ShareAmong",
        ],
    );
}
