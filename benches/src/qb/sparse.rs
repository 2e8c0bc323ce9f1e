use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::Job;
use crate::work::idle::batches;
use crate::work::sparse::{self, Record, aim, with_kinds};
use crate::work::stream::Batches;

#[actor]
struct Holder(Record);

macro_rules! handlers {
    ($($handler:ident $event:ident $kind:literal,)*) => {
        $(
            #[event]
            struct $event(u64);
        )*

        #[actor]
        impl Holder {
            $(
                #[on]
                fn $handler(&mut self, event: $event) {
                    self.0.touch::<$kind>(event.0);
                }
            )*
        }

        #[inline]
        fn send(holder: Addr<Holder>, kind: u64, number: u64) {
            match kind {
                $($kind => holder.send($event(number)),)*
                _ => unreachable!("every kind has an event"),
            }
        }
    };
}
with_kinds!(handlers);

#[event]
struct Produce;

#[actor]
struct Producer {
    batches: Batches,
    holders: Vec<Addr<Holder>>,
}

#[actor]
impl Producer {
    #[on]
    fn produce(&mut self, _: Produce, ctx: &mut Ctx<Self>) {
        for number in self.batches.take() {
            let (index, kind) = aim(number, self.holders.len());
            send(self.holders[index], kind, number);
        }
        if self.batches.has_more() {
            ctx.addr().send(Produce);
        }
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let mut holders = Vec::new();
    for batch in batches(job.units) {
        holders.extend(batch.map(|number| engine.spawn(Holder(Record::new(number - 1)))));
        settle(&holders[holders.len() - 1..])?;
    }
    let job = job.clone();
    let producer = engine.spawn_on(0, move || {
        sparse::begin(&job);
        let batches = Batches::new(&job);
        Producer { batches, holders }
    });
    producer.send(Produce);
    Ok(())
}
