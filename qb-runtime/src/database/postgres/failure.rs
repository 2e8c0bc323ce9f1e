//! What can go wrong in a call, and how it is told to the user.

use std::error::Error;
use std::fmt::Write;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::error::{Severity, SqlState};

use crate::database::error::StoreError;

/// For a call, and by default for connecting to one address.
pub const TIME_LIMIT: Duration = Duration::from_secs(5);

pub enum Failure {
    Driver(tokio_postgres::Error),
    TimedOut(Duration),
    /// The rest of a sentence about the store.
    Refused(String),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Driver(error)
    }
}

impl Failure {
    pub fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Driver(error) => error.code(),
            _ => None,
        }
    }

    pub fn leaves_connection_usable(&self) -> bool {
        match self {
            // Another host may be the primary now.
            Self::Driver(error) => error.as_db_error().is_some_and(|error| {
                error.parsed_severity() == Some(Severity::Error)
                    && *error.code() != SqlState::READ_ONLY_SQL_TRANSACTION
            }),
            Self::TimedOut(_) => false,
            Self::Refused(_) => true,
        }
    }

    /// Names the store, and the cure if there is one.
    pub fn explain(self, store: &str) -> StoreError {
        let cure = match self.code() {
            Some(&SqlState::INVALID_PASSWORD) => "; check the user and the password in the URL",
            Some(&SqlState::INVALID_CATALOG_NAME) => "; make the database first",
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                "; grant the user that right, or connect as the owner"
            }
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => "; connect to the primary server",
            Some(&SqlState::LOCK_NOT_AVAILABLE) => "; another program is holding a lock in it",
            _ => "",
        };
        let depends_on_data = match self.code() {
            Some(_) => self.leaves_connection_usable(),
            None => matches!(self, Self::TimedOut(_)),
        };
        let mut explained = match self {
            Self::Driver(error) => StoreError::new(format_args!(
                "the store {store} failed: {}{cure}",
                with_causes(&error)
            ))
            .caused_by(error),
            Self::TimedOut(limit) => StoreError::new(format_args!(
                "the store {store} did not answer in {limit:?}"
            )),
            Self::Refused(why) => StoreError::new(format_args!("the store {store} {why}")),
        };
        explained.depends_on_data = depends_on_data;
        explained
    }
}

pub async fn limited<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(limit, work)
        .await
        .unwrap_or(Err(Failure::TimedOut(limit)))
}

/// Of a server's error it takes only the first line: the detail may quote a whole row.
pub fn with_causes(error: &tokio_postgres::Error) -> String {
    if let Some(error) = error.as_db_error() {
        return error.message().to_owned();
    }
    let (mut text, mut cause) = (error.to_string(), error.source());
    while let Some(error) = cause {
        _ = write!(text, ": {error}");
        cause = error.source();
    }
    text
}
