use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use crate::outcome::ActorId;
use crate::scheduler::Sink;

pub const MAX_KEY_BYTES: usize = 1024;
const INLINE_BYTES: usize = 23;

/// What an [`Entity`](crate::Entity) is known by: any text, even empty. The number `7` is the key `"7"`.
///
/// Keys come from clients, so one over 1 KiB is no panic: its asks are `Refused`, and its sends are dead letters.
///
/// # Example
/// ```
/// use qb_runtime::Key;
///
/// assert_eq!(Key::from(7), Key::from("7"));
/// assert_eq!(Key::from("guest-41").as_str(), "guest-41");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Key(Text);

/// Text that fits is always inline, so equal keys have equal forms.
#[derive(Clone, PartialEq, Eq)]
enum Text {
    Inline(Inline),
    Shared(Arc<str>),
}

/// The text, padded with zeros, and then its length. It is aligned so that it moves as whole words.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(8))]
struct Inline([u8; INLINE_BYTES + 1]);

impl Key {
    pub(crate) const EMPTY: Self = Self(Text::Inline(Inline([0; _])));

    /// The key as text.
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Inline(_) => str::from_utf8(self.as_bytes()).expect("it was made from text"),
            Text::Shared(text) => text,
        }
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Text::Inline(Inline(bytes)) => &bytes[..usize::from(bytes[INLINE_BYTES])],
            Text::Shared(text) => text.as_bytes(),
        }
    }

    /// What its producers wait for.
    pub(crate) fn sink(&self, directory: ActorId) -> Sink {
        Sink {
            actor: directory,
            key: Some(self.secret_hash()),
        }
    }

    /// For tables. Keys come from clients, who must not be able to make them collide, so no such hash is ever shown.
    #[inline]
    pub(crate) fn secret_hash(&self) -> u32 {
        static SECRET: LazyLock<(RandomState, [u64; 4])> = LazyLock::new(|| {
            let hasher = RandomState::new();
            let seeds = std::array::from_fn(|index| hasher.hash_one(index));
            (hasher, seeds)
        });
        let (hasher, seeds) = &*SECRET;
        let words = match &self.0 {
            Text::Inline(Inline(bytes)) => bytes.as_chunks().0,
            Text::Shared(text) => return hasher.hash_one(text) as u32,
        };
        let [a, b, c] = std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        // SipHash would take as long as the rest of a delivery.
        let fold = |x: u64, y: u64| {
            let product = u128::from(x) * u128::from(y);
            product as u64 ^ (product >> 64) as u64
        };
        fold(fold(a ^ seeds[0], b ^ seeds[1]) ^ seeds[2], c ^ seeds[3]) as u32
    }

    #[inline]
    pub(crate) fn is_too_long(&self) -> bool {
        matches!(&self.0, Text::Shared(text) if text.len() > MAX_KEY_BYTES)
    }

    /// Decides where the key lives.
    #[inline]
    pub(crate) fn stable_hash(&self) -> u64 {
        if self.is_too_long() {
            0
        } else {
            stable_hash(self.as_bytes())
        }
    }

    /// What logs and errors call the entity. A key comes from a client, and must not begin a line of its own there.
    pub(crate) fn within(&self, entities: &str) -> Arc<str> {
        let shown = if self.is_too_long() {
            32
        } else {
            MAX_KEY_BYTES
        };
        let mut name = format!("{entities}/");
        for character in self.as_str().chars().take(shown) {
            if character.is_control() {
                name.extend(character.escape_debug());
            } else {
                name.push(character);
            }
        }
        if self.is_too_long() {
            name.push_str("...");
        }
        name.into()
    }
}

/// 64-bit FNV-1a, with its high half folded into the low. It is the same in every release.
#[inline]
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325, step);
    hash ^ hash >> 32
}

impl From<&str> for Key {
    #[inline]
    fn from(text: &str) -> Self {
        if text.len() > INLINE_BYTES {
            return Self(Text::Shared(text.into()));
        }
        let mut bytes = [0; _];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        bytes[INLINE_BYTES] = text.len() as u8;
        Self(Text::Inline(Inline(bytes)))
    }
}

impl From<u64> for Key {
    #[inline]
    fn from(mut number: u64) -> Self {
        // In registers: bytes that are stored one by one are slow to load as words.
        let (mut head, mut tail, mut len) = (0_u128, 0_u64, 0_u64);
        while number > 0 || len == 0 {
            tail = tail << 8 | (head >> 120) as u64;
            head = head << 8 | u128::from(b'0' + (number % 10) as u8);
            (number, len) = (number / 10, len + 1);
        }
        let mut bytes = [0; _];
        bytes[..16].copy_from_slice(&head.to_le_bytes());
        bytes[16..].copy_from_slice(&(tail | len << 56).to_le_bytes());
        Self(Text::Inline(Inline(bytes)))
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Key {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Self> for Key {
    #[inline]
    fn from(key: &Self) -> Self {
        key.clone()
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Key {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

/// As text, so `"10"` comes before `"9"`.
impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({:?})", self.as_str())
    }
}

#[cfg(feature = "store")]
impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(feature = "store")]
impl<'de> serde::Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}
