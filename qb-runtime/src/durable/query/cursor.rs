use std::error::Error;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::database::records::{Listed, MAX_PART_BYTES};
use crate::entity::stable_hash;

/// Where a [`Page`](super::Page) has ended. As text it has only digits and letters, so it fits a URL.
///
/// It is not secret: whoever has it can read the last key and its value from it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    /// A hash of what its query selects.
    pub(super) query: u32,
    pub(super) rank: Vec<u8>,
    pub(super) key: String,
}

impl Cursor {
    pub(super) fn last(&self) -> Listed {
        Listed {
            rank: self.rank.clone(),
            key: self.key.as_str().into(),
        }
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (stable_hash(bytes) as u32).to_be_bytes()
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = [
            &self.query.to_be_bytes()[..],
            &(self.rank.len() as u16).to_be_bytes(),
            &self.rank,
            self.key.as_bytes(),
        ]
        .concat();
        checksum(&body)
            .iter()
            .chain(&body)
            .try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl FromStr for Cursor {
    type Err = CursorError;

    fn from_str(text: &str) -> Result<Self, CursorError> {
        let read = |text: &str| {
            let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
            let bytes: Vec<_> = text.as_bytes().chunks(2).map(byte).collect::<Option<_>>()?;
            let (_, body) = bytes
                .split_first_chunk()
                .filter(|(sum, body)| **sum == checksum(body))?;
            let (query, rest) = body.split_first_chunk()?;
            let (len, rest) = rest.split_first_chunk()?;
            let (rank, key) = rest.split_at_checked(u16::from_be_bytes(*len).into())?;
            Some(Self {
                query: u32::from_be_bytes(*query),
                rank: rank.to_vec(),
                key: str::from_utf8(key).ok()?.to_owned(),
            })
        };
        Some(text.trim())
            .filter(|text| text.len() <= 5 * MAX_PART_BYTES)
            .and_then(read)
            .ok_or(CursorError(()))
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = CursorError;

    fn try_from(text: String) -> Result<Self, CursorError> {
        text.parse()
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cursor({self})")
    }
}

/// Some text is no [`Cursor`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CursorError(());

impl fmt::Display for CursorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the cursor is damaged: give it whole, as the last page gave it")
    }
}

impl Error for CursorError {}
