//! Brings stale index entries up to date, in the background and ahead of a query.
//!
//! Each state lists the indexes that its writer had. So a key is stale for any index that its list lacks, be that new, or
//! unknown to the program which last wrote the key. Filling has no state of its own, and goes on after a crash.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::index::Index;
use crate::ask::{self, Ask, Backoff, Callback};
use crate::database::records::{Refresh, path};
use crate::database::{
    EntityName, PAGE_LEN, ROUND_BYTES, State, Store, StoreError, Timestamp, WeakStore, off_core,
};
use crate::durable::rows::{self, Place};
use crate::durable::storage::Format;
use crate::entity::{EntitySet, Factory, Key};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, Cause, catch};
use crate::scheduler::{Core, Shared, run_on_live_core_of};

/// In a cluster, an older program may write at any time, and a process that only asks waits for the hosts.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const WAIT_FOR_HOSTS: Duration = Duration::from_millis(50);

/// What a query needs of its entities.
pub struct Catalog {
    pub(super) store: WeakStore,
    format: Format,
    engine: Weak<Shared>,
    /// A state that could not be read is listed with `!` and this time, so that a later program tries again.
    started: Timestamp,
    /// Two threads would refresh the same page.
    filling: Mutex<()>,
}

/// The keys that were stale when a query first saw all of those, and whose entries have yet to be written.
pub(super) type Remaining = Option<HashSet<Key>>;

pub(super) enum Progress {
    Done,
    Partly,
    /// Another process must do it.
    Waiting,
}

impl Catalog {
    pub fn install(set: &EntitySet, store: &Store, format: Format, engine: &Arc<Shared>) {
        let started = Timestamp::now(&engine.clock);
        set.catalog.get_or_init(|| {
            Box::new(Self {
                store: store.downgrade(),
                format,
                engine: Arc::downgrade(engine),
                started,
                filling: Mutex::default(),
            })
        });
    }

    pub fn of(set: &EntitySet) -> &Self {
        set.catalog
            .get()
            .and_then(|catalog| catalog.downcast_ref())
            .expect("durable entities have a catalog")
    }

    pub fn format(&self) -> Format {
        self.format
    }

    fn is_stopping(&self) -> bool {
        self.engine
            .upgrade()
            .is_none_or(|engine| engine.stop_request.is_set())
    }

    fn is_retried(&self, label: &str) -> bool {
        label
            .strip_prefix('!')
            .is_some_and(|time| time.parse().is_ok_and(|time: i64| time < self.started.0))
    }

    /// Refreshes a page of the keys that are stale for the index `wanted`, or else for any. It blocks.
    pub(super) fn fill(
        &self,
        set: &EntitySet,
        wanted: Option<&str>,
        remaining: &mut Remaining,
    ) -> Result<Progress, StoreError> {
        let (store, factory, _turn) = (
            self.store.upgrade()?,
            set.factory.get().and_then(Weak::upgrade),
            self.filling.lock(),
        );
        let is_stale = |labels: &String| {
            let mut needed = self
                .format
                .features
                .indexes
                .iter()
                .filter(|index| wanted.is_none_or(|wanted| wanted == index.label));
            needed.any(|index| labels.split(' ').all(|label| label != index.label))
                || factory.is_some() && labels.split(' ').any(|label| self.is_retried(label))
        };
        let mut unwritten = HashSet::new();
        for labels in store
            .with_reader(|backend| backend.index_sets(&set.name))?
            .into_iter()
            .filter(is_stale)
        {
            let Some(factory) = &factory else {
                return match self.is_stopping() {
                    true => Err(StoreError::new(
                        "its index has stale entries, and the engine that would fill them has ended",
                    )),
                    false => Ok(Progress::Waiting),
                };
            };
            let states = store.with_reader(|backend| backend.states_with(&set.name, &labels))?;
            let is_all = states.len() < PAGE_LEN
                && states
                    .iter()
                    .map(|(_, state)| state.json.len())
                    .sum::<usize>()
                    < ROUND_BYTES;
            let refresh =
                |(key, state)| self.refresh(set, &store, &**factory, key, &state, &labels);
            let page: Vec<_> = states.into_iter().map(refresh).collect::<Result<_, _>>()?;
            let are_written = store.with_backend(|backend| backend.refresh(&page))?;
            if !is_all {
                return Ok(Progress::Partly);
            }
            unwritten.extend(
                page.into_iter()
                    .zip(are_written)
                    .filter(|(_, is_written)| !is_written)
                    .map(|(state, _)| state.entity.key),
            );
        }
        // A key that goes stale while the query waits was written after that began.
        unwritten.retain(|key| {
            remaining
                .as_ref()
                .is_none_or(|remaining| remaining.contains(key))
        });
        Ok(if remaining.insert(unwritten).is_empty() {
            Progress::Done
        } else {
            Progress::Partly
        })
    }

    fn refresh(
        &self,
        set: &EntitySet,
        store: &Store,
        factory: &Factory,
        key: Key,
        state: &State,
        labels: &str,
    ) -> Result<Refresh, StoreError> {
        let (features, entity) = (
            self.format.features,
            EntityName {
                entities: set.name.clone(),
                key,
            },
        );
        let rows = features
            .rows
            .map(|_| store.read_records(&entity, path(&["log/"])..path(&["n"]), usize::MAX));
        let (rows, mut ranks) = (rows.transpose()?.unwrap_or_default(), Ok(Vec::new()));
        let read = |actor: &mut dyn std::any::Any| -> Result<_, BoxError> {
            (self.format.load)(actor, state.version.try_into()?, &state.json)?;
            rows::load(
                features,
                actor,
                |name| Place::new(name, store, &entity, set.directories[0]),
                &rows,
                false,
            )?;
            Ok(features
                .indexes
                .iter()
                .map(|index| index.rank(actor))
                .collect::<Result<_, _>>()?)
        };
        if let Err(panic) = catch(|| factory(entity.key.clone(), &mut |actor| ranks = read(actor)))
        {
            ranks = Err(panic.to_string().into());
        }
        let (is_retry, mark) = (
            labels.contains('!'),
            ranks.is_err().then(|| format!("!{}", self.started.0)),
        );
        let ranks = ranks.unwrap_or_else(|why| {
            self.report(
                set.directories[0],
                format!(
                    "{} is left out of its indexes, since its state cannot be read: {why}",
                    entity.key.within(&set.name)
                ),
            );
            vec![None; features.indexes.len()]
        });
        let is_missing =
            |index: &Index| is_retry || labels.split(' ').all(|label| label != index.label);
        let kept = labels
            .split(' ')
            .filter(|label| !label.is_empty() && !label.starts_with('!'));
        let all = BTreeSet::from_iter(
            kept.chain(features.indexes.iter().map(|index| index.label))
                .chain(mark.as_deref()),
        );
        Ok(Refresh {
            entries: features
                .indexes
                .iter()
                .zip(ranks)
                .filter(|(index, _)| is_missing(index))
                .map(|(index, rank)| (Index::path(index.label), rank))
                .collect(),
            entity,
            revision: state.revision,
            old_indexes: labels.to_owned(),
            new_indexes: Vec::from_iter(all).join(" "),
        })
    }

    fn report(&self, directory: ActorId, what: String) {
        if let Some(engine) = self.engine.upgrade() {
            engine.announce_failure(&Shared::unowned_failure(
                directory,
                0,
                None,
                Cause::error(what.into()),
            ));
        }
    }
}

/// An ask that calls `step` off the cores until that gives its answer, or else how it has got on.
pub(super) fn in_steps<T, F>(near: ActorId, step: F) -> impl Ask<Reply = T>
where
    T: Send + 'static,
    F: FnMut() -> Result<Result<T, Progress>, StoreError> + Send + 'static,
{
    let step = Arc::new(Mutex::new(step));
    let again = || {
        ask::fail(AskError::explained(
            AskErrorKind::Overloaded,
            "waits for its index to be filled",
        ))
    };
    let attempt = move || {
        let step = step.clone();
        off_core(move || Ok(step.lock()())).and_ask(move |stepped| match stepped {
            Ok(Err(Progress::Waiting)) => ask::sleep(WAIT_FOR_HOSTS)
                .and_ask(move |()| again())
                .boxed(),
            Ok(Err(_)) => again().boxed(),
            Ok(Ok(answer)) => ask::ready(Ok(answer)).boxed(),
            Err(error) => ask::ready(Err(error)).boxed(),
        })
    };
    let all = ask::retry(Backoff::fixed(Duration::ZERO), attempt);
    ask::near(
        near,
        all.and_ask(|result| result.map_or_else(ask::fail, ask::ready)),
    )
}

pub fn fill_in_background(set: &Arc<EntitySet>) {
    if !Catalog::of(set).format.features.indexes.is_empty() {
        let own = Arc::downgrade(set);
        run_on_live_core_of(set.directories[0], move |core| fill_from(core, own));
    }
}

fn fill_from(core: &Core, own: Weak<EntitySet>) {
    let Some(set) = own.upgrade().filter(|set| !Catalog::of(set).is_stopping()) else {
        return;
    };
    let (directory, name, is_shared) = (
        set.directories[0],
        set.name.clone(),
        set.router.get().is_some(),
    );
    let step = move || match Catalog::of(&set) {
        catalog if catalog.is_stopping() => Ok(Ok(())),
        catalog => catalog.fill(&set, None, &mut None).map(|progress| {
            matches!(progress, Progress::Done)
                .then_some(())
                .ok_or(progress)
        }),
    };
    let go_on = move |result: Result<(), AskError>| {
        if let Err(error) = &result {
            tracing::warn!(target: "qb", entities = &*name, %error, "their indexes could not be filled, and are tried again");
        }
        if is_shared || result.is_err() {
            Core::running(|core| _ = core.call_after(LOOK_AGAIN, move |core| fill_from(core, own)));
        }
    };
    core.run_turn_of_nobody(|| {
        _ = ask::run_on_core(core, in_steps(directory, step).into_plan(), Callback(go_on))
    });
}
