use std::sync::Arc;

use parking_lot::Mutex;
use qb_runtime::AskErrorKind::Failed;
use qb_runtime::prelude::*;
use qb_runtime::store::Watch;
use qb_runtime::{AskError, EngineHandle, Store};

use crate::customer::{CustomerCalls, customers, tea};
use crate::rig::{HOUR, Rig, SECOND, on_each_store};

/// `None` until the ask has ended.
pub type Outcome<T> = Arc<Mutex<Option<Result<T, AskError>>>>;

#[actor]
struct Caller;

type Code = Box<dyn FnOnce(&mut Ctx<Caller>) + Send>;

#[actor]
impl Caller {
    #[call]
    fn run(&self, code: Code, #[ctx] ctx: &mut Ctx<Self>) {
        code(ctx);
    }
}

/// Runs an ask while the test does other things.
pub fn start<Q: Ask>(engine: &EngineHandle, ask: Q) -> Outcome<Q::Reply> {
    let outcome = Outcome::default();
    let own = outcome.clone();
    engine.spawn(Caller).run(Box::new(|ctx| {
        ask.on_reply(ctx, move |_, result, _| *own.lock() = Some(result))
    }));
    outcome
}

/// Every value, and then `None` if the watch ends.
pub fn follow(engine: &EngineHandle, mut watch: Watch<i64>) -> Arc<Mutex<Vec<Option<i64>>>> {
    let seen = Arc::<Mutex<Vec<_>>>::default();
    let own = seen.clone();
    start(
        engine,
        ask::future(async move {
            while let Some(value) = watch.next().await {
                own.lock().push(Some(value));
            }
            own.lock().push(None);
        }),
    );
    seen
}

fn next(rig: &Rig, mut watch: Watch<i64>) -> (Option<i64>, Watch<i64>) {
    rig.get(ask::future(async move { (watch.next().await, watch) }))
}

#[test]
fn it_gives_each_stored_value_through_sleep_failure_and_forget_and_keeps_nothing_awake() {
    on_each_store(|rig| {
        let all = customers(&rig, &rig.store);
        let (ada, seen) = (all.get("ada"), follow(&rig, all.get("ada").watch_spent()));
        rig.advance(SECOND);
        rig.get(tea(&ada));
        rig.get(ada.move_to(Some("CH".to_owned())));
        rig.advance(HOUR);
        assert_eq!(all.awake(), 0);
        rig.fails(ada.buy("tea".to_owned(), 13), Failed, "unlucky");
        for ask in [tea(&ada).map(drop).boxed(), ada.erase().map(drop).boxed()] {
            rig.get(ask);
            rig.advance(SECOND);
        }
        assert_eq!(*seen.lock(), [0, 1, 2, 0].map(Some));
        assert_eq!(rig.get(all.all().count()), 0);
    });
}

#[test]
fn a_value_that_was_never_stored_is_never_given() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    let seen = follow(&rig, ada.watch_spent());
    rig.advance(SECOND);
    rig.fail_commits(1.0);
    rig.run(ada.buy("tea".to_owned(), 100)).unwrap_err();
    rig.fail_commits(0.0);
    rig.get(tea(&ada));
    rig.advance(5 * SECOND);
    assert_eq!(*seen.lock(), [Some(0), Some(1)]);
}

#[test]
fn a_slow_reader_gets_the_newest_and_nothing_waits_for_it() {
    let rig = Rig::in_memory();
    let ada = customers(&rig, &rig.store).get("ada");
    let (first, watch) = next(&rig, ada.watch_spent());
    rig.get(ask::all((0..500).map(|_| tea(&ada))));
    assert_eq!(
        (first, rig.stats().pending_asks(), next(&rig, watch).0),
        (Some(0), 0, Some(500))
    );
}

#[test]
fn it_ends_for_a_key_that_is_too_long_and_at_a_shutdown_that_it_does_not_delay() {
    let engine = Engine::builder().cores(1).start().unwrap();
    let all = customers(&engine, &Store::memory());
    let next = |mut watch: Watch<i64>| {
        ask::future(async move { (watch.next().await, watch) })
            .wait()
            .unwrap()
    };
    assert_eq!(next(all.get("k".repeat(2000)).watch_spent()).0, None);
    let (first, watch) = next(all.get("ada").watch_spent());
    let reader = std::thread::spawn(move || next(watch).0);
    engine.shutdown().into_result().unwrap();
    assert_eq!((first, reader.join().unwrap()), (Some(0), None));
}
