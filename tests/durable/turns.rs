use qb_runtime::prelude::*;

use crate::account::*;
use crate::stores::*;
use crate::support::*;

#[test]
fn a_payment_reaches_its_account_in_the_simulator_and_across_engines() {
    simulate(|sim, store| {
        let accounts = accounts(sim, store);
        assert_eq!(sim.run(accounts.get(1).pay(2, 30)).unwrap(), Ok(70));
        sim.advance(ms(100));
        assert_eq!(sim.run(accounts.get(2).balance()).unwrap(), 130);
    });
    on_every_store(|store| {
        let engine = Engine::builder().start().unwrap();
        let all = accounts(&engine, store);
        assert_eq!(all.get(1).pay(2, 30).wait().unwrap(), Ok(70));
        assert!(engine.shutdown().is_complete());
        let engine = Engine::builder().start().unwrap();
        let all = accounts(&engine, store);
        assert_eq!(all.get(2).balance().wait().unwrap(), 130);
    });
}
