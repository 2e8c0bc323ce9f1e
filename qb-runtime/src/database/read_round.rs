//! One round of the writer's reads. Nothing is committed between its calls, so they see the same rows.

use std::collections::BTreeSet;

use super::backend::Backend;
use super::clock::Timestamp;
use super::error::StoreError;
use super::read::{Found, Query, ROUND_BYTES, Read};

type Answer = Option<Result<Found, StoreError>>;

/// As `Backend::read`, with the heads and the records.
pub fn read(backend: &mut dyn Backend, reads: &[&Read], now: Timestamp) -> Vec<Answer> {
    let is_of_events = |read: &&Read| !matches!(read.query, Query::Records(_));
    let of_events = Vec::from_iter(reads.iter().copied().filter(is_of_events));
    let mut found = match of_events[..] {
        [] => Vec::new(),
        _ => backend.read(&of_events, now),
    }
    .into_iter();
    let answer = |read| match is_of_events(read) {
        true => found.next().expect("each read has a place"),
        false => Some(Ok(Found::default())),
    };
    let mut answers = Vec::from_iter(reads.iter().map(answer));
    add_heads(backend, reads, &mut answers);
    add_records(backend, reads, &mut answers);
    answers
}

fn add_records(backend: &mut dyn Backend, reads: &[&Read], answers: &mut [Answer]) {
    let wanted = reads
        .iter()
        .zip(answers)
        .filter(|(_, answer)| matches!(answer, Some(Ok(_))));
    let (queries, answers): (Vec<_>, Vec<_>) = wanted
        .filter_map(|(read, answer)| Some(((read.entity.clone(), read.records.clone()?), answer)))
        .unzip();
    if queries.is_empty() {
        return;
    }
    match backend.records(&queries, ROUND_BYTES / queries.len()) {
        Ok(pages) => {
            for (found, page) in answers.into_iter().flatten().flatten().zip(pages) {
                found.records = page;
            }
        }
        Err(error) => answers
            .into_iter()
            .for_each(|answer| *answer = Some(Err(error.clone()))),
    }
}

/// Adds the first waiting event of each sender that the reads are about.
fn add_heads(backend: &mut dyn Backend, reads: &[&Read], answers: &mut [Answer]) {
    let (mut places, mut senders) = (Vec::new(), Vec::new());
    for (place, (read, answer)) in reads.iter().zip(&*answers).enumerate() {
        let own: BTreeSet<_> = match (&read.query, answer) {
            (Query::Progress(senders), Some(Ok(found))) if found.has_waiting => {
                senders.iter().collect()
            }
            (_, Some(Ok(found))) if found.has_waiting => found
                .page
                .events
                .iter()
                .filter_map(|event| event.sender.as_ref())
                .collect(),
            _ => continue,
        };
        places.extend(own.iter().map(|_| place));
        senders.extend(
            own.into_iter()
                .map(|sender| (read.entity.clone(), sender.clone())),
        );
    }
    if senders.is_empty() {
        return;
    }
    let heads = backend.heads(&senders);
    for (index, (place, (_, sender))) in places.into_iter().zip(senders).enumerate() {
        match (&heads, &mut answers[place]) {
            (Ok(heads), Some(Ok(found))) => {
                found.heads.extend(heads[index].map(|head| (sender, head)))
            }
            (Err(error), answer) => *answer = Some(Err(error.clone())),
            _ => {}
        }
    }
}
