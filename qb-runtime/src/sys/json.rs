//! JSON that reads back as it was written. serde_json alone writes an infinity or a NaN as `null`, without an error.

use std::io;

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;
use serde_json::ser::Formatter;

/// As `serde_json::to_vec`, but a float that is not finite is an error.
pub(crate) fn to_vec<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let (mut json, mut has_null) = (Vec::with_capacity(128), false);
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, NoteNull(&mut has_null));
    value.serialize(&mut serializer)?;
    // Only a value whose JSON has a `null` can hold such a float, so only that is walked again.
    if has_null {
        value.serialize(Check)?;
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

/// Writes nothing, and fails at a float that is not finite.
struct Check;

macro_rules! accept {
    ($($method:ident($($type:ty),*) -> $output:ty = $value:expr;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$output, Error> {
            Ok($value)
        }
    )*};
    ($($method:ident($($type:ty),*))*) => {
        accept!($($method($($type),*) -> () = ();)*);
    };
}

macro_rules! look_inside {
    ($($method:ident($($type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $type,)* value: &T) -> Result<(), Error> {
            value.serialize(Self)
        }
    )*};
}

type Name = &'static str;

impl Serializer for Check {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        if value.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format_args!(
            "{value} is not a finite number"
        )))
    }

    accept! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    accept! {
        serialize_seq(Option<usize>) -> Self = Self;
        serialize_tuple(usize) -> Self = Self;
        serialize_tuple_struct(Name, usize) -> Self = Self;
        serialize_tuple_variant(Name, u32, Name, usize) -> Self = Self;
        serialize_map(Option<usize>) -> Self = Self;
        serialize_struct(Name, usize) -> Self = Self;
        serialize_struct_variant(Name, u32, Name, usize) -> Self = Self;
    }

    look_inside! {
        serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name)
    }
}

macro_rules! check_each_element {
    ($($compound:ident { $($method:ident($($type:ty)?))* })*) => {$(
        impl ser::$compound for Check {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $type,)? value: &T) -> Result<(), Error> {
                value.serialize(Self)
            })*

            accept!(end());
        }
    )*};
}

check_each_element! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
