//! From what each core said to one snapshot.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::actor_info::ActorInfo;
use super::awaits::Awaits;
use super::census::{LISTED_ACTORS, UNKNOWN_TYPE};
use super::durable::Described;
use super::snapshot::{CoreInfo, Incident, Snapshot, TypeInfo};
use super::survey::{Finding, Survey};
use crate::entity::AwakeKeys;
use crate::outcome::ActorId;
use crate::scheduler::{IncidentRecord, Running, Shared};

const MAX_RELATED: usize = 300;

type Actors = BTreeMap<ActorId, ActorInfo>;

impl Survey {
    pub fn snapshot(&self, engine: &Shared) -> Snapshot {
        let (log, now) = (engine.incidents.read(), engine.clock.now());
        let incidents = |records: VecDeque<IncidentRecord>| {
            let incident = |record: IncidentRecord| Incident {
                actor: record.actor,
                name: record.name,
                event: record.event,
                cause: record.cause,
                age: now.since(record.at),
                times: record.times,
            };
            records.into_iter().map(incident).collect()
        };
        let (cores, awaits) = (self.core_infos(engine), Awaits::of(self));
        let (mut known, cycles) = (self.actors(engine, &awaits), awaits.cycles);
        let actors = take_listed(&mut known, &cores, &cycles);
        Snapshot {
            related: keep_related(known, &actors, &cycles),
            cores,
            types: self.types(&log.failure_counts),
            actors,
            cycles,
            failures: incidents(log.failures),
            dead_letters: incidents(log.dead_letters),
            stores: Described::read(engine),
            clusters: Described::read(engine),
        }
    }

    /// `None` if its core knows no such actor.
    pub fn actor(&self, engine: &Shared, id: ActorId, core: usize) -> Option<ActorInfo> {
        let is_counted = matches!(self.cores[core], Finding::Counted(_));
        let found = self.actors(engine, &Awaits::of(self)).remove(&id);
        found.or_else(|| {
            (!is_counted).then(|| ActorInfo {
                own_name: own_name(engine, id),
                ..ActorInfo::new(id, UNKNOWN_TYPE, core)
            })
        })
    }

    fn share(&self, samples: u32) -> f64 {
        let busy: u32 = (0..self.cores.len())
            .map(|core| self.samples.busy(core))
            .sum();
        f64::from(samples) / f64::from(busy.max(1))
    }

    pub fn load(&self, samples: u32) -> f64 {
        f64::from(samples) / f64::from(self.samples.rounds.max(1))
    }

    fn core_infos(&self, engine: &Shared) -> Vec<CoreInfo> {
        let describe = |(index, finding): (usize, &Finding)| CoreInfo {
            index,
            load: self.load(self.samples.busy(index)),
            waiting: match finding {
                Finding::Counted(counts) => Some(counts.types.iter().map(|of| of.waiting).sum()),
                _ => None,
            },
            is_blocked: matches!(finding, Finding::Blocked(..)),
            blocked_by: match finding {
                Finding::Blocked(Some(turn), _) => Some(turn.actor),
                _ => None,
            },
            has_failed: (engine.ports[index].metrics.has_failed).load(Ordering::Relaxed),
        };
        self.cores.iter().enumerate().map(describe).collect()
    }

    fn types(&self, failures: &BTreeMap<(Box<str>, usize), u64>) -> Vec<TypeInfo> {
        let mut types = BTreeMap::new();
        let mut add = |name: &str, actors, waiting, failures, cpu_share: f64| {
            let of = types.entry(name.to_owned()).or_insert_with(|| TypeInfo {
                name: name.into(),
                actors: 0,
                waiting: 0,
                failures: 0,
                cpu_share: 0.0,
            });
            of.actors += actors;
            of.waiting += waiting;
            of.failures += failures;
            of.cpu_share = (of.cpu_share + cpu_share).min(1.0);
        };
        for (core, finding) in self.cores.iter().enumerate() {
            match finding {
                Finding::Counted(counts) => {
                    for of in &counts.types {
                        add(of.vtable.name(), of.actors, of.waiting, 0, 0.0);
                    }
                }
                Finding::Blocked(Some(turn), _) => add(turn.vtable.name(), 1, 0, 0, 0.0),
                _ => {}
            }
            for (turn, samples) in self.samples.actors(core) {
                add(turn.vtable.name(), 0, 0, 0, self.share(samples));
            }
        }
        for ((name, _), &count) in failures {
            add(name, 0, 0, count, 0.0);
        }
        let mut types: Vec<_> = types.into_values().collect();
        types.sort_by_key(|of| Reverse(of.waiting));
        types
    }

    /// Every actor that a core described, and those that were seen in a turn on a core that could not.
    fn actors(&self, engine: &Shared, awaits: &Awaits) -> Actors {
        let mut actors = Actors::new();
        for (core, finding) in self.cores.iter().enumerate() {
            let seen = |turn: Running| ActorInfo {
                own_name: own_name(engine, turn.actor),
                ..ActorInfo::new(turn.actor, turn.vtable.name(), core)
            };
            let mut add = |actor: ActorInfo| drop(actors.insert(actor.id, actor));
            match finding {
                Finding::Counted(counts) => counts.actors.iter().cloned().for_each(&mut add),
                _ => (self.samples.actors(core)).for_each(|(turn, _)| add(seen(turn))),
            }
            if let &Finding::Blocked(Some(turn), time) = finding {
                add(ActorInfo {
                    event: turn.info.event(),
                    busy_for: Some(time),
                    ..seen(turn)
                });
            }
            for (turn, samples) in self.samples.actors(core) {
                if let Some(actor) = actors.get_mut(&turn.actor) {
                    actor.cpu_share = self.share(samples);
                }
            }
        }
        for (id, target) in awaits.pairs() {
            if let Some(actor) = actors.get_mut(&id).filter(|it| it.busy_for.is_some()) {
                actor.waits_for.get_or_insert(target);
            }
        }
        actors
    }
}

/// Without the help of the actor's core.
fn own_name(engine: &Shared, id: ActorId) -> Option<Arc<str>> {
    let of_entity = || AwakeKeys::on_core_of(engine, id).name_of(engine, id);
    engine.names.label(id).or_else(of_entity)
}

/// Every kind of trouble has some places, so that a crowd of one kind does not hide another.
fn take_listed(known: &mut Actors, cores: &[CoreInfo], cycles: &[Vec<ActorId>]) -> Vec<ActorInfo> {
    fn highest<K: Ord>(
        known: &Actors,
        places: usize,
        key: impl Fn(&ActorInfo) -> Option<K>,
    ) -> impl Iterator<Item = ActorId> {
        let keyed = known
            .values()
            .filter_map(|it| Some((Reverse(key(it)?), it.id)));
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort();
        keyed.into_iter().map(|(_, id)| id).take(places)
    }
    let above_zero = |count: u64| (count > 0).then_some(count);
    // The bits of a positive float sort as the float does.
    let cpu = |actor: &ActorInfo| above_zero(actor.cpu_share.to_bits());
    let trouble = |it: &ActorInfo| (it.waiting.unwrap_or(0), it.busy_for, it.restarts, cpu(it));
    let blockers: Vec<_> = cores.iter().filter_map(|core| core.blocked_by).collect();
    let chosen: Vec<_> = (blockers.iter().copied())
        .chain(cycles.iter().flatten().copied().take(20))
        .chain(highest(known, 20, |it| Some((it.busy_for?, it.waiting))))
        .chain(highest(known, 10, cpu))
        .chain(highest(known, 10, |it| above_zero(it.restarts)))
        .chain(highest(known, LISTED_ACTORS, |it| Some(trouble(it))))
        .collect();
    let listed = chosen.iter().filter_map(|id| known.remove(id));
    let mut listed: Vec<_> = listed.take(LISTED_ACTORS).collect();
    listed.sort_by_key(|it| (!blockers.contains(&it.id), Reverse(trouble(it)), it.id));
    listed
}

/// The actors that the listed ones lead to, nearest first, and then other parents.
fn keep_related(
    mut known: Actors,
    listed: &[ActorInfo],
    cycles: &[Vec<ActorId>],
) -> Vec<ActorInfo> {
    let leads = |actor: &ActorInfo| [actor.parent, actor.waits_for].into_iter().flatten();
    let parents: BTreeSet<_> = known.values().filter_map(|actor| actor.parent).collect();
    let mut wanted: VecDeque<_> = listed.iter().flat_map(leads).collect();
    wanted.extend(cycles.iter().flatten().take(MAX_RELATED / 2));
    let (mut related, mut parents) = (Vec::new(), parents.into_iter());
    while related.len() < MAX_RELATED
        && let Some(id) = wanted.pop_front().or_else(|| parents.next())
    {
        if let Some(actor) = known.remove(&id) {
            wanted.extend(leads(&actor));
            related.push(actor);
        }
    }
    related
}
