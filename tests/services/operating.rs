//! What the store and a snapshot say of events and runs that are stuck.

use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{AskErrorKind, BoxError, Entities, RunStatus, SetAsideFilter};

use crate::rig::{HOUR, MINUTE, Rig, SECOND, assert_contains, on_each_store};

#[actor]
struct Parcel(u64, Entities<Parcel>);

#[actor(durable = self.0)]
impl Parcel {
    #[call(wire)]
    fn weigh(&mut self, grams: u64) -> () {
        assert!(grams > 0, "the scales are broken");
        self.0 = grams;
    }

    #[call(wire)]
    fn have_weighed(&mut self, other: u64, grams: u64) -> () {
        self.1.get(other).send(ParcelWeigh { grams });
    }

    #[workflow]
    async fn ship(flow: Flow<Self>, is_served: bool) -> Result<(), BoxError> {
        let label = move |_: &Self, _| {
            ask::try_future(async move { is_served.then_some(7).ok_or("no route") })
        };
        flow.step("label", label).await?;
        Ok(flow
            .until("collection", |parcel| parcel.0 > 0)
            .timeout(HOUR)
            .await?)
    }
}

fn start(rig: &Rig) -> Entities<Parcel> {
    rig.entities("parcels")
        .store(&rig.store)
        .start(|me| Parcel(0, me.entities()))
        .unwrap()
}

#[test]
fn a_snapshot_has_what_is_blocked_and_the_runs_with_their_steps() {
    on_each_store(|rig| {
        let parcels = start(&rig);
        rig.get(ask::all(
            (0..150).map(|grams| parcels.get(0).have_weighed(1, grams)),
        ));
        (10..13).for_each(|key| {
            parcels.get(key).send(ParcelShip {
                is_served: key > 10,
            })
        });
        rig.advance(MINUTE);

        let snapshot = rig.get(rig.inspect());
        let of = &snapshot.stores()[0].entities[0];
        assert_eq!(
            (&*of.name, of.due, of.blocked, of.set_aside),
            ("parcels", 0, 150, 1)
        );
        assert_contains(
            of.set_aside_example.clone().unwrap().cause.unwrap(),
            "the scales are broken",
        );
        assert_eq!(
            (of.failing_runs, of.waiting_runs, of.paused_runs),
            (1, 2, 0)
        );
        let runs = Vec::from_iter(of.runs.iter().map(|run| {
            (
                &*run.key,
                run.step.as_deref().unwrap(),
                run.cause.as_deref(),
            )
        }));
        assert_eq!(
            runs,
            [
                ("10", "label", Some("no route")),
                ("11", "collection", None),
                ("12", "collection", None)
            ]
        );
        assert_contains(&snapshot, "parcels/10");

        let waiting = rig.get(rig.store.runs("parcels", RunStatus::Waiting, Some("11")));
        assert_eq!(Vec::from_iter(waiting.iter().map(|run| &*run.key)), ["12"]);
        let steps = rig
            .get(rig.store.inspect("parcels", 12))
            .runs
            .remove(0)
            .steps;
        assert_eq!(
            (&*steps[0].name, steps[0].answer.as_deref()),
            ("label", Some("7"))
        );
        let events = rig.get(rig.store.inspect("parcels", 1)).events;
        assert_eq!(
            (events.len(), &*events[0].status, &*events[149].status),
            (150, "timed", "behind")
        );
        rig.fails(
            rig.store.inspect("parcel", 1),
            AskErrorKind::Refused,
            "only [\"parcels\"]",
        );

        assert!(rig.get(rig.store.cancel_run("parcels", 12, waiting[0].id)));
        rig.advance(SECOND);
        assert!(!rig.get(rig.store.cancel_run("parcels", 12, waiting[0].id)));
    });
}

#[test]
fn events_that_no_program_takes_are_due_and_grow_old() {
    on_each_store(|rig| {
        let reserved = rig
            .entities::<Parcel>("later")
            .store(&rig.store)
            .reserve()
            .unwrap();
        let later = reserved.entities();
        let senders = rig
            .entities("senders")
            .store(&rig.store)
            .start(move |_| Parcel(0, later.clone()))
            .unwrap();
        for key in [5, 4, 3] {
            rig.get(senders.get(0).have_weighed(key, 1));
            rig.advance(MINUTE);
        }
        let of = rig.get(rig.store.overview()).remove(0);
        let (key, age) = of.oldest_due.unwrap();
        assert_eq!(
            (&*of.name, of.due, &*key, age.round()),
            ("later", 3, "5", 180.0)
        );
    });
}

#[test]
fn what_is_set_aside_comes_in_filtered_pages() {
    on_each_store(|rig| {
        let parcels = start(&rig);
        rig.get(ask::all(
            (0..7).map(|key| parcels.get(key).have_weighed(100 + key % 2, 0)),
        ));
        rig.advance(10 * SECOND);
        let page = |filter: SetAsideFilter| rig.get(rig.store.set_aside_page(filter));
        let even = SetAsideFilter::default()
            .entities("parcels")
            .key(100)
            .event("weigh")
            .limit(3);
        let first = page(even.clone());
        let second = page(even.after(&first[2]));
        assert_eq!((first.len(), second.len()), (3, 1));
        assert!(first[2].id() < second[0].id() && second[0].key().as_str() == "100");
        assert!(page(SetAsideFilter::default().event("ship")).is_empty());
        assert!(page(SetAsideFilter::default().entities("letters")).is_empty());
    });
}
