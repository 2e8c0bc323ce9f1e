//! What one step of the writer has to tell the entities.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::handle::Store;
use super::session::{Notice, PageToken, Session};

/// Notices by the name of their entities, each name's in order. Those of stored events come before all answers.
#[derive(Default)]
pub struct Outbox {
    notices: [BTreeMap<Arc<str>, Vec<Notice>>; 2],
    /// The number of the page of due keys that is among them.
    pub page: Option<u64>,
}

impl Outbox {
    pub fn push(&mut self, entities: &Arc<str>, notice: Notice) {
        let is_answer = !matches!(notice, Notice::Stored(..) | Notice::Due(_));
        let by_name = &mut self.notices[usize::from(is_answer)];
        match by_name.get_mut(entities) {
            Some(notices) => notices.push(notice),
            None => _ = by_name.insert(entities.clone(), vec![notice]),
        }
    }

    /// It lets go of the store first: once the cores have heard, the engine may end and its user close the file.
    pub fn send(self, store: Store, session: &Arc<Session>) {
        let owned =
            |(entities, notices): (Arc<str>, _)| Some((store.owner_of(&entities)?, notices));
        let all: Vec<_> = self
            .notices
            .into_iter()
            .flatten()
            .filter_map(owned)
            .collect();
        drop(store);
        let page = self
            .page
            .map(|number| Arc::new(PageToken(Arc::downgrade(session), number)));
        for (owner, mut notices) in all {
            // Another engine's writer keeps no order with this one, so its entities read their events themselves.
            if !Weak::ptr_eq(&owner.session, &Arc::downgrade(session)) {
                let as_due = |notice| match notice {
                    Notice::Stored(key, _) | Notice::Due(key) => Some(Notice::Due(key)),
                    _ => None,
                };
                notices = notices.into_iter().filter_map(as_due).collect();
            }
            owner.client.notify(notices, page.clone());
        }
    }
}
