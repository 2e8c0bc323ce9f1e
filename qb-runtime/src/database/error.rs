use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::outcome::BoxError;

/// Why a [`Store`](crate::Store) could not be opened, read or written.
#[derive(Clone)]
pub struct StoreError {
    message: Arc<str>,
    source: Option<Arc<dyn Error + Send + Sync>>,
    /// The same commit with fewer writes in it might succeed.
    pub(super) depends_on_data: bool,
}

impl StoreError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string().into(),
            source: None,
            depends_on_data: false,
        }
    }

    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), expect(dead_code))]
    pub(super) fn caused_by(self, source: impl Into<BoxError>) -> Self {
        Self {
            source: Some(source.into().into()),
            ..self
        }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StoreError({self})")
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
