use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};
use std::fmt;
use std::sync::Arc;

use super::{Collection, Place, is_at, note_made, rows_within};
use crate::database::records::{
    MAX_PART_BYTES, Record, RecordChanges, StoredRecord, path, starting_with,
};
use crate::durable::codec::{Storable, check, decode, encode};
use crate::durable::unknown_fields::UnknownFields;
use crate::outcome::BoxError;

/// An ordered map in a durable entity, with a row for each key. It is loaded with the entity, and a turn writes only the
/// rows that it has touched.
///
/// List its field in `#[actor(durable = .., rows = [self.field])]`. A turn fails if a key has over 1 KiB as JSON, or a value
/// over 16 MiB.
pub struct Map<K, V> {
    name: Box<str>,
    rows: BTreeMap<K, V>,
    place: Option<Arc<Place>>,
    /// The JSON of the keys whose rows are to be written or deleted.
    touched: BTreeSet<String>,
    /// The fields that this program does not know, by the JSON of their row's key.
    unknown: HashMap<String, Box<UnknownFields>>,
    /// Why a key that was touched has no JSON form.
    error: Option<String>,
    is_cleared: bool,
    /// What its factory or its load has touched is written only with another change.
    has_changed: bool,
}

impl<K: Ord + Storable, V> Map<K, V> {
    /// An empty map. It is stored under `name`, which no other collection of its actor has.
    pub fn new(name: &str) -> Self {
        Self {
            name: note_made(name),
            rows: BTreeMap::new(),
            place: None,
            touched: BTreeSet::new(),
            unknown: HashMap::new(),
            error: None,
            is_cleared: false,
            has_changed: false,
        }
    }

    /// The value of this key.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.rows.get(key)
    }

    /// The value of this key, whose row is then written with the turn.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.touch(serde_json::to_string(self.rows.get_key_value(key)?.0));
        self.rows.get_mut(key)
    }

    /// Returns the value that the key had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        // Of two keys that are equal, the first stays.
        let json = serde_json::to_string(
            self.rows
                .get_key_value(&key)
                .map_or(&key, |(first, _)| first),
        );
        // It would otherwise be taken for a key that has been removed.
        let is_lost = json
            .as_ref()
            .is_ok_and(|json| serde_json::from_str::<K>(json).is_ok_and(|read| read != key));
        self.touch(if is_lost {
            Err(serde::ser::Error::custom(
                "it would be read back as another key",
            ))
        } else {
            json
        });
        self.rows.insert(key, value)
    }

    /// Returns the value that the key had.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (key, value) = self.rows.remove_entry(key)?;
        if let Ok(json) = serde_json::to_string(&key) {
            self.unknown.remove(&json);
            self.touch(Ok(json));
        }
        Some(value)
    }

    /// Whether the key has a value.
    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.rows.contains_key(key)
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Its keys with their values, in the order of the keys.
    pub fn iter(&self) -> btree_map::Iter<'_, K, V> {
        self.rows.iter()
    }

    /// Removes every key.
    pub fn clear(&mut self) {
        if !self.rows.is_empty() {
            (self.rows, self.touched, self.unknown, self.error) = Default::default();
            (self.is_cleared, self.has_changed) = (true, true);
        }
    }

    fn touch(&mut self, key: serde_json::Result<String>) {
        self.has_changed = true;
        match key {
            Ok(json) => _ = self.touched.insert(json),
            Err(error) => self.error = Some(error.to_string()),
        }
    }
}

impl<K: Ord + Storable, V: Storable> Collection for Map<K, V> {
    fn name(&self) -> &str {
        &self.name
    }

    fn load(
        &mut self,
        place: &Arc<Place>,
        rows: &[StoredRecord],
        is_new: bool,
    ) -> Result<(), BoxError> {
        if !is_new {
            self.clear();
        }
        for (stored_key, stored) in rows_within(rows, &path(&["map/", &self.name, "\0"])) {
            let stored_key = str::from_utf8(stored_key)?;
            let of_key = |why| format!("at the key {stored_key}: {why}");
            let (key, value): (K, V) = (
                decode(stored_key.as_bytes()).map_err(of_key)?,
                decode(stored).map_err(of_key)?,
            );
            let (own_key, known) = (serde_json::to_string(&key)?, serde_json::to_string(&value)?);
            let unknown = UnknownFields::find(stored, &known, &|json| check(&value, json).is_ok())?;
            self.unknown
                .extend(unknown.map(|unknown| (own_key.clone(), unknown)));
            // The type of the keys has changed, and the row moves.
            if own_key != stored_key {
                self.touched.extend([own_key, stored_key.to_owned()]);
            }
            if self.rows.insert(key, value).is_some() {
                return Err(of_key("another row has an equal key".into()).into());
            }
        }
        (self.place, self.is_cleared, self.has_changed) = (Some(place.clone()), false, false);
        Ok(())
    }

    fn has_changed(&self, place: &Arc<Place>) -> bool {
        self.has_changed || !is_at(self.place.as_ref(), place)
    }

    fn save(
        &mut self,
        place: &mut Arc<Place>,
        changes: &mut RecordChanges,
    ) -> Result<(), BoxError> {
        if !is_at(self.place.as_ref(), place) {
            *place = Arc::new(Place::clone(place));
            (self.place, self.is_cleared) = (Some(place.clone()), true);
            self.touched = self
                .rows
                .keys()
                .map(serde_json::to_string)
                .collect::<Result<_, _>>()?;
        }
        if let Some(why) = self.error.take() {
            return Err(format!("a key has no JSON form: {why}").into());
        }
        if std::mem::take(&mut self.is_cleared) {
            changes.clear(starting_with(path(&["map/", &self.name, "\0"])));
        }
        for json in std::mem::take(&mut self.touched) {
            if json.len() > MAX_PART_BYTES {
                return Err(format!(
                    "a key has {} bytes as JSON, and the limit is {MAX_PART_BYTES}",
                    json.len()
                )
                .into());
            }
            let key: K = decode(json.as_bytes())
                .map_err(|why| format!("the key {json} cannot be read back: {why}"))?;
            let row = self
                .rows
                .get_key_value(&key)
                .filter(|(key, _)| serde_json::to_string(key).is_ok_and(|own| own == json));
            let mut value = row
                .map(|(_, value)| encode(value))
                .transpose()
                .map_err(|why| format!("at the key {json}: {why}"))?;
            if let Some((unknown, known)) = self.unknown.remove(&json).zip(value.as_mut())
                && let Some((unknown, whole)) = unknown.carry_over(known)?
            {
                self.unknown.insert(json.clone(), unknown);
                *known = whole;
            }
            changes.changed.insert(
                path(&["map/", &self.name, "\0", &json]),
                value.map(Record::unranked),
            );
        }
        self.has_changed = false;
        Ok(())
    }
}

impl<'a, K, V> IntoIterator for &'a Map<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = btree_map::Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.rows.iter()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.fmt(f)
    }
}
