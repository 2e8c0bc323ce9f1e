//! JSON that reads back as it was written. serde_json alone writes an infinity or a NaN as `null`, without an error.

use std::io;

use serde::Serialize;
use serde_json::Error;
use serde_json::ser::Formatter;

use super::fingerprint;

/// As `serde_json::to_vec`, but a float that is not finite is an error.
pub(crate) fn to_vec<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let (mut json, mut has_null) = (Vec::with_capacity(128), false);
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, NoteNull(&mut has_null));
    value.serialize(&mut serializer)?;
    // Only a value whose JSON has a `null` can hold such a float, so only that is walked again.
    if has_null {
        fingerprint::of(value)?;
    }
    Ok(json)
}

struct NoteNull<'a>(&'a mut bool);

impl Formatter for NoteNull<'_> {
    fn write_null<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.0 = true;
        writer.write_all(b"null")
    }
}
