//! Takes the store's notices to the cores of their entities.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::storage::DurableStorage;
use crate::entity::{Directory, EntitySet};
use crate::scheduler::{Core, run_on_live_core_of};
use crate::store::{Client, Notice, PageToken, Query};

/// They wait here and not in a core's queue, so that a directory can see at any time whether it has heard everything.
pub struct Mailboxes {
    pub set: Arc<EntitySet>,
    by_core: Arc<[Mutex<VecDeque<Notice>>]>,
}

impl Mailboxes {
    pub fn new(set: Arc<EntitySet>) -> Self {
        Self {
            by_core: set.directories.iter().map(|_| Mutex::default()).collect(),
            set,
        }
    }
}

impl Client for Mailboxes {
    fn notify(&self, notices: Vec<Notice>, page: Option<Arc<PageToken>>) {
        let directories = &self.set.directories;
        let mut by_core: Vec<_> = directories.iter().map(|_| VecDeque::new()).collect();
        for notice in notices {
            let core = match &notice {
                Notice::Stored(key, _) | Notice::Due(key) => Some(self.set.home_of(key)),
                Notice::Found(actor, ..)
                | Notice::Written(actor, _)
                | Notice::Conflicted(actor) => directories
                    .binary_search_by_key(&actor.port(), |directory| directory.port())
                    .ok(),
            };
            if let Some(core) = core {
                by_core[core].push_back(notice);
            }
        }
        for (core, mut notices) in by_core
            .into_iter()
            .enumerate()
            .filter(|(_, notices)| !notices.is_empty())
        {
            self.by_core[core].lock().append(&mut notices);
            let (directory, page, mailboxes) =
                (directories[core], page.clone(), self.by_core.clone());
            run_on_live_core_of(directory, move |core| {
                match Directory::at(core, directory)
                    .as_deref()
                    .and_then(Directory::storage::<DurableStorage>)
                {
                    Some(storage) => {
                        storage.read_notices(core);
                        if page.is_some() && storage.is_over_limit() {
                            storage.page.set(page);
                        }
                    }
                    // The entities are only reserved, and look for their events when they start.
                    None => mailboxes[core.index].lock().clear(),
                }
            });
        }
    }
}

impl DurableStorage {
    pub fn has_unread_notices(&self, core: &Core) -> bool {
        !self.mailboxes.by_core[core.index].lock().is_empty()
    }

    /// No user code may be running.
    pub fn read_notices(&self, core: &Core) {
        let mailbox = &self.mailboxes.by_core[core.index];
        let (count, next) = (mailbox.lock().len(), || mailbox.lock().pop_front());
        for notice in std::iter::from_fn(next).take(count) {
            core.run_turn_of_nobody(|| match notice {
                Notice::Found(actor, Query::Load, found) => self.loaded(core, actor, found),
                Notice::Found(actor, query, found) => self.fetched(core, actor, &query, found),
                Notice::Written(actor, commit) => self.written(core, actor, commit),
                Notice::Conflicted(actor) => self.conflicted(core, actor),
                Notice::Stored(key, event) => self.wake_for_events(core, key, Some(event)),
                Notice::Due(key) => self.wake_for_events(core, key, None),
            });
        }
    }
}
