//! The lane under loom, which also reports any access to a record or the cursor that is not ordered after the last.

use loom::thread;

use super::samples::{Census, Plain, Sample, open};
use crate::raw::sync::model;
use crate::raw::{Consumer, Producer, size_in_queue};

/// Sends one batch of one record.
fn send<const BYTES: usize>(lane: &Producer<Plain>, number: u64) -> Option<Consumer<Plain>> {
    lane.open_batch(size_in_queue::<Plain, Sample<BYTES>>());
    lane.push(number, Sample::<BYTES>::new(number, &Census::default()));
    lane.publish()
}

fn read(consumer: &mut Consumer<Plain>) -> Vec<u64> {
    let mut seen = Vec::new();
    while consumer.drain_batch(usize::MAX, |record| seen.push(open(record))) > 0 {}
    seen
}

#[test]
fn a_published_batch_is_read_whole() {
    model(|| {
        let lane = Producer::default();
        let mut consumer = send::<8>(&lane, 0).unwrap();
        let reader = thread::spawn(move || (read(&mut consumer), consumer));
        assert!(send::<8>(&lane, 1).is_none() && send::<100>(&lane, 2).is_none());
        let (mut seen, mut consumer) = reader.join().unwrap();
        seen.extend(read(&mut consumer));
        assert_eq!(seen, [0, 1, 2]);
    });
}

#[test]
fn a_lane_that_falls_asleep_is_handed_over_once() {
    model(|| {
        let lane = Producer::default();
        let mut consumer = send::<8>(&lane, 0).unwrap();
        let reader = thread::spawn(move || (read(&mut consumer), consumer.sleep().err()));
        // The new consumer is used before the join, so only the lane orders it after the old one.
        let (mut woken, mut seen_after_waking) = (None, Vec::new());
        for number in 1..3 {
            if let Some(consumer) = send::<8>(&lane, number) {
                assert!(woken.is_none(), "two consumers");
                seen_after_waking = read(woken.insert(consumer));
            }
        }
        let (mut seen, awake) = reader.join().unwrap();
        assert!(awake.is_none() || woken.is_none(), "two consumers");
        seen.extend(seen_after_waking);
        seen.extend(awake.or(woken).iter_mut().flat_map(read));
        assert_eq!(seen, [0, 1, 2]);
    });
}

/// That many batches of one large record fill a segment.
const PER_SEGMENT: u64 = 15;

/// A lane with that many segments full, of which all but the last record have been read.
fn nearly_read(segments: u64) -> (Producer<Plain>, Consumer<Plain>) {
    let lane = Producer::default();
    let mut consumer = send::<1008>(&lane, 0).unwrap();
    (1..segments * PER_SEGMENT).for_each(|number| assert!(send::<1008>(&lane, number).is_none()));
    (1..PER_SEGMENT).for_each(|_| assert_eq!(consumer.drain_batch(1, |_| ()), 1));
    assert_eq!(lane.segments_in_use() as u64, segments);
    (lane, consumer)
}

#[test]
fn the_consumer_follows_into_a_new_segment() {
    model(|| {
        let (lane, mut consumer) = nearly_read(1);
        let reader = thread::spawn(move || (read(&mut consumer), consumer));
        assert!(send::<1008>(&lane, PER_SEGMENT).is_none());
        let (mut seen, mut consumer) = reader.join().unwrap();
        seen.extend(read(&mut consumer));
        assert_eq!(seen, [PER_SEGMENT - 1, PER_SEGMENT]);
    });
}

#[test]
fn a_segment_is_reused_only_after_it_was_read() {
    model(|| {
        let (lane, mut consumer) = nearly_read(2);
        let reader = thread::spawn(move || {
            (0..2).for_each(|_| assert_eq!(consumer.drain_batch(1, |_| ()), 1));
            consumer
        });
        assert!(send::<1008>(&lane, 2 * PER_SEGMENT).is_none());
        let rest = read(&mut reader.join().unwrap());
        assert!(rest.into_iter().eq(PER_SEGMENT + 1..=2 * PER_SEGMENT));
    });
}
