//! Lets a suite run on either driver.

use qb_runtime::{Builder, Engine};

/// With `QB_TOKIO_ON_CORES` set, the cores run Tokio.
pub fn builder() -> Builder {
    #[cfg(feature = "ecosystem")]
    if std::env::var_os("QB_TOKIO_ON_CORES").is_some() {
        return Engine::builder().tokio_on_cores();
    }
    Engine::builder()
}
