//! A hash of all that a value shows to serde, which tells apart what JSON does not, such as `None` and `Some(None)`.
//!
//! The order of a sequence or a map does not count, since that of a `HashSet` or a `HashMap` is not kept.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;

type Name = &'static str;

/// It fails at a float that is not finite.
pub fn of<T: Serialize + ?Sized>(value: &T) -> Result<u64, Error> {
    value.serialize(Hasher(None, false))
}

/// Like `of`, but the order of a sequence counts unless it is a hash set or a heap.
#[cfg(feature = "store")]
pub fn exact<T: Serialize + ?Sized>(value: &T) -> Result<u64, Error> {
    value.serialize(Hasher(None, true))
}

/// The innermost field in which two values differ, such as `order.note`. It is empty if they differ outside any field.
#[cfg(feature = "store")]
pub fn difference<T: Serialize>(one: &T, other: &T) -> String {
    let trails = <(RefCell<Trail>, RefCell<Trail>)>::default();
    _ = one.serialize(Hasher(Some(&trails.0), false));
    _ = other.serialize(Hasher(Some(&trails.1), false));
    innermost_difference(&trails.0.take().fields, &trails.1.take().fields)
}

#[cfg(feature = "store")]
fn innermost_difference(one: &[(String, u64)], other: &[(String, u64)]) -> String {
    let first_only_in = |these: &[(String, u64)], others: &[(String, u64)]| {
        let others = std::collections::HashSet::<_>::from_iter(others);
        these
            .iter()
            .find(|field| !others.contains(field))
            .map(|field| field.0.clone())
    };
    let paths = [first_only_in(one, other), first_only_in(other, one)];
    paths
        .into_iter()
        .flatten()
        .max_by_key(String::len)
        .unwrap_or_default()
}

#[derive(Default)]
struct Trail {
    path: Vec<Name>,
    /// The path and the hash of each field, inner ones first.
    fields: Vec<(String, u64)>,
}

/// With whether the order of a list counts.
#[derive(Clone, Copy)]
struct Hasher<'a>(Option<&'a RefCell<Trail>>, bool);

struct Compound<'a> {
    hasher: Hasher<'a>,
    hash: u64,
    key: u64,
}

/// The last step spreads the bits, so that sums of hashes do not collide as sums of small numbers would.
#[inline]
fn hash(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    let product = u128::from(hash ^ 0x9e37_79b9_7f4a_7c15) * u128::from(hash.rotate_left(29) | 1);
    product as u64 ^ (product >> 64) as u64
}

macro_rules! leaves {
    ($($method:ident($($part:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $($part: $type),*) -> Result<u64, Error> {
            Ok(hash((stringify!($method), $($part),*)))
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($part:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(self, $($part: $type,)* value: &T) -> Result<u64, Error> {
            Ok(hash((stringify!($method), $($part,)* value.serialize(self)?)))
        }
    )*};
}

macro_rules! compounds {
    ($($method:ident($($part:ident: $type:ty),*; $len:ty))*) => {$(
        #[inline]
        fn $method(self, $($part: $type,)* _: $len) -> Result<Compound<'a>, Error> {
            Ok(Compound { hasher: self, hash: hash((stringify!($method), $($part),*)), key: 0 })
        }
    )*};
}

impl<'a> Serializer for Hasher<'a> {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    fn serialize_f32(self, value: f32) -> Result<u64, Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<u64, Error> {
        if value.is_finite() {
            return Ok(hash(("float", value.to_bits())));
        }
        Err(Error::custom(format_args!(
            "{value} is not a finite number"
        )))
    }

    /// serde shows a set as a list, and only its type tells them apart.
    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<u64, Error> {
        let name = || {
            std::any::type_name::<I>()
                .split('<')
                .next()
                .unwrap_or_default()
        };
        let is_ordered = self.1
            && !["HashSet", "BinaryHeap"]
                .iter()
                .any(|kind| name().ends_with(kind));
        let mut all = self.serialize_seq(None)?;
        for item in items {
            match is_ordered {
                true => all.add_in_order(&item)?,
                false => all.add_in_any_order(&item)?,
            }
        }
        Ok(all.hash)
    }

    leaves! {
        serialize_i8(n: i8) serialize_i16(n: i16) serialize_i32(n: i32) serialize_i64(n: i64) serialize_i128(n: i128)
        serialize_u8(n: u8) serialize_u16(n: u16) serialize_u32(n: u32) serialize_u64(n: u64) serialize_u128(n: u128)
        serialize_bool(value: bool) serialize_char(value: char) serialize_str(text: &str) serialize_bytes(bytes: &[u8])
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    wrappers! {
        serialize_some() serialize_newtype_struct(name: Name) serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    compounds! {
        serialize_seq(; Option<usize>) serialize_map(; Option<usize>) serialize_tuple(; usize)
        serialize_tuple_struct(name: Name; usize) serialize_tuple_variant(name: Name, index: u32, variant: Name; usize)
        serialize_struct(name: Name; usize) serialize_struct_variant(name: Name, index: u32, variant: Name; usize)
    }
}

impl Compound<'_> {
    #[inline]
    fn add_in_order<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.hash = hash((self.hash, value.serialize(self.hasher)?));
        Ok(())
    }

    #[inline]
    fn add_in_any_order<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.hash = self
            .hash
            .wrapping_add(hash((self.key, value.serialize(self.hasher)?)));
        Ok(())
    }

    #[inline]
    fn add_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        match self.hasher.1 {
            true => self.add_in_order(value),
            false => self.add_in_any_order(value),
        }
    }

    #[inline]
    fn add_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result<(), Error> {
        self.begin_field(name);
        let field = value.serialize(self.hasher)?;
        self.end_field(name, field);
        Ok(())
    }

    #[inline]
    fn begin_field(&self, name: Name) {
        if let Some(trail) = self.hasher.0 {
            trail.borrow_mut().path.push(name);
        }
    }

    #[inline]
    fn end_field(&mut self, name: Name, field: u64) {
        if let Some(trail) = self.hasher.0 {
            let Trail { path, fields } = &mut *trail.borrow_mut();
            fields.push((path.join("."), field));
            path.pop();
        }
        self.hash = hash((self.hash, name, field));
    }
}

macro_rules! impl_compound {
    ($($kind:ident::$method:ident($($name:ident)?) => $add:ident { $($more:tt)* })*) => {$(
        impl ser::$kind for Compound<'_> {
            type Ok = u64;
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result<(), Error> {
                self.$add($($name,)? value)
            }

            $($more)*

            #[inline]
            fn end(self) -> Result<u64, Error> {
                Ok(self.hash)
            }
        }
    )*};
}

impl_compound! {
    SerializeSeq::serialize_element() => add_element {}
    SerializeTuple::serialize_element() => add_in_order {}
    SerializeTupleStruct::serialize_field() => add_in_order {}
    SerializeTupleVariant::serialize_field() => add_in_order {}
    SerializeStruct::serialize_field(name) => add_field {}
    SerializeStructVariant::serialize_field(name) => add_field {}
    SerializeMap::serialize_value() => add_in_any_order {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
            key.serialize(self.hasher).map(|hash| self.key = hash)
        }
    }
}
