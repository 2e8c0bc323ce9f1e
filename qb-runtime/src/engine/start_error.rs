use std::error::Error;
use std::{fmt, io};

use crate::outcome::MAX_PORTS;

/// Why an engine did not start. No thread of it is left.
#[derive(Debug)]
#[non_exhaustive]
pub enum StartError {
    /// `cores(0)`, or an empty list of CPUs.
    NoCores,
    /// With this many more, the engines of this process would have over 4,095 cores.
    TooManyCores(usize),
    /// A CPU was named that this process may not run on.
    #[non_exhaustive]
    ForeignCpu {
        /// The CPU that was named.
        cpu: usize,
        /// The CPUs that this process may run on.
        allowed: Vec<usize>,
    },
    /// Pinning is required, and the system would not pin the core with this index.
    NotPinned(usize),
    /// Both `tokio` and `tokio_on_cores` were set.
    #[cfg(feature = "tokio")]
    TwoTokios,
    /// The system gave no thread, no signal handler, or no socket for the console.
    Io(io::Error),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCores => f.write_str("an engine needs at least one core: give `cores` a number above 0, and `cpus` a CPU or more"),
            Self::TooManyCores(cores) => {
                write!(f, "{cores} cores are too many: the engines of one process can have {} together", MAX_PORTS - 1)
            }
            Self::ForeignCpu { cpu, allowed } => write!(f, "this process may not run on CPU {cpu}: choose from {allowed:?}"),
            Self::NotPinned(core) => write!(f, "the system would not pin core {core}: use `Pinning::BestEffort` to run without"),
            #[cfg(feature = "tokio")]
            Self::TwoTokios => f.write_str("`tokio_on_cores` gives each core its own runtime, and `tokio` lends them yours: set only one"),
            Self::Io(error) => write!(f, "the engine could not start: {error}"),
        }
    }
}

impl Error for StartError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Io(error) => Some(error),
            _ => None,
        }
    }
}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
