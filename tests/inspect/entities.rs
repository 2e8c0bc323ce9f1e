//! Entities in snapshots: by name, although their events go through a directory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};

use crate::actors::*;
use crate::support::*;

fn carts(world: &World) -> Entities<Subject> {
    world.entities("carts").start(|_| Subject).unwrap()
}

#[test]
fn an_entity_is_shown_by_its_name_and_has_no_parent() {
    on(Drivers::Both, |world| {
        let carts = carts(&world);
        carts.get(7).send(Nap);
        (0..500).for_each(|_| carts.get(7).send(Ping));
        carts.get("guest").send(Crash("empty"));
        world.get(carts.get("guest").ask(Ping));
        let snapshot = snapshot_when(&world, |it| {
            it.actors().len() == 2
                && it.actors()[0].waiting() == Some(500)
                && it.actors()[0].busy_for().is_some()
        });
        let info = world.get(world.inspect_actor(snapshot.actors()[0].id()));
        assert_eq!(
            (info.name(), info.actor_type(), info.parent()),
            ("carts/7", "Subject", None)
        );
        assert_eq!(snapshot.actors()[0].event(), Some("Nap"));
        assert_eq!(snapshot.failures()[0].actor_name(), Some("carts/guest"));
        assert_eq!(of_type(&snapshot, "Subject").actors(), 2);
    });
}

#[event(reply = ())]
struct Pay(u64);

#[actor]
struct Account(Entity<Account>);

#[actor]
impl Account {
    /// Account 2 pays through a recipient, and the others directly.
    #[on]
    async fn pay(&mut self, Pay(to): Pay) {
        let (other, back) = (self.0.entities().get(to), Pay(3 - to));
        _ = match to {
            1 => other.recipient().ask(back).await,
            _ => other.ask(back).await,
        };
    }
}

#[test]
fn entities_that_await_each_other_are_a_cycle() {
    on(Drivers::Both, |world| {
        let accounts = world.entities("accounts").start(Account).unwrap();
        accounts.get(1).send(Pay(2));
        let snapshot = snapshot_when(&world, |it| !it.cycles().is_empty());
        let [one, two] = ["accounts/1", "accounts/2"].map(|name| named(&snapshot, name));
        assert_eq!(
            (one.waits_for(), two.waits_for()),
            (Some(two.id()), Some(one.id()))
        );
    });
}

#[test]
fn an_entity_that_blocks_its_core_is_named_also_after_a_failure() {
    on_threads(|world| {
        let key = "a key that is too long to be kept inline";
        let (cart, (_release, gate)) = (carts(&world).get(key), mpsc::channel());
        cart.send(Crash("once"));
        cart.send(Block(gate));
        let snapshot = snapshot_when(&world, |it| {
            it.actors().iter().any(|it| it.event() == Some("Block"))
        });
        assert_contains(snapshot, &format!("blocked by carts/{key} on Block"));
    });
}

#[test]
fn events_in_the_queues_of_a_core_are_counted_for_their_keys() {
    Drivers::Threads.run(
        |builder| builder.cores(1),
        |world| {
            let (carts, is_over) = (carts(&world), Arc::new(AtomicBool::new(false)));
            let calm = carts.get("calm").recipient();
            world.get(calm.ask(Ping));
            world.get(carts.get("slow").ask(Ping));
            (0..60_000).for_each(|_| carts.get("slow").send(Grind(is_over.clone())));
            for _ in 0..3 {
                calm.send(Ping);
                carts.get("calm").send(Ping);
                carts.get("asleep").send(Ping);
            }
            let snapshot = snapshot_when(&world, is_counted);
            is_over.store(true, Ordering::Relaxed);

            let slow = named(&snapshot, "carts/slow").waiting().unwrap();
            assert!(slow > 1000, "{snapshot}");
            assert_eq!(named(&snapshot, "carts/calm").waiting(), Some(6));
            assert_eq!(of_type(&snapshot, "Subject").waiting(), slow + 9);
        },
    );
}
