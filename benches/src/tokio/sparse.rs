use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::yield_now;

use super::{Cores, tell};
use crate::work::Job;
use crate::work::idle::batches;
use crate::work::race::Outcome;
use crate::work::sparse::{self, Record, aim, with_kinds};
use crate::work::stream::Batches;

macro_rules! messages {
    ($($handler:ident $variant:ident $kind:literal,)*) => {
        enum Message {
            $($variant(u64),)*
        }

        impl Message {
            #[inline]
            fn new(kind: u64, number: u64) -> Self {
                match kind {
                    $($kind => Self::$variant(number),)*
                    _ => unreachable!("every kind has a message"),
                }
            }

            #[inline]
            fn handle(self, record: &mut Record) {
                match self {
                    $(Self::$variant(number) => record.touch::<$kind>(number),)*
                }
            }
        }
    };
}
with_kinds!(messages);

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let mut holders = Vec::new();
    for batch in batches(job.units) {
        for number in batch {
            let (address, mut mailbox) = unbounded_channel::<Message>();
            holders.push(address);
            let mut record = Record::new(number - 1);
            cores.spawn_on(0, async move {
                while let Some(message) = mailbox.recv().await {
                    message.handle(&mut record);
                }
            });
        }
        cores.settle();
    }
    let own_job = job.clone();
    cores.spawn_on(0, async move {
        sparse::begin(&own_job);
        let mut batches = Batches::new(&own_job);
        while batches.has_more() {
            for number in batches.take() {
                let (index, kind) = aim(number, holders.len());
                tell(&holders[index], Message::new(kind, number));
            }
            yield_now().await;
        }
        // To drop the addresses would wake every actor while the clock still runs.
        std::future::pending().await
    });
    job.race.wait()
}
