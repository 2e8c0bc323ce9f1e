//! Takes the store's notices to the cores of their entities.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::storage::DurableStorage;
use crate::database::{Client, Notice, PageToken, Purpose, Query};
use crate::entity::{Directory, EntitySet};
use crate::scheduler::{Core, run_on_live_core_of};

/// A core that has this many notices to read is not told of more stored events.
const MAX_NOTICES: usize = 1 << 16;

/// They wait here and not in a core's queue, so that a directory can see at any time whether it has heard everything.
pub struct Mailboxes {
    pub set: Arc<EntitySet>,
    by_core: Arc<[Mutex<Mailbox>]>,
}

#[derive(Default)]
struct Mailbox {
    notices: VecDeque<Notice>,
    /// The core has yet to take its part of a page of due keys.
    has_page: bool,
    /// Notices of stored events have been left out, so that a core which is blocked holds up no other. It must look for those.
    has_missed: bool,
}

/// One core's part of a page of due keys, until it is ready for more.
pub struct Page {
    _token: Arc<PageToken>,
    mailboxes: Arc<[Mutex<Mailbox>]>,
    core: usize,
}

impl Drop for Page {
    fn drop(&mut self) {
        self.mailboxes[self.core].lock().has_page = false;
    }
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
            let (directory, mailboxes) = (directories[core], self.by_core.clone());
            let is_answer =
                |notice: &Notice| !matches!(notice, Notice::Stored(..) | Notice::Due(_));
            let (mut mailbox, mut page) = (
                self.by_core[core].lock(),
                page.clone().filter(|_| !is_answer(&notices[0])),
            );
            mailbox.has_missed |=
                mailbox.notices.len() >= MAX_NOTICES || page.is_some() && mailbox.has_page;
            if mailbox.has_missed {
                notices.retain(is_answer);
                page = None;
            }
            // Otherwise nothing might make the core catch up.
            if notices.is_empty() && (mailbox.has_page || !mailbox.notices.is_empty()) {
                continue;
            }
            mailbox.has_page |= page.is_some();
            mailbox.notices.append(&mut notices);
            drop(mailbox);
            let page = page.map(|_token| Page {
                _token,
                mailboxes: mailboxes.clone(),
                core,
            });
            run_on_live_core_of(directory, move |core| {
                match Directory::at(core, directory)
                    .as_deref()
                    .and_then(Directory::storage::<DurableStorage>)
                {
                    Some(storage) => {
                        storage.read_notices(core);
                        if page.is_some() && storage.is_over_limit() {
                            return storage.page.set(page);
                        }
                        drop(page);
                        storage.catch_up(core);
                    }
                    // The entities are only reserved, and look for their events when they start.
                    None => *mailboxes[core.index()].lock() = Mailbox::default(),
                }
            });
        }
    }
}

impl DurableStorage {
    pub fn has_unread_notices(&self, core: &Core) -> bool {
        let mailbox = self.mailboxes.by_core[core.index()].lock();
        !mailbox.notices.is_empty() || mailbox.has_missed
    }

    /// Looks for the stored events that it was not told of, once it is ready for more.
    pub(super) fn catch_up(&self, core: &Core) {
        let mut mailbox = self.mailboxes.by_core[core.index()].lock();
        if mailbox.has_page
            || !mailbox.notices.is_empty()
            || !std::mem::take(&mut mailbox.has_missed)
        {
            return;
        }
        drop(mailbox);
        for entity in self.awake.borrow().values() {
            entity.borrow_mut().inbox.due.has_more = true;
        }
        match &self.router {
            Some(router) => router.scan_again(),
            None => self.attachment.scan(Some(self.format.wire_names()), None),
        }
    }

    /// No user code may be running.
    pub fn read_notices(&self, core: &Core) {
        let mailbox = &self.mailboxes.by_core[core.index()];
        let (count, next) = (mailbox.lock().notices.len(), || {
            mailbox.lock().notices.pop_front()
        });
        for notice in std::iter::from_fn(next).take(count) {
            core.run_turn_of_nobody(|| match notice {
                Notice::Found(actor, Query::Load | Query::Records(Purpose::Load), found) => {
                    self.loaded(core, actor, found)
                }
                Notice::Found(actor, Query::Records(Purpose::Id(id)), found) => {
                    self.looked_up(core, actor, Some(&id), found)
                }
                Notice::Found(actor, Query::Records(Purpose::AllIds), found) => {
                    self.looked_up(core, actor, None, found)
                }
                Notice::Found(actor, query, found) => self.fetched(core, actor, &query, found),
                Notice::Written(actor, commit) => self.written(core, actor, commit),
                Notice::Conflicted(actor) => self.conflicted(core, actor),
                Notice::Stored(key, event) => self.wake_for_events(core, key, Some(event)),
                Notice::Due(key) => self.wake_for_events(core, key, None),
            });
        }
    }
}
