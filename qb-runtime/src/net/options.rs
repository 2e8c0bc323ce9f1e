use std::time::Duration;

const MIB: usize = 1024 * 1024;

/// The limits of one connection, for [`Ctx::attach_with`](crate::Ctx::attach_with).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ConnOptions {
    pub(super) read_limit: usize,
    pub(super) write_limit: usize,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) frame_timeout: Option<Duration>,
    pub(super) close_timeout: Duration,
    pub(super) handshake_timeout: Duration,
    pub(super) keepalive: Duration,
}

impl ConnOptions {
    /// The defaults, which [`Ctx::attach`](crate::Ctx::attach) uses.
    pub const fn new() -> Self {
        Self {
            read_limit: MIB,
            write_limit: 16 * MIB,
            idle_timeout: None,
            frame_timeout: None,
            close_timeout: Duration::from_secs(30),
            handshake_timeout: Duration::from_secs(10),
            keepalive: Duration::from_secs(60),
        }
    }

    /// The most bytes that the codec may need to see for one frame; 1 MiB by default. More is a `Protocol` error.
    ///
    /// # Panics
    /// If `bytes` is zero.
    #[track_caller]
    pub const fn read_limit(mut self, bytes: usize) -> Self {
        assert!(
            bytes > 0,
            "a read limit of 0 would refuse every frame: give at least 1"
        );
        self.read_limit = bytes;
        self
    }

    /// The most bytes that may wait for the system to take them; 16 MiB by default. More ends as `SlowPeer`.
    pub const fn write_limit(mut self, bytes: usize) -> Self {
        self.write_limit = bytes;
        self
    }

    /// Ends the connection as `Idle` when it has waited this long for a whole frame. Off by default.
    ///
    /// Neither writes nor the bytes of an unfinished frame restart the wait.
    pub const fn idle_timeout(mut self, limit: Duration) -> Self {
        self.idle_timeout = Some(limit);
        self
    }

    /// Ends the connection as `Idle` when a frame that has begun is not whole after this long. Off by default.
    ///
    /// It suits peers that may be silent for ever, but must not trickle.
    pub const fn frame_timeout(mut self, limit: Duration) -> Self {
        self.frame_timeout = Some(limit);
        self
    }

    /// How long a closing connection waits for a peer that takes no bytes; 30 seconds by default.
    ///
    /// Once the peer has finished sending, it also bounds the wait for the asks that its frames began.
    pub const fn close_timeout(mut self, limit: Duration) -> Self {
        self.close_timeout = limit;
        self
    }

    /// How long a TLS handshake may take, from the attaching; 10 seconds by default. More ends as `Io`, with `TimedOut`.
    #[cfg(feature = "tls")]
    pub const fn handshake_timeout(mut self, limit: Duration) -> Self {
        self.handshake_timeout = limit;
        self
    }

    /// Makes the system probe a TCP peer that has been silent for `period`, and again at that period. A peer that has
    /// vanished then ends the connection as `Io`. One minute by default.
    ///
    /// The period is kept between 1 second and 9 hours. Unix and simulated streams ignore it.
    pub const fn keepalive(mut self, period: Duration) -> Self {
        self.keepalive = period;
        self
    }
}

impl Default for ConnOptions {
    fn default() -> Self {
        Self::new()
    }
}
