//! The error of an ask calls its target by the name that it was given.

use qb_runtime::prelude::*;
use qb_runtime::{Breaker, Name};

use crate::relay::relay;
use crate::support::{
    Echo, Fail, HOUR, Hold, Puppet, Refuse, World, assert_contains, ms, on_both, on_sim,
};

fn named(world: &World, name: &str) -> Addr<Puppet> {
    world
        .reserve_on(1)
        .name(name)
        .spawn(world.role("a").factory())
}

#[test]
fn every_kind_of_error_has_the_name() {
    on_both(|world| {
        let (account, asker) = (named(&world, "account 7"), world.puppet("asker", 0));
        let dropped = world.start_in(asker, account.ask(Hold));
        drop(world.take_held(account));
        let breaker = Breaker::new(1, HOUR);
        let forwarded = relay(&world, 0, move || account.ask(Refuse("no")));
        let errors = [
            world.outcome(&dropped).unwrap_err(),
            world.error(account.ask(Refuse("no"))),
            world.error(account.recipient().ask(Refuse("no"))),
            world.error(forwarded.ask(Hold)),
            world.error(account.ask(Hold).timeout(ms(1))),
            world.error(account.ask(Hold).deadline(ms(1)).through(&breaker)),
            world.error(account.ask(Hold).through(&breaker)),
            world.error(account.stopped().timeout(ms(1))),
            world.error(account.ask(Fail("broken"))),
            world.error(account.ask(Echo(1))),
            world.error(account.started()),
        ];
        for error in errors {
            assert_contains(error, " to account 7 (core 1) ");
        }
    });
}

#[test]
fn so_does_that_of_an_actor_that_is_registered_or_has_stopped() {
    const LEDGER: Name<Puppet> = Name::new("ledger");
    on_both(|world| {
        let ledger = world
            .reserve_on(0)
            .name(LEDGER)
            .spawn(world.role("a").factory());
        ledger.stop();
        world.get(ledger.stopped());
        assert_eq!(
            world.error(ledger.ask(Echo(1))).to_string(),
            "Echo to ledger (core 0) has no answer: the actor is gone"
        );
    });
}

#[test]
fn a_name_stays_on_one_line() {
    on_both(|world| {
        let error = world.error(named(&world, "a\nERROR b").ask(Refuse("no")));
        assert_eq!(
            error.to_string(),
            r"Refuse to a\nERROR b (core 1) was refused: no"
        );
    });
}

#[test]
fn only_the_names_of_actors_that_ended_long_ago_are_forgotten() {
    on_sim(|world| {
        let (living, ended) = (named(&world, "living"), named(&world, "ended"));
        ended.stop();
        world.until_only_actors(1);
        for _ in 0..1100 {
            named(&world, "brief").stop();
        }
        world.until_only_actors(1);
        assert_contains(world.error(ended.ask(Echo(1))), "Echo to Puppet (core 1)");
        assert_contains(
            world.error(living.ask(Refuse("no"))),
            "Refuse to living (core 1)",
        );
    });
}
