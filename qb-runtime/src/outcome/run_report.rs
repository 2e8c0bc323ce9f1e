use std::fmt;

use super::Failure;

const MAX_KEPT_FAILURES: usize = 64;

/// The failures that nothing recovered from during an engine's run.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    failures: Vec<Failure>,
    omitted: u64,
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

    /// Whether there was any such failure.
    pub fn has_error(&self) -> bool {
        !self.failures.is_empty()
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
    /// The first failure.
    pub fn into_result(self) -> Result<(), Failure> {
        self.failures.into_iter().next().map_or(Ok(()), Err)
    }
}

/// One line per failure.
impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.failures.split_first() else {
            return f.write_str("no failures");
        };
        write!(f, "{first}")?;
        rest.iter()
            .try_for_each(|failure| write!(f, "\n{failure}"))?;
        if self.omitted > 0 {
            write!(f, "\nand {} more", self.omitted)?;
        }
        Ok(())
    }
}
