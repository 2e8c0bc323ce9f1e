//! Events and replies between processes that are well.

use std::time::Duration;

use std::collections::HashSet;
use std::thread;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Entities};

use crate::account::{Account, AccountCalls, Note};
use crate::rig::{Node, Rig, key_on};
use crate::support::{PATIENCE, eventually};

#[test]
fn every_process_reaches_the_one_owner_of_a_key() {
    let Some(rig) = Rig::start() else { return };
    let hosts: Vec<_> = thread::scope(|scope| {
        let starting: Vec<_> = (0..3)
            .map(|_| scope.spawn(|| Node::host(&rig.direct)))
            .collect();
        starting
            .into_iter()
            .map(|host| host.join().unwrap())
            .collect()
    });
    let (asker, accounts) = Node::asker(&rig.direct);
    asker.await_even_shares(3);
    let mut owners = HashSet::new();
    for key in 0..40 {
        let owner = accounts.get(key).host().wait().unwrap();
        for (_, accounts) in &hosts {
            assert_eq!(accounts.get(key).host().wait().unwrap(), owner);
        }
        assert_eq!(
            accounts
                .get("asker")
                .host_of(key.to_string())
                .wait()
                .unwrap(),
            Ok(owner.clone())
        );
        owners.insert(owner);
    }
    assert_eq!(
        owners,
        asker
            .cluster
            .members()
            .iter()
            .map(|member| member.id().to_owned())
            .collect()
    );
    assert_eq!(
        hosts
            .iter()
            .map(|(_, accounts)| accounts.awake())
            .sum::<usize>(),
        41
    );
    assert_eq!(accounts.awake(), 0);
    let (host, hosted) = &hosts[0];
    assert_eq!(
        host.cluster.entities::<Account>("accounts").unwrap().get(1),
        hosted.get(1)
    );
}

#[test]
fn an_ask_waits_for_the_first_host() {
    let Some(rig) = Rig::start() else { return };
    let (asker, accounts) = Node::asker(&rig.direct);
    assert!(asker.cluster.members().is_empty());
    accounts.get(1).send(Note(5, String::new()));
    let (_host, _) = Node::host(&rig.direct);
    assert_eq!(accounts.get(1).books().wait().unwrap().notes, [5]);
}

#[test]
#[ignore = "long: `.ci/slow full-size` runs it"]
fn a_flood_of_sends_is_held_back_and_arrives_whole_and_in_order() {
    let Some(rig) = Rig::start() else { return };
    let (_host, _) = Node::host(&rig.direct);
    let (asker, accounts) = Node::asker(&rig.direct);
    // More than the bridge's buffer holds.
    for id in 0..1500 {
        accounts
            .get(1)
            .send_blocking(Note(id, "x".repeat(25_000)))
            .unwrap();
    }
    assert_eq!(
        accounts.get(1).books().wait().unwrap().notes,
        Vec::from_iter(0..1500)
    );
    assert!(asker.dead_letters.try_recv().is_err());
}

#[test]
fn a_shutdown_waits_for_what_is_on_its_way_to_another_host() {
    let Some(rig) = Rig::start() else { return };
    let (_host, hosted) = Node::host(&rig.direct);
    let (asker, accounts) = Node::asker(&rig.direct);
    let recipient = accounts.get(1).recipient();
    (0..200).for_each(|id| recipient.send(Note(id, String::new())));
    asker.shut_down();
    assert_eq!(
        hosted.get(1).books().wait().unwrap().notes,
        Vec::from_iter(0..200)
    );
}

#[test]
fn deadlines_and_failures_cross_to_another_host() {
    let Some(rig) = Rig::start() else { return };
    let (_host, _) = Node::host(&rig.direct);
    let (_asker, accounts) = Node::asker(&rig.direct);
    let account = accounts.get(1);
    assert_eq!(account.time_left().wait().unwrap(), None);
    let left = account
        .time_left()
        .deadline(PATIENCE)
        .wait()
        .unwrap()
        .unwrap();
    assert!(left <= PATIENCE && !left.is_zero());
    let error = account.explode().wait().unwrap_err();
    assert_eq!(error.kind(), AskErrorKind::Failed);
    let failure = error.failure().unwrap();
    assert_eq!(
        (failure.actor_name(), failure.message()),
        ("accounts/1", "as planned")
    );
    assert_eq!(account.books().wait().unwrap().balance, 0);
}

#[test]
fn stored_events_reach_a_key_on_another_host_and_entities_that_are_not_hosted_here() {
    #[actor]
    struct Clerk(u64, Entities<Account>);

    #[actor(durable = self.0)]
    impl Clerk {
        #[call(wire)]
        fn post(&mut self, to: String, #[ctx] ctx: &mut Ctx<Self>) -> () {
            self.0 += 1;
            ctx.send_durably(&self.1.get(to), Note(self.0, String::new()));
        }
    }

    let Some(rig) = Rig::start() else { return };
    let ((first, accounts), (second, _)) = (Node::host(&rig.direct), Node::host(&rig.direct));
    first.await_even_shares(2);
    let [here, there] = [&first, &second].map(|node| key_on(&accounts, node.cluster.id()));
    let (office, remote) = Node::asker(&rig.direct);
    let builder = office.engine.entities("clerks").cluster(&office.cluster);
    let clerks = builder.start(move |_| Clerk(0, remote.clone())).unwrap();
    for id in 1..=20 {
        accounts.get(&here).pay(id, there.clone()).wait().unwrap();
        clerks.get(1).post(there.clone()).wait().unwrap();
    }
    eventually("all have come, in order", || {
        let books = accounts.get(&there).books().wait().unwrap();
        books.credits == Vec::from_iter(1..=20) && books.notes == books.credits
    });
}

#[test]
fn a_write_from_a_turn_is_answered_across_hosts_and_no_read_overtakes_it() {
    let Some(rig) = Rig::start() else { return };
    let [(first, accounts), (second, _)] = [(); 2].map(|()| Node::host(&rig.direct));
    first.await_even_shares(2);
    let [near, far] = [&first, &second].map(|node| key_on(&accounts, node.cluster.id()));
    for (from, to) in [(&near, &far), (&far, &near)] {
        for id in 1..20 {
            assert_eq!(
                accounts.get(from).have_pay(to.clone(), id).wait().unwrap(),
                id as usize
            );
            let books = accounts
                .get(from)
                .note_and_read(to.clone(), id)
                .wait()
                .unwrap();
            assert_eq!(books.notes.last(), Some(&id));
        }
    }
    first.shut_down();
    second.shut_down();
}

#[test]
fn a_bridge_closes_although_events_for_other_hosts_keep_coming() {
    let Some(rig) = Rig::start() else { return };
    let (_host, _) = Node::host(&rig.direct);
    let (asker, accounts) = Node::asker(&rig.direct);
    let is_over = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _end = crate::nats_fixture::SetOnDrop(&is_over);
        for _ in 0..8 {
            scope.spawn(|| {
                while !is_over.load(std::sync::atomic::Ordering::SeqCst) {
                    _ = accounts.get(1).read().wait();
                }
            });
        }
        eventually("they are answered", || {
            asker.bridge.stats().received() > 100
        });
        drop(asker.bridge);
        let error = accounts.get(1).read().wait().unwrap_err();
        assert_eq!(error.kind(), AskErrorKind::Unavailable);
    });
}

#[test]
fn a_write_from_a_turn_that_stays_in_the_store_is_awaited_beyond_the_bridges_timeout() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    enum Lock {
        #[default]
        Shut,
        Open,
    }

    #[actor]
    struct Door(Lock, qb_runtime::Entities<Door>);

    #[actor(durable = self.0, state = self.0)]
    impl Door {
        #[call(Lock::Open, else = postpone, wire)]
        fn enter(&mut self) -> () {}

        #[call(wire)]
        fn open(&mut self) {
            self.0 = Lock::Open;
        }

        #[call(wire)]
        fn visit(&self, other: u64) -> impl Ask<Reply = ()> {
            self.1.get(other).enter()
        }
    }

    let Some(rig) = Rig::start() else { return };
    let engine = Engine::builder().cores(1).start().unwrap();
    let options =
        qb_runtime::nats::ConnectOptions::new().request_timeout(Some(Duration::from_secs(3)));
    let bridge =
        qb_runtime::nats::Bridge::connect_with(&engine, &rig.direct.nats, options).unwrap();
    let store = qb_runtime::Store::postgres(&rig.direct.postgres).unwrap();
    let cluster = qb_runtime::Cluster::builder("house")
        .join(&bridge, &store)
        .unwrap();
    let doors = engine
        .entities("doors")
        .cluster(&cluster)
        .start(|me| Door(Lock::Shut, me.entities()))
        .unwrap();
    let door = doors.get(2);
    let open_later = ask::sleep(Duration::from_secs(5)).map(move |()| door.open());
    ask::all([doors.get(1).visit(2).boxed(), open_later.boxed()])
        .wait()
        .unwrap();
    engine.shutdown().into_result().unwrap();
}
