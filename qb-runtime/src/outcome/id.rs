use std::fmt;
use std::num::NonZeroU64;

const GENERATION_BITS: u32 = 25;
const SLOT_BITS: u32 = 26;
const COUNTED: u64 = 1 << (GENERATION_BITS + SLOT_BITS);
const PORT_SHIFT: u32 = GENERATION_BITS + SLOT_BITS + 1;

pub const MAX_GENERATION: u32 = (1 << GENERATION_BITS) - 1;
pub const MAX_SLOTS: usize = 1 << SLOT_BITS;
pub const MAX_PORTS: usize = 1 << (u64::BITS - PORT_SHIFT);

/// The identity of an actor of any type.
///
/// No other actor in the process ever has the same id, in this engine or a later one. A restart keeps it.
// From the top: the port of its core (never 0), the `COUNTED` flag, its slot on that core, the slot's generation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(NonZeroU64);

impl ActorId {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(port: usize, slot: usize, generation: u32) -> Self {
        debug_assert!(port < MAX_PORTS && slot < MAX_SLOTS && generation <= MAX_GENERATION);
        let bits = (port as u64) << PORT_SHIFT | Self::local_bits(slot, generation);
        Self(NonZeroU64::new(bits).expect("port 0 is never used"))
    }

    #[inline]
    pub(crate) fn local_bits(slot: usize, generation: u32) -> u64 {
        (slot as u64) << GENERATION_BITS | u64::from(generation)
    }

    #[inline]
    pub(crate) fn bits(self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn port(self) -> usize {
        (self.bits() >> PORT_SHIFT) as usize
    }

    #[inline]
    pub(crate) fn slot(self) -> usize {
        (self.bits() >> GENERATION_BITS) as usize % MAX_SLOTS
    }

    #[inline]
    pub(crate) fn generation(self) -> u32 {
        self.bits() as u32 & MAX_GENERATION
    }

    /// The bits of an id that tell it apart on its own core. They never equal a whole id.
    pub(crate) const LOCAL_BITS: u64 = COUNTED - 1;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn on_port(port: usize, bits: u64) -> Self {
        Self(
            NonZeroU64::new((port as u64) << PORT_SHIFT | bits & Self::LOCAL_BITS)
                .expect("port 0 is never used"),
        )
    }

    /// The bit that `counted` sets.
    pub(crate) const COUNTED_BIT: u64 = COUNTED;

    /// Marks the target of an event that was counted against the actor's capacity. Users never see the mark.
    #[inline]
    pub(crate) fn counted(self) -> Self {
        Self(self.0 | COUNTED)
    }

    #[inline]
    pub(crate) fn is_counted(self) -> bool {
        self.bits() & COUNTED != 0
    }

    #[inline]
    pub(crate) fn unmarked(self) -> Self {
        Self::from_bits(self.bits() & !COUNTED).unwrap_or(self)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Option<Self> {
        NonZeroU64::new(bits).map(Self)
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.port(), self.slot(), self.generation())
    }
}

impl fmt::Debug for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActorId({self})")
    }
}
