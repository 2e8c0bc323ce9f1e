//! Records that actors write and tests read.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A list that all its clones share.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn push(&self, entry: T) {
        self.lock().push(entry);
    }

    pub fn len(&self) -> usize {
        self.lock().len()
    }

    /// Empties the log.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.lock())
    }

    pub fn entries(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log<String> {
    pub fn write(&self, line: impl Into<String>) {
        self.push(line.into());
    }

    /// How often the line was written.
    pub fn count(&self, line: &str) -> usize {
        self.lock().iter().filter(|entry| *entry == line).count()
    }

    /// The lines that begin with this name, without it.
    pub fn of(&self, name: &str) -> Vec<String> {
        let without_name = |line: &String| Some(line.strip_prefix(name)?.strip_prefix(' ')?.into());
        self.lock().iter().filter_map(without_name).collect()
    }

    /// The lines were written in this order, whatever stands between them.
    #[track_caller]
    pub fn assert_order(&self, lines: &[&str]) {
        let entries = self.entries();
        let mut rest = entries.iter();
        for line in lines {
            let found = rest.any(|entry| entry == line);
            assert!(found, "{line:?} is missing or early in {entries:#?}");
        }
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

/// Counts how many of its tokens were dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<AtomicUsize>);

pub struct Token(Drops);

impl Drops {
    pub fn token(&self) -> Token {
        Token(self.clone())
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::SeqCst);
    }
}
