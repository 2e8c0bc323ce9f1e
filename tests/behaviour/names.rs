//! Finding an actor by its name.

use std::panic::{AssertUnwindSafe, catch_unwind};

use qb_runtime::prelude::*;
use qb_runtime::{Name, Terminated};

use crate::support::*;

const LEDGER: Name<Puppet> = Name::new("ledger");

#[test]
fn a_name_leads_to_its_actor_from_the_reservation_until_the_end() {
    on_both(|world| {
        assert_eq!(world.lookup(LEDGER), None);
        let slot = world.reserve().name(LEDGER);
        assert_eq!(world.lookup(LEDGER), Some(slot.addr()));
        let ledger = slot.supervise(Restart::on_failure(), world.role("ledger").factory());

        let error = world.error(ledger.ask(Fail("planted")));
        assert_eq!(error.failure().unwrap().actor_name(), "ledger");
        world.get(ledger.ask(Echo(0)));
        let found = world.inside(world.puppet("client", 1), |_, ctx| {
            ctx.engine().lookup(LEDGER)
        });
        assert_eq!(found, Some(ledger));

        ledger.stop();
        world.get(ledger.stopped());
        assert_eq!(world.lookup(LEDGER), None);
    });
}

#[test]
fn a_name_that_is_taken_is_an_error_that_leaves_its_holder_alone() {
    on_both(|world| {
        let holder = world
            .reserve()
            .name(LEDGER)
            .spawn(world.role("holder").factory());
        let taken = world.reserve().try_name(LEDGER).unwrap_err();
        assert_eq!(taken.holder(), holder.id());
        assert_contains(&taken, "the name \"ledger\" is taken");

        let panic = catch_unwind(AssertUnwindSafe(|| world.reserve().name(LEDGER))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&taken.to_string()));
        assert_eq!(world.lookup(LEDGER), Some(holder));
    });
}

#[test]
fn a_name_is_free_when_its_slot_is_dropped_or_its_actor_fails_to_start() {
    on_both(|world| {
        drop(world.reserve().name(LEDGER));
        let role = world.role("ledger").on_start(|ctx| ctx.fail("planted"));
        let failed = world.reserve().name(LEDGER).spawn(role.factory());
        world.error(failed.started());
        assert!(world.reserve().try_name(LEDGER).is_ok());
    });
}

#[test]
fn a_name_is_free_when_its_actor_is_killed_before_it_exists() {
    on_both(|world| {
        let slot = world.reserve().name(LEDGER);
        slot.addr().kill();
        world.get(slot.addr().stopped());
        let successor = world.reserve().name(LEDGER);
        drop(slot);
        assert_eq!(world.lookup(LEDGER), Some(successor.addr()));
    });
}

/// Replaces the named actor whenever it ends.
#[actor]
struct Keeper(Role);

#[actor]
impl Keeper {
    #[on_start]
    fn replace(&mut self, ctx: &mut Ctx<Self>) {
        let slot = ctx.reserve_on(1).name(LEDGER);
        ctx.watch(slot.spawn(self.0.clone().factory()).id());
    }

    #[on]
    fn ended(&mut self, _: Terminated, ctx: &mut Ctx<Self>) {
        self.replace(ctx);
    }
}

#[test]
fn a_name_is_free_by_the_time_a_watcher_hears_of_the_end() {
    on_both(|world| {
        let role = world.role("ledger");
        world.spawn_on(0, || Keeper(role));
        for starts in 1..=20 {
            world.until(|| world.journal.count("ledger started") == starts);
            world.lookup(LEDGER).unwrap().kill();
        }
        world.finish();
    });
}

#[test]
fn a_name_belongs_to_one_engine_and_one_type_and_plain_text_claims_none() {
    on_both(|world| {
        let _labelled = world.reserve::<Puppet>().name("ledger");
        assert_eq!(world.lookup(LEDGER), None);

        let _named = world.reserve().name(LEDGER);
        let mistyped = Name::<Keeper>::new("ledger");
        assert_eq!(world.lookup(mistyped), None);
        assert!(world.reserve().try_name(mistyped).is_err());
        on_sim(|other| assert_eq!(other.lookup(LEDGER), None));
    });
}
