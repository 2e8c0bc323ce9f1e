//! Routing over supervised members, and what becomes of a lost member's work.

use std::collections::HashSet;

use qb_runtime::prelude::*;
use qb_runtime::{AskErrorKind, Backoff, DeadLetterReason, GiveUp, Pool, Topic};

use crate::support::*;

const NAMES: [&str; 4] = ["m0", "m1", "m2", "m3"];

fn members(world: &World) -> impl Fn(usize) -> Puppet + Send + Sync + 'static {
    let journal = world.journal.clone();
    move |index| Role::new(NAMES[index], &journal).build()
}

fn pool(world: &World, size: usize, policy: Restart) -> Pool<Puppet> {
    let pool = world.pool(size, policy, members(world));
    world.get(ask::all(
        pool.members().iter().map(|member| member.started()),
    ));
    pool
}

fn owners(pool: &Pool<Puppet>) -> Vec<Addr<Puppet>> {
    (0..400).map(|key| pool.by_key(&key)).collect()
}

fn turns(pool: &Pool<Puppet>, count: usize) -> Vec<Addr<Puppet>> {
    (0..count).map(|_| pool.next()).collect()
}

fn count(addrs: &[Addr<Puppet>], member: Addr<Puppet>) -> usize {
    addrs.iter().filter(|&&addr| addr == member).count()
}

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

#[test]
fn members_are_spread_over_the_cores_and_take_turns() {
    on_both(|world| {
        let pool = pool(&world, 4, Restart::on_failure());
        let core_of = |&member| world.inside(member, |_, ctx| ctx.core());
        assert_eq!(
            Vec::from_iter(pool.members().iter().map(core_of)),
            [0, 1, 0, 1]
        );
        assert_eq!(turns(&pool, 8), pool.members().repeat(2));
        pool.members()[2].send(Note(7));
        world.until_written("m2 got 7");
    });
}

#[test]
fn keys_are_spread_and_stay_through_a_restart() {
    on_both(|world| {
        let pool = pool(&world, 4, Restart::on_failure());
        let before = owners(&pool);
        for &member in pool.members() {
            assert!((70..130).contains(&count(&before, member)));
        }
        world.error(pool.members()[1].ask(Panic("planted")));
        assert_eq!(owners(&pool.clone()), before);
        assert_eq!(pool.by_key("ada"), pool.by_key(&String::from("ada")));
    });
}

#[test]
fn only_the_keys_of_a_lost_member_move_and_the_rest_share_its_turns() {
    type Lose = fn(Addr<Puppet>);
    let ways: [Lose; 2] = [
        |member| member.send(Panic("planted")),
        |member| member.stop(),
    ];
    for lose in ways {
        on_both(move |world| {
            let pool = pool(&world, 4, Restart::never());
            let (before, lost) = (owners(&pool), pool.members()[1]);
            lose(lost);
            world.get(lost.stopped());
            for (old, new) in before.into_iter().zip(owners(&pool)) {
                assert_eq!(new, if old == lost { pool.members()[2] } else { old });
            }
            let turns = turns(&pool, 30);
            let shares = pool.members().iter().map(|&member| count(&turns, member));
            assert_eq!(Vec::from_iter(shares), [10, 0, 10, 10]);
            assert_eq!(pool.available(), 3);
        });
    }
}

#[test]
fn a_member_is_passed_over_during_its_backoff_and_keeps_its_queue() {
    on_sim(|world| {
        let policy = Restart::on_failure().backoff(Backoff::exponential(HOUR, HOUR));
        let pool = pool(&world, 2, policy);
        let (before, &[first, second]) = (owners(&pool), pool.members()) else {
            panic!("two members were asked for")
        };
        world.error(first.ask(Fail("planted")));
        first.send(Note(1));
        assert_eq!(turns(&pool, 4), [second; 4]);
        assert_eq!(owners(&pool), [second; 400]);

        world.error(second.ask(Fail("planted")));
        assert_eq!(pool.available(), 0);
        assert_eq!(world.get(pool.next().ask(Echo(5))), 5);
        world.sim().advance(HOUR);
        assert_eq!(owners(&pool), before);
        assert_eq!(world.journal.of("m0 got"), ["1"]);
    });
}

#[test]
fn a_member_that_is_given_up_hands_on_its_backlog_and_what_is_on_its_way_in_order() {
    for sender_core in [None, Some(0), Some(1)] {
        on_both(move |world| {
            let policy = Restart::on_failure()
                .limit(1, HOUR)
                .backoff(Backoff::exponential(ms(5), ms(5)))
                .give_up(GiveUp::Stop);
            let pool = pool(&world, 3, policy);
            let doomed = pool.members()[0];
            let sender = sender_core.map(|core| world.puppet("sender", core));
            let send = |events: Box<dyn FnOnce() + Send>| match sender {
                Some(sender) => world.inside(sender, |_, _| events()),
                None => events(),
            };
            // The backoff after the first failure lets a backlog build up behind the second.
            send(Box::new(move || {
                (0..2).for_each(|_| doomed.send(Fail("planted")));
                (0..100).for_each(|number| doomed.send(Note(number)));
            }));
            world.get(doomed.stopped());
            send(Box::new(move || {
                (100..200).for_each(|number| doomed.send(Note(number)))
            }));
            assert_eq!(world.get(doomed.ask(Echo(9))), 9);

            let dead_letters = world.dead_letters.clone();
            assert_eq!(world.finish().of("m1 got"), numbers(0..200));
            assert_eq!(dead_letters.len(), 0);
        });
    }
}

#[test]
fn work_is_handed_on_again_when_the_heir_is_lost_too() {
    on_both(|world| {
        let pool = pool(&world, 3, Restart::never());
        let first = pool.members()[0];
        for number in 0..90 {
            if number == 30 || number == 60 {
                first.send(Panic("planted"));
            }
            first.send(Note(number));
        }
        let journal = world.finish();
        assert_eq!(journal.of("m0 got"), numbers(0..30));
        assert_eq!(journal.of("m1 got"), numbers(30..60));
        assert_eq!(journal.of("m2 got"), numbers(60..90));
    });
}

#[test]
fn the_members_of_a_failed_core_hand_their_work_to_the_other_core() {
    on_both(|world| {
        let pool = pool(&world, 4, Restart::on_failure().give_up(GiveUp::Stop));
        let all = pool.members().to_vec();
        world.puppet("culprit", 1).send(Panic("planted"));
        let asks = (0..100).map(|number| all[number as usize % 4].ask(Echo(number)));
        assert_eq!(world.get(ask::all(asks)), Vec::from_iter(0..100));
        let routed: HashSet<_> = turns(&pool, 8).into_iter().chain(owners(&pool)).collect();
        assert_eq!(routed, HashSet::from([all[0], all[2]]));
    });
}

#[test]
fn when_all_members_fail_at_once_their_work_becomes_dead_letters() {
    on_both(|world| {
        let pool = pool(&world, 4, Restart::never());
        for member in pool.members() {
            member.send(Panic("planted"));
            member.send(Panic("planted"));
        }
        assert_eq!(
            world.take_dead_letters(4),
            [("Panic", DeadLetterReason::Failed); 4]
        );
        assert_eq!(
            world.error(pool.next().ask(Echo(0))).kind(),
            AskErrorKind::Failed
        );
        assert_eq!(pool.available(), 0);
    });
}

#[test]
fn an_heir_inherits_neither_a_stop_nor_a_second_copy_of_a_published_event() {
    on_sim(|world| {
        let (topic, journal) = (Topic::new(), world.journal.clone());
        let subscribed = topic.clone();
        let pool = world.pool(2, Restart::never(), move |_| {
            Dozer(subscribed.clone(), journal.clone())
        });
        let doomed = pool.members()[0];
        doomed.send(Doze);
        world.sim().run_until_idle();
        topic.publish(Note(1));
        doomed.send(Note(2));
        doomed.stop();
        world.sim().fail(doomed.id(), "planted");
        world.sim().run_until_idle();
        let mut handled = world.journal.take();
        handled.sort();
        assert_eq!(handled, ["1", "2"]);
        assert_eq!(pool.available(), 1);
    });
}

#[test]
fn an_heir_inherits_postponed_work_but_no_postponed_copy_or_timer() {
    on_sim(|world| {
        let (topic, journal) = (Topic::new(), world.journal.clone());
        let subscribed = topic.clone();
        let pool = world.pool(2, Restart::never(), move |index| Shop {
            hours: if index == 0 {
                Hours::Closed
            } else {
                Hours::Open
            },
            topic: subscribed.clone(),
            journal: journal.clone(),
        });
        let doomed = pool.members()[0];
        world.sim().advance(HOUR);
        topic.publish(Note(1));
        doomed.send(Note(2));
        world.sim().run_until_idle();
        world.sim().fail(doomed.id(), "planted");
        world.sim().run_until_idle();
        assert_eq!(world.journal.take(), ["0", "1", "2"]);
    });
}

enum Hours {
    Closed,
    Open,
}

#[actor]
struct Shop {
    hours: Hours,
    topic: Topic<Note>,
    journal: Log<String>,
}

#[actor(state = self.hours)]
impl Shop {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.topic);
        ctx.after(HOUR, Note(0));
    }

    #[on(Hours::Open)]
    fn note(&self, Note(number): Note) {
        self.journal.write(number.to_string());
    }

    #[on_unhandled]
    fn later(&mut self, event: qb_runtime::Unhandled) {
        event.postpone();
    }
}

#[event]
struct Doze;

#[actor]
struct Dozer(Topic<Note>, Log<String>);

#[actor]
impl Dozer {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ctx.subscribe(&self.0);
    }

    #[on]
    async fn doze(&mut self, _: Doze) {
        ask::sleep(HOUR).await.unwrap();
    }

    #[on]
    fn note(&self, Note(number): Note) {
        self.1.write(number.to_string());
    }
}

#[test]
fn the_members_of_an_actors_pool_are_its_children() {
    on_both(|world| {
        let (parent, factory) = (world.puppet("parent", 0), members(&world));
        let pool = world.inside(parent, |_, ctx| ctx.pool(3, Restart::on_failure(), factory));
        world.get(ask::all(
            pool.members().iter().map(|member| member.started()),
        ));
        parent.stop();
        world.get(parent.stopped());
        for name in &NAMES[..3] {
            world
                .journal
                .assert_order(&[&format!("{name} stopped"), "parent stopped"]);
        }
        assert_eq!(pool.available(), 0);
    });
}

#[test]
#[should_panic = "give it at least 1 member"]
fn a_pool_without_members_is_refused() {
    on_sim(|world| drop(pool(&world, 0, Restart::never())));
}
