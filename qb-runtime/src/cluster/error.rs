use std::error::Error;
use std::fmt;

use crate::outcome::BoxError;

/// Why a process could not [join](crate::ClusterBuilder::join) a cluster.
pub struct ClusterError {
    pub(super) name: String,
    pub(super) cause: BoxError,
}

impl fmt::Display for ClusterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot join the cluster {:?}: {}", self.name, self.cause)
    }
}

impl fmt::Debug for ClusterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClusterError({self})")
    }
}

impl Error for ClusterError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}
