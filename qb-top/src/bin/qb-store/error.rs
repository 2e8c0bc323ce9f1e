//! The ways in which the command fails, each with its exit code.

use std::error::Error as _;
use std::io;
use std::process::ExitCode;

use qb_runtime::{AskError, StoreError};
use qb_top::escape;

pub enum Error {
    Failed(String),
    Usage,
    NotFound(String),
    NotConfirmed,
}

impl Error {
    pub fn report(self) -> ExitCode {
        let (code, message) = match self {
            Self::Failed(why) => (1, why),
            Self::Usage => {
                eprint!("{}", crate::USAGE);
                return ExitCode::from(2);
            }
            Self::NotFound(what) => (3, what),
            Self::NotConfirmed => (4, "nothing was changed: answer y, or give --yes".to_owned()),
        };
        eprintln!("qb-store: {}", escape(&message));
        ExitCode::from(code)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Its source is the store's own error.
impl From<AskError> for Error {
    fn from(error: AskError) -> Self {
        Self::Failed(
            error
                .source()
                .map_or_else(|| error.to_string(), ToString::to_string),
        )
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
