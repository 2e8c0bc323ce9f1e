//! The records of the store for tests, with the indexes that a database has for them.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use super::records::{
    IDS, Listed, Listing, Path, Record, RecordPage, RecordQuery, Refresh, StoredRecord,
    starting_with,
};
use super::rows::EntityName;
use super::write::Changes;
use crate::entity::Key;

/// The name of the entities, the rank, the key and the path.
type Ranked = (Arc<str>, Path, Vec<u8>, Path);

#[derive(Default)]
pub struct Records {
    by_path: BTreeMap<(EntityName, Path), Record>,
    by_rank: BTreeSet<Ranked>,
    /// For each state, by the name of its entities and its key.
    indexes: BTreeMap<(Arc<str>, Vec<u8>), Arc<str>>,
    by_indexes: BTreeMap<(Arc<str>, Arc<str>), BTreeSet<EntityName>>,
}

fn key_of(bytes: &[u8]) -> Key {
    str::from_utf8(bytes)
        .expect("it was made from a key")
        .into()
}

impl Records {
    pub fn within(
        &self,
        entity: &EntityName,
        paths: &Range<Path>,
    ) -> impl Iterator<Item = (&Path, &Record)> + use<'_> {
        let all = self
            .by_path
            .range((entity.clone(), paths.start.clone())..(entity.clone(), paths.end.clone()));
        all.map(|((_, path), record)| (path, record))
    }

    fn set(&mut self, entity: &EntityName, path: &Path, record: Option<Record>) {
        let ranked = |rank| {
            (
                entity.entities.clone(),
                rank,
                entity.key.as_bytes().to_vec(),
                path.clone(),
            )
        };
        let place = (entity.clone(), path.clone());
        if let Some(rank) = self.by_path.remove(&place).and_then(|old| old.rank) {
            self.by_rank.remove(&ranked(rank));
        }
        if let Some(record) = record {
            self.by_rank.extend(record.rank.clone().map(ranked));
            self.by_path.insert(place, record);
        }
    }

    /// `None` once the entity has no state.
    pub fn set_indexes(&mut self, entity: &EntityName, new: Option<&str>) {
        let place = (entity.entities.clone(), entity.key.as_bytes().to_vec());
        if let Some(old) = self.indexes.remove(&place) {
            self.by_indexes
                .entry((entity.entities.clone(), old))
                .or_default()
                .remove(entity);
        }
        if let Some(new) = new.map(Arc::<str>::from) {
            self.indexes.insert(place, new.clone());
            self.by_indexes
                .entry((entity.entities.clone(), new))
                .or_default()
                .insert(entity.clone());
        }
    }

    pub fn apply(&mut self, entity: &EntityName, changes: &Changes) {
        if changes.forgets {
            let ids = starting_with(IDS);
            let ids = self
                .by_path
                .range_mut((entity.clone(), ids.start)..(entity.clone(), ids.end));
            ids.for_each(|(_, record)| record.value.clear());
        }
        for paths in &changes.records.cleared {
            for path in Vec::from_iter(self.within(entity, paths).map(|(path, _)| path.clone())) {
                self.set(entity, &path, None);
            }
        }
        for (path, record) in &changes.records.changed {
            self.set(entity, path, record.clone());
        }
    }

    pub fn read(&self, entity: &EntityName, query: &RecordQuery, max_bytes: usize) -> RecordPage {
        let stored = |(path, record): (&Path, &Record)| {
            let value = if query.has_values { &record.value } else { "" };
            Ok::<_, Infallible>(StoredRecord {
                path: path.clone(),
                rank: record.rank.clone(),
                value: value.into(),
            })
        };
        let Ok(page) = RecordPage::collect(
            self.within(entity, &query.paths).map(stored),
            query.limit,
            max_bytes,
        );
        page
    }

    fn ranked<'a>(&'a self, listing: &'a Listing) -> impl Iterator<Item = &'a Ranked> {
        let Listing {
            entities,
            ranks,
            first_key,
            ..
        } = listing;
        let later = self.by_rank.range(
            (
                entities.clone(),
                ranks.start.clone(),
                first_key.clone(),
                Path::new(),
            )..,
        );
        later.take_while(move |(name, rank, ..)| name == entities && *rank < ranks.end)
    }

    pub fn list<'a>(&'a self, listing: &'a Listing) -> Box<dyn Iterator<Item = Listed> + 'a> {
        let Listing {
            entities, ranks, ..
        } = listing;
        if listing.is_of_records {
            return Box::new(self.ranked(listing).map(|(_, rank, key, _)| Listed {
                rank: rank.clone(),
                key: key_of(key),
            }));
        }
        let later = self
            .indexes
            .range((entities.clone(), ranks.start.clone())..)
            .map(|(place, _)| place);
        let keys = later.take_while(move |(name, key)| name == entities && *key < ranks.end);
        Box::new(keys.map(|(_, key)| Listed {
            rank: key.clone(),
            key: key_of(key),
        }))
    }

    pub fn delete_listed(&mut self, listing: &Listing) -> usize {
        let all = Vec::from_iter(self.ranked(listing).take(listing.limit).cloned());
        for (entities, _, key, path) in &all {
            self.set(
                &EntityName {
                    entities: entities.clone(),
                    key: key_of(key),
                },
                path,
                None,
            );
        }
        all.len()
    }

    pub fn index_sets(&self, entities: &str) -> Vec<String> {
        let sets = self
            .by_indexes
            .iter()
            .filter(|((name, _), keys)| **name == *entities && !keys.is_empty());
        sets.map(|((_, indexes), _)| indexes.to_string()).collect()
    }

    pub fn keys_with(&self, entities: &str, indexes: &str) -> impl Iterator<Item = &EntityName> {
        self.by_indexes
            .get(&(entities.into(), indexes.into()))
            .into_iter()
            .flatten()
    }

    pub fn refresh(&mut self, state: &Refresh, is_current: bool) -> bool {
        let (entity, value) = (&state.entity, state.value());
        let indexes = self
            .indexes
            .get(&(entity.entities.clone(), entity.key.as_bytes().to_vec()));
        if indexes.is_none_or(|indexes| **indexes != state.old_indexes) {
            return false;
        }
        if is_current {
            self.set_indexes(entity, Some(&state.new_indexes));
        }
        for (path, rank) in &state.entries {
            if self
                .by_path
                .get(&(entity.clone(), path.clone()))
                .is_none_or(|old| old.value <= value)
            {
                self.set(
                    entity,
                    path,
                    Some(Record {
                        rank: rank.clone(),
                        value: value.clone(),
                    }),
                );
            }
        }
        true
    }
}
