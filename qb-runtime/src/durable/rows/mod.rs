//! `rows = [..]`: collections whose rows are stored one by one, with the turn that changes them.

mod log;
mod map;

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

pub use log::Log;
pub use map::Map;

use super::features::{Awake, Features};
use crate::database::records::{MAX_NAME_BYTES, RecordChanges, StoredRecord};
use crate::database::{EntityName, Store};
use crate::outcome::{ActorId, BoxError};

/// A `Map` or a `Log`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be one of an actor's `rows`",
    label = "this is no `Map` and no `Log`",
    note = "`rows = [..]` lists fields of the types `qb_runtime::store::{{Map, Log}}`; any other data belongs in the `durable` field"
)]
pub trait Collection {
    #[doc(hidden)]
    fn name(&self) -> &str;

    /// `rows` are those of all the entity's collections, in order. What the factory has put in stays only if it `is_new`.
    #[doc(hidden)]
    fn load(
        &mut self,
        place: &Arc<Place>,
        rows: &[StoredRecord],
        is_new: bool,
    ) -> Result<(), BoxError>;

    /// It has also changed if it is not the value that was given this place.
    #[doc(hidden)]
    fn has_changed(&self, place: &Arc<Place>) -> bool;

    /// A value that has replaced another gets a new place, so that the other cannot come back unnoticed.
    #[doc(hidden)]
    fn save(&mut self, place: &mut Arc<Place>, changes: &mut RecordChanges)
    -> Result<(), BoxError>;
}

/// Lends one of `rows = [..]`, so that a field of another type is one error.
pub fn collection<C: Collection>(field: &mut C) -> &mut dyn Collection {
    field
}

/// Where one collection of one entity is stored.
#[derive(Clone)]
pub struct Place {
    name: Box<str>,
    store: Store,
    entity: EntityName,
    directory: ActorId,
}

fn is_at(own: Option<&Arc<Place>>, place: &Arc<Place>) -> bool {
    own.is_some_and(|own| Arc::ptr_eq(own, place))
}

fn rows_within<'a>(
    rows: &'a [StoredRecord],
    prefix: &[u8],
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let later = &rows[rows.partition_point(|row| *row.path < *prefix)..];
    later
        .iter()
        .map_while(move |row| Some((row.path.strip_prefix(prefix)?, &row.value[..])))
}

thread_local! {
    /// While a factory runs, the names of the collections that it has made.
    static MADE: RefCell<Option<Vec<Box<str>>>> = const { RefCell::new(None) };
}

fn note_made(name: &str) -> Box<str> {
    MADE.with_borrow_mut(|made| made.as_mut().map(|made| made.push(name.into())));
    name.into()
}

/// Begins anew. Returns the names since it last began.
pub(super) fn record_made(is_on: bool) -> Vec<Box<str>> {
    MADE.replace(is_on.then(Vec::new)).unwrap_or_default()
}

/// Gives each collection of a new value its rows. Returns their places.
pub(super) fn load(
    features: &Features,
    actor: &mut dyn Any,
    place: impl Fn(&str) -> Place,
    rows: &[StoredRecord],
    is_new: bool,
) -> Result<Vec<Arc<Place>>, BoxError> {
    let (mut places, mut outcome) = (Vec::<Arc<Place>>::new(), Ok(()));
    let mut load = |collection: &mut dyn Collection| -> Result<(), BoxError> {
        let place = Arc::new(place(collection.name()));
        let name = &*place.name;
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(format!("the name {name:?} of a collection must have 1 to {MAX_NAME_BYTES} bytes, and no control characters").into());
        }
        if places.iter().any(|other| other.name == place.name) {
            return Err(format!(
                "two of its collections have the name {name:?}: give each its own"
            )
            .into());
        }
        collection.load(&place, rows, is_new).map_err(|why| {
            format!("a row of {name:?} cannot be read, and is left as it is: {why}")
        })?;
        places.push(place);
        Ok(())
    };
    if let Some(each) = features.rows {
        each(actor, &mut |collection| {
            outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| load(collection))
        });
    }
    outcome.map(|()| places)
}

impl Place {
    pub(super) fn new(name: &str, store: &Store, entity: &EntityName, directory: ActorId) -> Self {
        Self {
            name: name.into(),
            store: store.clone(),
            entity: entity.clone(),
            directory,
        }
    }
}

impl Awake<'_> {
    /// `made` names what the factory has made.
    pub(super) fn load_rows(self, made: &[Box<str>], is_new: bool) -> Result<(), BoxError> {
        let features = self.storage.format.features;
        if features.rows.is_none() && made.is_empty() {
            return Ok(());
        }
        let mut entity = self.entity.borrow_mut();
        let (rows, name) = (
            std::mem::take(&mut entity.extras().rows),
            entity.name.clone(),
        );
        drop(entity);
        let place = |own: &str| {
            Place::new(
                own,
                self.storage.attachment.store(),
                &name,
                self.storage.directory,
            )
        };
        let places = self.with_actor(|actor| load(features, actor, place, &rows, is_new))?;
        if let Some(name) = made
            .iter()
            .find(|name| places.iter().all(|place| place.name != **name))
        {
            return Err(format!("its collection {name:?} would not be stored: add its field to `rows = [..]` in `#[actor(..)]`").into());
        }
        self.entity.borrow_mut().extras().places = places;
        Ok(())
    }

    /// `visit` calls the user's code.
    fn each_collection(self, mut visit: impl FnMut(&mut dyn Collection, &mut Arc<Place>)) {
        if let Some(each) = self.storage.format.features.rows {
            let mut places = std::mem::take(&mut self.entity.borrow_mut().extras().places);
            let mut own = places.iter_mut();
            self.with_actor(|actor| {
                each(actor, &mut |collection| {
                    own.next()
                        .into_iter()
                        .for_each(|place| visit(collection, place))
                })
            });
            self.entity.borrow_mut().extras().places = places;
        }
    }

    pub(super) fn have_rows_changed(self) -> bool {
        let mut has_changed = false;
        self.each_collection(|collection, place| has_changed |= collection.has_changed(place));
        has_changed
    }

    pub(super) fn save_rows(self, changes: &mut RecordChanges) -> Result<(), String> {
        let mut outcome = Ok(());
        self.each_collection(|collection, place| {
            let saved = match collection.name() == &*place.name {
                true => collection.save(place, changes),
                false => Err(format!(
                    "it has been replaced by one with the name {:?}",
                    collection.name()
                )
                .into()),
            };
            if let Err(why) = saved {
                outcome = Err(format!(
                    "its collection {:?} cannot be stored: {why}",
                    place.name
                ));
            }
        });
        outcome
    }
}
