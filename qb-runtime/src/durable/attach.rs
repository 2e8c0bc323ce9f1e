//! Connects the directories of one `Entities` to a store, and takes the store's notices to their cores.

use std::collections::HashSet;
use std::sync::Arc;

use super::storage::{DurableStorage, Format};
use crate::actor::{Actor, Persistence, borrow_actor};
use crate::entity::{Attached, Backing, EntitiesBuilder, EntitySet};
use crate::outcome::BoxError;
use crate::scheduler::{Core, Shared, run_on_live_core_of};
use crate::store::{Attachment, Client, Notice, PageToken, Store, TakeClaim};

impl<A: Actor> EntitiesBuilder<A> {
    /// Keeps the entities' state in `store`, under their name. Their actor has `#[actor(durable = self.field)]`.
    pub fn store(mut self, store: &Store) -> Self {
        // A cluster has brought it already.
        if self
            .backing
            .as_ref()
            .is_some_and(|backing| backing.store == store.id())
        {
            return self;
        }
        let store = store.clone();
        self.backing = Some(Backing {
            store: store.id(),
            attach: Box::new(move |engine, set| {
                attach(&store, engine, set, format::<A>(), None).map(|(attached, _)| attached)
            }),
        });
        self
    }
}

fn persistence<A: Actor>() -> Persistence<A> {
    A::PERSISTENCE.expect("`start` has checked that the actor is durable")
}

pub fn format<A: Actor>() -> Format {
    Format {
        version: persistence::<A>().version,
        save: |slot| (persistence::<A>().save)(&borrow_actor(slot).0),
        load: |slot, version, json| {
            (persistence::<A>().load)(&mut borrow_actor(slot).0, version, json)
        },
        handlers: persistence::<A>().handlers,
    }
}

pub fn attach(
    store: &Store,
    engine: &Arc<Shared>,
    set: &Arc<EntitySet>,
    format: Format,
    take_claim: Option<TakeClaim>,
) -> Result<(Attached, Arc<Attachment>), BoxError> {
    let mut names = HashSet::new();
    if let Some(second) = format
        .handlers
        .iter()
        .flatten()
        .find(|handler| !names.insert(handler.name))
    {
        return Err(format!(
            "two of the events that they handle have the wire name {:?}: give each its own",
            second.name
        )
        .into());
    }
    let attachment = Arc::new(Attachment::new(
        store,
        engine,
        set.name.clone(),
        set.clone(),
        take_claim,
    )?);
    let (entities, for_storage) = (set.name.clone(), attachment.clone());
    let (router, for_begin) = (set.router.get().cloned(), attachment.clone());
    let attached = Attached {
        make_storage: Some(Arc::new(move |directory| {
            Box::new(DurableStorage {
                directory,
                entities: entities.clone(),
                format,
                router: router.clone(),
                attachment: for_storage.clone(),
                awake: Default::default(),
                with_events: Default::default(),
                after_failure: Default::default(),
                paused_keys: Default::default(),
                unconfirmed_bytes: Default::default(),
                page: Default::default(),
                log_limit: Default::default(),
            })
        })),
        begin: Box::new(move || for_begin.begin()),
    };
    Ok((attached, attachment))
}

impl Client for EntitySet {
    fn notify(&self, notices: Vec<Notice>, page: Option<Arc<PageToken>>) {
        let mut by_core: Vec<_> = self.directories.iter().map(|_| Vec::new()).collect();
        for notice in notices {
            let core = match &notice {
                Notice::Stored(key, _) | Notice::Due(key) => Some(self.home_of(key)),
                Notice::Loaded(actor, _)
                | Notice::Fetched(actor, _)
                | Notice::Written(actor, _)
                | Notice::Conflicted(actor) => self
                    .directories
                    .binary_search_by_key(&actor.port(), |directory| directory.port())
                    .ok(),
            };
            if let Some(core) = core {
                by_core[core].push(notice);
            }
        }
        for (&directory, notices) in self
            .directories
            .iter()
            .zip(by_core)
            .filter(|(_, notices)| !notices.is_empty())
        {
            let page = page.clone();
            run_on_live_core_of(directory, move |core| {
                DurableStorage::with(core, directory, |storage| {
                    storage.receive(core, notices, page)
                });
            });
        }
    }
}

impl DurableStorage {
    fn receive(&self, core: &Core, notices: Vec<Notice>, page: Option<Arc<PageToken>>) {
        for notice in notices {
            core.run_turn_of_nobody(|| match notice {
                Notice::Loaded(actor, loaded) => self.loaded(core, actor, loaded),
                Notice::Fetched(actor, events) => self.fetched(core, actor, events),
                Notice::Written(actor, commit) => self.written(core, actor, commit),
                Notice::Conflicted(actor) => self.conflicted(core, actor),
                Notice::Stored(key, event) => self.wake_for_events(core, key, Some(event)),
                Notice::Due(key) => self.wake_for_events(core, key, None),
            });
        }
        if page.is_some() && self.is_over_limit() {
            self.page.set(page);
        }
    }
}
