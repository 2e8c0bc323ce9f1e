//! The entities, or the one entity, that an argument names.

use std::fmt;

use qb_runtime::prelude::*;
use qb_runtime::{EntityInfo, SetAside, SetAsideFilter, Store};

use crate::error::Error;

const PAGE: usize = 100;

pub struct Target {
    pub store: Store,
    pub name: String,
    pub key: Option<String>,
}

impl Target {
    /// Names and keys may both hold a `/`, so the longest name that fits is taken.
    pub fn find(store: Store, text: &str) -> Result<Self, Error> {
        let names = Vec::from_iter(store.overview().wait()?.into_iter().map(|of| of.name));
        let split = |name: &String| match text.strip_prefix(name)? {
            "" => Some((name.clone(), None)),
            rest => Some((name.clone(), Some(rest.strip_prefix('/')?.to_owned()))),
        };
        match names
            .iter()
            .filter_map(split)
            .max_by_key(|(name, _)| name.len())
        {
            Some((name, key)) => Ok(Self { store, name, key }),
            None => Err(Error::NotFound(format!(
                "the store has no entities of that name, but only {names:?}"
            ))),
        }
    }

    /// Its key, with what is stored of it.
    pub fn inspect(&self) -> Result<(&str, EntityInfo), Error> {
        let needs_key = || Error::Failed(format!("give one entity, as {}/KEY", self.name));
        let key = self.key.as_deref().ok_or_else(needs_key)?;
        match self.store.inspect(&self.name, key).wait()? {
            info if info.is_empty() => {
                Err(Error::NotFound(format!("the store has nothing of {self}")))
            }
            info => Ok((key, info)),
        }
    }

    pub fn filter(&self) -> SetAsideFilter {
        let filter = SetAsideFilter::default().entities(&self.name);
        self.key.iter().fold(filter, SetAsideFilter::key)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.key.iter().try_for_each(|key| write!(f, "/{key}"))
    }
}

/// It holds one page at a time.
pub fn each_set_aside(
    store: &Store,
    filter: SetAsideFilter,
    mut take: impl FnMut(&SetAside) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut filter = filter.limit(PAGE);
    loop {
        let page = store.set_aside_page(filter.clone()).wait()?;
        page.iter().try_for_each(&mut take)?;
        match page.get(PAGE - 1) {
            Some(last) => filter = filter.after(last),
            None => return Ok(()),
        }
    }
}
