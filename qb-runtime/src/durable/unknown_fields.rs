//! The fields of a stored state that this program does not know, as after a rollback. They stay in it at each write.
//!
//! A field stays with its object. An object under a key is known by that key, and one in a list by its contents. One that is
//! gone takes its unknown fields with it, unless a like object has appeared in the same turn. That may be the same one, moved
//! or changed, or another: only an exact copy tells, and otherwise the write fails.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::value::RawValue;

use crate::outcome::BoxError;

/// No type takes this for a value that it has, so a field that may hold it is one that the program ignores.
const NONSENSE: &str = r#"[[{"\u0000":-0.5}]]"#;

type Fields = BTreeMap<String, Box<str>>;

pub struct UnknownFields {
    /// The state as the program last wrote or read it.
    state: Node,
    /// One whose place in `state` could not be found.
    misplaced: Option<String>,
}

/// JSON that keeps each number's text, which a `serde_json::Value` does not.
struct Node {
    json: Json,
    /// Of `json`, whatever the order of its lists, since that of a `HashSet` is not kept.
    hash: u64,
    /// An object's fields beside those in `json`.
    unknown: RefCell<Fields>,
}

enum Json {
    Leaf(Box<str>),
    List(Vec<Node>),
    Object(BTreeMap<String, Node>),
}

impl UnknownFields {
    /// `known` is what the program writes for the value that it read from `stored`. `reads_back` says whether some JSON is
    /// read as that value.
    pub fn find(
        stored: &[u8],
        known: &str,
        reads_back: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Box<Self>>, BoxError> {
        if stored == known.as_bytes() {
            return Ok(None);
        }
        let (stored, state) = (
            Node::parse(str::from_utf8(stored)?, 0)?,
            Node::parse(known, 0)?,
        );
        let mut misplaced = None;
        state.take_extra_fields(&stored, &mut misplaced);
        // The others are known under another name, or are left out while they have their default.
        let names: HashSet<_> = state
            .objects()
            .flat_map(|object| Vec::from_iter(object.unknown.borrow().keys().cloned()))
            .collect();
        let are_ignored = |is_tried: &dyn Fn(&str) -> bool| {
            reads_back(&state.to_json(&|name, _| is_tried(name).then_some(NONSENSE)))
        };
        if !names.is_empty() && !are_ignored(&|_| true) {
            let ignored: HashSet<_> = names
                .iter()
                .filter(|&tried| are_ignored(&|name| name == tried))
                .collect();
            state.objects().for_each(|object| {
                object
                    .unknown
                    .borrow_mut()
                    .retain(|name, _| ignored.contains(name))
            });
        }
        Ok((misplaced.is_some() || state.holders().next().is_some())
            .then(|| Box::new(Self { state, misplaced })))
    }

    /// Gives those that are left in the program's new state, and that state with them. `None` if none is left.
    pub fn carry_over(self, known: &str) -> Result<Option<(Box<Self>, String)>, BoxError> {
        let (state, mut difference) = (Node::parse(known, 0)?, Difference::default());
        difference.compare(&self.state, &state);
        if let Some(name) = self
            .misplaced
            .clone()
            .or_else(|| difference.place_the_rest())
        {
            return Err(format!(
                "it holds the field {name:?}, which this program does not know, and after this change it is not clear where that \
                 belongs: run the program that knows it, or drop it by raising `version` and giving an `upgrade`"
            )
            .into());
        }
        if state.holders().next().is_none() {
            return Ok(None);
        }
        let whole = state.to_json(&|_, value| Some(value));
        Ok(Some((
            Box::new(Self {
                state,
                misplaced: None,
            }),
            whole,
        )))
    }
}

impl Node {
    fn parse(json: &str, depth: usize) -> serde_json::Result<Self> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let parse = |raw: &RawValue| Self::parse(raw.get(), depth + 1);
        let json = match json.trim_start().as_bytes().first().filter(|_| depth < 128) {
            Some(b'[') => Json::List(
                serde_json::from_str::<Vec<_>>(json)?
                    .into_iter()
                    .map(parse)
                    .collect::<Result<_, _>>()?,
            ),
            Some(b'{') => {
                let fields = serde_json::from_str::<BTreeMap<String, _>>(json)?.into_iter();
                Json::Object(
                    fields
                        .map(|(name, raw)| Ok((name, parse(raw)?)))
                        .collect::<serde_json::Result<_>>()?,
                )
            }
            _ => Json::Leaf(json.trim().into()),
        };
        let hash = match &json {
            Json::Leaf(text) => HASHER.hash_one(text),
            Json::List(items) => HASHER.hash_one(
                items
                    .iter()
                    .fold(0, |sum, item| item.hash.wrapping_add(sum)),
            ),
            Json::Object(fields) => HASHER.hash_one(Vec::from_iter(
                fields.iter().map(|(name, value)| (name, value.hash)),
            )),
        };
        Ok(Self {
            json,
            hash,
            unknown: RefCell::default(),
        })
    }

    /// `value_of` gives what to write for an unknown field, if anything.
    fn to_json(&self, value_of: &dyn for<'a> Fn(&str, &'a str) -> Option<&'a str>) -> String {
        match &self.json {
            Json::Leaf(text) => text.to_string(),
            Json::List(items) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(|item| item.to_json(value_of))).join(",")
            ),
            Json::Object(fields) => {
                let (field, unknown) = (
                    |name: &str, value: &str| format!("{}:{value}", serde_json::Value::from(name)),
                    self.unknown.borrow(),
                );
                let known = fields
                    .iter()
                    .map(|(name, value)| field(name, &value.to_json(value_of)));
                let unknown = unknown
                    .iter()
                    .filter_map(|(name, value)| Some(field(name, value_of(name, value)?)));
                format!("{{{}}}", Vec::from_iter(known.chain(unknown)).join(","))
            }
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        let fields = if let Json::Object(fields) = &self.json {
            Some(fields.keys())
        } else {
            None
        };
        fields.into_iter().flatten()
    }

    /// This one and all inside it.
    fn objects(&self) -> impl Iterator<Item = &Self> {
        let mut to_visit = vec![self];
        let nodes = std::iter::from_fn(move || {
            let node = to_visit.pop()?;
            match &node.json {
                Json::Leaf(_) => {}
                Json::List(items) => to_visit.extend(items),
                Json::Object(fields) => to_visit.extend(fields.values()),
            }
            Some(node)
        });
        nodes.filter(|node| matches!(node.json, Json::Object(_)))
    }

    /// The objects that have unknown fields.
    fn holders(&self) -> impl Iterator<Item = &Self> {
        self.objects()
            .filter(|object| !object.unknown.borrow().is_empty())
    }

    fn first_unknown(&self) -> Option<String> {
        self.holders()
            .find_map(|holder| holder.unknown.borrow().keys().next().cloned())
    }

    /// Whether they agree in all that both have.
    fn agrees_with(&self, stored: &Self) -> bool {
        match (&self.json, &stored.json) {
            _ if self.hash == stored.hash => true,
            (Json::Object(own), Json::Object(other)) => own
                .iter()
                .all(|(name, own)| other.get(name).is_none_or(|other| own.agrees_with(other))),
            (Json::List(own), Json::List(other)) => {
                own.len() == other.len()
                    && own
                        .iter()
                        .zip(other)
                        .all(|(own, other)| own.agrees_with(other))
            }
            _ => false,
        }
    }

    /// Notes as unknown what `stored` has beyond this.
    fn take_extra_fields(&self, stored: &Self, misplaced: &mut Option<String>) {
        match (&self.json, &stored.json) {
            _ if self.hash == stored.hash => {}
            (Json::Object(own), Json::Object(other)) => {
                for (name, other) in other {
                    match own.get(name) {
                        Some(own) => own.take_extra_fields(other, misplaced),
                        None => {
                            _ = self
                                .unknown
                                .borrow_mut()
                                .insert(name.clone(), other.to_json(&|_, _| None).into())
                        }
                    }
                }
            }
            (Json::List(own), Json::List(other)) => {
                let names: HashSet<_> = self.objects().flat_map(Self::names).collect();
                let is_in_order = self.agrees_with(stored);
                let mut unpaired = Vec::from_iter(own.iter().rev());
                for other in other {
                    let extra = || {
                        other
                            .objects()
                            .flat_map(Self::names)
                            .find(|name| !names.contains(name))
                    };
                    let place = match is_in_order {
                        true => unpaired.len().checked_sub(1),
                        false if extra().is_none() => continue,
                        false => unpaired.iter().rposition(|own| own.agrees_with(other)),
                    };
                    match place {
                        Some(place) => unpaired.remove(place).take_extra_fields(other, misplaced),
                        None => *misplaced = extra().cloned(),
                    }
                }
            }
            _ => {}
        }
    }
}

/// What a turn has done to the objects of a state.
#[derive(Default)]
struct Difference<'a> {
    /// Those with unknown fields that are no longer where they were.
    gone: Vec<&'a Node>,
    appeared: Vec<&'a Node>,
    /// Those that have other contents under the same key, before and after.
    changed: Vec<(&'a Node, &'a Node)>,
    unclear: Option<String>,
}

impl<'a> Difference<'a> {
    /// Gives `new` the unknown fields of the objects that are still in their places.
    fn compare(&mut self, old: &'a Node, new: &'a Node) {
        match (&old.json, &new.json) {
            (Json::Object(before), Json::Object(after)) => {
                let mut unknown = old.unknown.borrow().clone();
                unknown.retain(|name, _| !after.contains_key(name));
                new.unknown.replace(unknown);
                self.changed
                    .extend((old.hash != new.hash).then_some((old, new)));
                for (name, old) in before {
                    match after.get(name) {
                        Some(new) => self.compare(old, new),
                        None => self.gone.extend(old.holders()),
                    }
                }
                let added = after.iter().filter(|(name, _)| !before.contains_key(*name));
                self.appeared
                    .extend(added.flat_map(|(_, new)| new.objects()));
            }
            (Json::List(before), Json::List(after)) => self.compare_lists(before, after),
            _ => {
                self.gone.extend(old.holders());
                self.appeared.extend(new.objects());
            }
        }
    }

    fn compare_lists(&mut self, before: &'a [Node], after: &'a [Node]) {
        let mut twins = BTreeMap::<u64, [Vec<(usize, &Node)>; 2]>::new();
        for (side, list) in [before, after].into_iter().enumerate() {
            for (place, item) in list
                .iter()
                .enumerate()
                .filter(|(_, item)| !matches!(item.json, Json::Leaf(_)))
            {
                twins.entry(item.hash).or_default()[side].push((place, item));
            }
        }
        for [old, new] in twins.into_values() {
            // Of several items that look alike, some have been removed or added.
            let whole = |item: &(usize, &Node)| item.1.to_json(&|_, value| Some(value));
            let is_unclear = match old.len().cmp(&new.len()) {
                std::cmp::Ordering::Greater => {
                    !new.is_empty() && old.iter().any(|item| whole(item) != whole(&old[0]))
                }
                std::cmp::Ordering::Less => old.iter().zip(&new).any(|(old, new)| old.0 != new.0),
                std::cmp::Ordering::Equal => false,
            };
            if is_unclear {
                self.unclear = self
                    .unclear
                    .take()
                    .or_else(|| old.iter().find_map(|item| item.1.first_unknown()));
            }
            for (old, new) in old.iter().zip(&new) {
                self.compare(old.1, new.1);
            }
            self.gone
                .extend(old.iter().skip(new.len()).flat_map(|item| item.1.holders()));
            self.appeared
                .extend(new.iter().skip(old.len()).flat_map(|item| item.1.objects()));
        }
    }

    /// Follows the objects that have moved. Returns a field whose place is not clear, if there is one.
    fn place_the_rest(&mut self) -> Option<String> {
        let mut copies = HashMap::<u64, Vec<&Node>>::new();
        for &new in &self.appeared {
            copies.entry(new.hash).or_default().push(new);
        }
        let names: HashSet<_> = self.appeared.iter().flat_map(|new| new.names()).collect();
        let replacements: HashSet<_> = self.changed.iter().map(|(_, new)| new.hash).collect();
        let has_moved = |old: &&Node| {
            !old.unknown.borrow().is_empty()
                && (copies.contains_key(&old.hash) || replacements.contains(&old.hash))
        };
        if let Some(old) = self.changed.iter().map(|(old, _)| *old).find(has_moved) {
            return old.first_unknown();
        }
        for old in &self.gone {
            match copies.get(&old.hash).map(Vec::as_slice) {
                Some([copy]) if copy.unknown.borrow().is_empty() => {
                    _ = copy.unknown.replace(old.unknown.borrow().clone())
                }
                None if !replacements.contains(&old.hash)
                    && !old.names().any(|name| names.contains(name)) => {}
                _ => return old.first_unknown(),
            }
        }
        self.unclear.take()
    }
}
