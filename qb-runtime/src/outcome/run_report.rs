use std::fmt;

use super::{Failure, Unfinished};

const MAX_KEPT_FAILURES: usize = 64;

/// The failures that nothing recovered from during an engine's run, and what its shutdown left unfinished.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    failures: Vec<Failure>,
    omitted: u64,
    /// `None` unless the shutdown timed out.
    pub(crate) unfinished: Option<Unfinished>,
    /// Set if that lost any work.
    pub(crate) cut_off: Option<Failure>,
}

impl RunReport {
    pub(crate) fn add(&mut self, failure: Failure) {
        if self.failures.contains(&failure) {
            return;
        }
        if self.failures.len() < MAX_KEPT_FAILURES {
            self.failures.push(failure);
        } else {
            self.omitted += 1;
        }
    }

    /// Whether there was any such failure, or the shutdown cut work off.
    pub fn has_error(&self) -> bool {
        !self.failures.is_empty() || self.cut_off.is_some()
    }

    /// Whether the shutdown finished within its timeout. One that was late and yet lost nothing is no error.
    pub fn is_complete(&self) -> bool {
        self.unfinished.is_none()
    }

    /// What the shutdown's timeout cut off. The counts are zero if it [is complete](Self::is_complete).
    pub fn unfinished(&self) -> Unfinished {
        self.unfinished.unwrap_or_default()
    }

    /// The first 64 failures, oldest first.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// How many more failures there were than [`failures`](Self::failures) holds.
    pub fn omitted(&self) -> u64 {
        self.omitted
    }

    /// The report as a `Result`, for `?`.
    ///
    /// # Errors
    /// The first failure, or else one that says what the shutdown cut off.
    pub fn into_result(self) -> Result<(), Failure> {
        let first = self.failures.into_iter().next();
        first.or(self.cut_off).map_or(Ok(()), Err)
    }
}

/// One line per failure, and one for a shutdown that timed out.
impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failures.split_first() {
            Some((first, rest)) => {
                write!(f, "{first}")?;
                for failure in rest {
                    write!(f, "\n{failure}")?;
                }
            }
            None => f.write_str("no failures")?,
        }
        if self.omitted > 0 {
            write!(f, "\nand {} more", self.omitted)?;
        }
        match &self.cut_off {
            Some(cut_off) => write!(f, "\n{}", cut_off.message())?,
            None if !self.is_complete() => {
                f.write_str("\nthe shutdown timed out, but cut nothing off")?
            }
            None => {}
        }
        Ok(())
    }
}
