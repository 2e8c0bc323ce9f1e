//! What a poller says of a socket.

use mio::event::Event;

#[derive(Clone, Copy)]
pub struct Readiness {
    pub is_readable: bool,
    pub is_writable: bool,
    pub is_read_closed: bool,
    /// TCP's urgent mark is ahead.
    pub is_urgent: bool,
    pub has_error: bool,
}

impl From<&Event> for Readiness {
    #[inline]
    fn from(event: &Event) -> Self {
        Self {
            is_readable: event.is_readable(),
            is_writable: event.is_writable() || event.is_write_closed(),
            is_read_closed: event.is_read_closed(),
            is_urgent: event.is_priority(),
            has_error: event.is_error(),
        }
    }
}

#[cfg(feature = "testkit")]
impl Readiness {
    const NONE: Self = Self {
        is_readable: false,
        is_writable: false,
        is_read_closed: false,
        is_urgent: false,
        has_error: false,
    };
    pub const READABLE: Self = Self {
        is_readable: true,
        ..Self::NONE
    };
    pub const WRITABLE: Self = Self {
        is_writable: true,
        ..Self::NONE
    };
    pub const FAILED: Self = Self {
        has_error: true,
        ..Self::NONE
    };
}
