//! Connects the directories of one `Entities` to a store.

use std::collections::HashSet;
use std::sync::Arc;

use super::notices::Mailboxes;
use super::query::{Catalog, fill_in_background};
use super::storage::{DurableStorage, Format};
use crate::actor::{Actor, Persistence, borrow_actor};
use crate::ask::Backoff;
use crate::database::{Attachment, Store};
use crate::entity::{Attached, Backing, EntitiesBuilder, EntitySet};
use crate::outcome::BoxError;
use crate::scheduler::Shared;

impl<A: Actor> EntitiesBuilder<A> {
    /// Keeps the entities' state in `store`, under their name. Their actor has `#[actor(durable = self.field)]`.
    pub fn store(mut self, store: &Store) -> Self {
        back_with(&mut self.options.backing, store, format::<A>);
        self
    }

    /// The pauses between the tries of a stored event that fails. Once its [`attempts`](Backoff::attempts) are used up, it
    /// stays [set aside](Store::set_aside) and its sender's later events go on.
    ///
    /// By default it is tried without end, with pauses that grow from 100 ms to 5 minutes, and those events wait.
    pub fn retry(mut self, backoff: Backoff) -> Self {
        self.options.retry = backoff;
        self
    }

    /// How long the id of a request is kept once its reply is stored. The default is 24 hours. See [`Ask::once`](crate::Ask::once).
    pub fn remember(mut self, span: std::time::Duration) -> Self {
        self.options.remember = span;
        self
    }
}

fn back_with(backing: &mut Option<Backing>, store: &Store, format: fn() -> Format) {
    // A cluster has brought it already.
    if backing
        .as_ref()
        .is_some_and(|backing| backing.store == store.id())
    {
        return;
    }
    let store = store.clone();
    *backing = Some(Backing {
        store: store.id(),
        attach: Box::new(move |engine, set| {
            attach(&store, engine, set, format(), None).map(|(attached, _)| attached)
        }),
    });
}

fn persistence<A: Actor>() -> Persistence<A> {
    A::PERSISTENCE.expect("`start` has checked that the actor is durable")
}

pub fn format<A: Actor>() -> Format {
    Format {
        version: persistence::<A>().version,
        save: |slot| (persistence::<A>().save)(&borrow_actor(slot).0),
        check: |slot, json| (persistence::<A>().check)(&borrow_actor(slot).0, json),
        load: |actor, version, json| (persistence::<A>().load)(super::cast(actor), version, json),
        with_actor: |slot, lend| lend(&mut borrow_actor::<A>(slot).0),
        features: (persistence::<A>().features as &dyn std::any::Any)
            .downcast_ref()
            .expect("generated code gives its features"),
        handlers: persistence::<A>().handlers,
    }
}

pub fn attach(
    store: &Store,
    engine: &Arc<Shared>,
    set: &Arc<EntitySet>,
    format: Format,
    cluster: Option<&str>,
) -> Result<(Attached, Arc<Attachment>), BoxError> {
    let mut names = HashSet::new();
    if let Some(second) = format
        .handlers()
        .find(|handler| !names.insert(handler.name))
    {
        return Err(format!(
            "two of the events that they handle have the wire name {:?}: give each its own",
            second.name
        )
        .into());
    }
    let mailboxes = Arc::new(Mailboxes::new(set.clone()));
    let attachment = Arc::new(Attachment::new(
        store,
        engine,
        set.name.clone(),
        mailboxes.clone(),
        cluster,
    )?);
    Catalog::install(set, store, format, engine);
    let set = set.clone();
    let (for_storage, for_begin, since) =
        (attachment.clone(), attachment.clone(), engine.clock.now());
    let attached = Attached {
        make_storage: Some(Arc::new(move |directory| {
            Box::new(DurableStorage::new(
                directory,
                format,
                for_storage.clone(),
                mailboxes.clone(),
                since,
            ))
        })),
        begin: Box::new(move || {
            for_begin.scan(Some(format.wire_names()), None);
            fill_in_background(&set);
        }),
    };
    Ok((attached, attachment))
}
