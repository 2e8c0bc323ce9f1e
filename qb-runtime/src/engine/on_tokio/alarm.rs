//! Wakes a core at its next deadline. Tokio's own timers count in milliseconds, so Linux has a finer one.

pub use platform::Alarm;

#[cfg(target_os = "linux")]
mod platform {
    use std::io;
    use std::task::{Context, Poll};
    use std::time::{Duration, Instant};

    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };

    use crate::raw::WatchedFd;

    /// It fits any `time_t`.
    const LONGEST: Duration = Duration::from_secs(86_400);

    pub struct Alarm {
        timer: WatchedFd,
        set_for: Option<Instant>,
    }

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let timer = timerfd_create(
                TimerfdClockId::Monotonic,
                TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
            )?;
            Ok(Self {
                timer: WatchedFd::new(timer)?,
                set_for: None,
            })
        }

        /// It may wake early: a timer that is set too soon is left alone, which saves a system call for each timeout.
        pub fn poll_until(
            &mut self,
            deadline: Option<Instant>,
            context: &mut Context<'_>,
        ) -> Poll<()> {
            let Some(deadline) = deadline else {
                return Poll::Pending;
            };
            if self.timer.poll_input(context).is_ready() {
                self.set_for = None;
                return Poll::Ready(());
            }
            if self.set_for.is_none_or(|set_for| deadline < set_for) {
                // A time of zero would stop the timer.
                let left = deadline
                    .saturating_duration_since(Instant::now())
                    .clamp(Duration::from_nanos(1), LONGEST);
                let once = Itimerspec {
                    it_interval: Timespec::default(),
                    it_value: left.try_into().expect("it is at most a day"),
                };
                timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)
                    .expect("the timer and its time are valid");
                self.set_for = Some(deadline);
            }
            Poll::Pending
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::pin::Pin;
    use std::task::{Context, Poll};
    use std::time::Instant;

    use tokio::time::{Sleep, sleep_until};

    pub struct Alarm(Pin<Box<Sleep>>);

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            Ok(Self(Box::pin(sleep_until(Instant::now().into()))))
        }

        pub fn poll_until(
            &mut self,
            deadline: Option<Instant>,
            context: &mut Context<'_>,
        ) -> Poll<()> {
            deadline.map_or(Poll::Pending, |deadline| {
                self.0.as_mut().reset(deadline.into());
                self.0.as_mut().poll(context)
            })
        }
    }
}
