//! Two versions of one program, each of which reads what the other has stored.

use qb_runtime::AskErrorKind::Failed;
use qb_runtime::BoxError;
use qb_runtime::prelude::*;
use qb_runtime::store::Map;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::{HOUR, MINUTE, Rig, on_each_store};

#[derive(Default, Serialize, Deserialize)]
struct Francs {
    francs: u64,
}

#[derive(Serialize, Deserialize)]
struct Line {
    count: u32,
}

#[actor]
struct Old(Francs, Map<u8, Line>);

#[actor(durable = self.0, rows = [self.1])]
impl Old {
    #[call(wire)]
    fn add(&mut self, amount: u64) -> u64 {
        self.0.francs += amount;
        self.1
            .get_mut(&1)
            .into_iter()
            .for_each(|line| line.count += 1);
        self.0.francs
    }

    #[call(wire)]
    fn bump(&mut self) {
        self.0.francs += 100;
    }

    #[call]
    fn plan(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> bool {
        ctx.remind("add", MINUTE, OldAdd { amount: 10 });
        ctx.remind("bump", MINUTE, OldBump);
        true
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Cents {
    cents: u64,
}

#[derive(Serialize, Deserialize)]
struct NotedLine {
    count: u32,
    note: String,
}

#[actor]
struct New(Cents, Map<u8, NotedLine>);

fn upgrade(_from: u32, state: Value) -> Result<Value, BoxError> {
    Ok(json!({ "cents": state["francs"].as_u64().ok_or("no francs")? * 100 }))
}

fn downgrade(_to: u32, state: Value) -> Result<Value, BoxError> {
    Ok(json!({ "francs": state["cents"].as_u64().ok_or("no cents")? / 100 }))
}

#[actor(durable = self.0, rows = [self.1], version = 2, upgrade = upgrade, write_version = 1, downgrade = downgrade)]
impl New {
    #[call(wire)]
    fn add(&mut self, #[serde(alias = "amount")] francs: u64, #[serde(default)] cents: u64) -> u64 {
        self.0.cents += 100 * francs + cents;
        self.0.cents / 100
    }

    #[call(wire)]
    fn bump(&mut self, #[serde(default)] extra: u64) {
        self.0.cents += 10_000 + extra;
    }

    #[call]
    fn plan(&mut self, #[ctx] ctx: &mut Ctx<Self>) -> bool {
        ctx.remind("bump", MINUTE, NewBump { extra: 0 });
        self.1
            .insert(
                1,
                NotedLine {
                    count: 0,
                    note: "kept".to_owned(),
                },
            )
            .is_none()
    }

    #[call]
    fn line(&self) -> (u32, String) {
        self.1
            .get(&1)
            .map(|line| (line.count, line.note.clone()))
            .unwrap()
    }
}

#[test]
fn a_deploy_with_a_downgrade_and_new_arguments_can_be_rolled_back() {
    on_each_store(|rig| {
        let old = |rig: &Rig| {
            rig.entities("purses")
                .store(&rig.store)
                .start(|_| Old(Francs::default(), Map::new("lines")))
                .unwrap()
                .get(1)
        };
        let new = |rig: &Rig| {
            rig.entities("purses")
                .store(&rig.store)
                .start(|_| New(Cents::default(), Map::new("lines")))
                .unwrap()
                .get(1)
        };
        let purse = old(&rig);
        rig.get(OldCalls::add(&purse, 1).once("id"));
        rig.get(OldCalls::plan(&purse));

        let rig = rig.restart();
        let purse = new(&rig);
        rig.advance(HOUR);
        assert_eq!(
            rig.get(NewCalls::add(&purse, 1, 0).once("id")),
            1,
            "it is the same request"
        );
        assert_eq!(rig.get(NewCalls::add(&purse, 1, 0)), 112);
        rig.fails(
            NewCalls::add(&purse, 0, 5),
            Failed,
            "version 1 cannot hold it",
        );
        rig.get(NewCalls::plan(&purse));

        let rig = rig.restart();
        let purse = old(&rig);
        rig.advance(HOUR);
        assert_eq!(rig.get(OldCalls::add(&purse, 1)), 213);

        let rig = rig.restart();
        assert_eq!(rig.get(new(&rig).line()), (1, "kept".to_owned()));
    });
}
