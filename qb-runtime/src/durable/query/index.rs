//! `#[index]`: one record for each key and index, whose rank sorts as its value does.

use std::any::Any;
use std::sync::Arc;
use std::time::SystemTime;

use crate::database::records::{MAX_PART_BYTES, Path, Record, RecordChanges, path};
use crate::durable::features::Awake;
use crate::entity::Key;

/// One `#[index]`.
pub struct Index {
    /// The name of the method, a colon, and its version.
    pub label: &'static str,
    /// Calls the method.
    pub read: fn(&mut dyn Any) -> Option<Vec<u8>>,
}

impl Index {
    pub(super) fn path(label: &str) -> Path {
        path(&["index/", label])
    }

    /// The start of every rank.
    pub(super) fn prefix(label: &str) -> Path {
        path(&["index/", label, "\0"])
    }

    pub(super) fn rank(&self, actor: &mut dyn Any) -> Result<Option<Path>, String> {
        match (self.read)(actor) {
            Some(value) if value.len() > MAX_PART_BYTES => Err(format!(
                "its value for the index `{}` has {} bytes, and the limit is {MAX_PART_BYTES}",
                self.label,
                value.len()
            )),
            value => Ok(value.map(|value| [Self::prefix(self.label), value].concat())),
        }
    }

    /// What the column `indexes` has for a state that this program writes.
    pub(in crate::durable) fn labels(all: &[Self]) -> Arc<str> {
        let mut labels = Vec::from_iter(all.iter().map(|index| index.label));
        labels.sort_unstable();
        labels.join(" ").into()
    }
}

/// What an `#[index]` can be made of: text, an integer, `bool` or `SystemTime`. It cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "an index cannot be made of `{Self}`",
    label = "expected text, an integer, `bool` or `SystemTime`",
    note = "for an enum, return its name as a `&'static str`"
)]
pub trait IndexValue: sealed::Sealed {
    /// Bytes that sort as the values do.
    #[doc(hidden)]
    fn into_bytes(self) -> Vec<u8>;
}

mod sealed {
    pub trait Sealed {}
}

/// The result of `Index::read`.
pub fn index_value<V: IndexValue>(value: Option<V>) -> Option<Vec<u8>> {
    value.map(V::into_bytes)
}

/// Integers of all types sort together, so that an index can be given a wider one.
fn integer(is_negative: bool, bits: u128) -> Vec<u8> {
    [&[u8::from(!is_negative)][..], &bits.to_be_bytes()].concat()
}

macro_rules! index_values {
    ($($($type:ty),* => |$value:ident| $bytes:expr;)*) => {$($(
        impl sealed::Sealed for $type {}

        #[diagnostic::do_not_recommend]
        impl IndexValue for $type {
            fn into_bytes(self) -> Vec<u8> {
                let $value = self;
                $bytes
            }
        }
    )*)*};
}

index_values! {
    String, &str, Box<str>, Arc<str>, Key, std::borrow::Cow<'_, str> => |text| text.as_bytes().to_vec();
    bool, u8, u16, u32, u64, u128, usize => |number| integer(false, number as u128);
    i8, i16, i32, i64, i128, isize => |number| integer(number < 0, number as i128 as u128);
    SystemTime => |time| match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) => integer(false, since.as_nanos()),
        Err(before) => integer(true, before.duration().as_nanos().wrapping_neg()),
    };
}

impl Awake<'_> {
    /// For a state that is about to be written.
    pub(in crate::durable) fn save_indexes(
        self,
        changes: &mut RecordChanges,
    ) -> Result<(), String> {
        let indexes = self.storage.format.features.indexes;
        if indexes.is_empty() {
            return Ok(());
        }
        let ranks: Vec<_> = self.with_actor(|actor| {
            indexes
                .iter()
                .map(|index| index.rank(actor))
                .collect::<Result<_, _>>()
        })?;
        let mut entity = self.entity.borrow_mut();
        let before = std::mem::replace(&mut entity.extras().indexed, ranks.clone());
        for (place, (index, rank)) in indexes.iter().zip(ranks).enumerate() {
            if before.get(place) != Some(&rank) {
                changes.put(
                    Index::path(index.label),
                    Record {
                        rank,
                        value: String::new(),
                    },
                );
            }
        }
        Ok(())
    }
}
