//! Takes the place of `config.rs` without the feature `tls`.

use qb_runtime::BoxError;
use qb_runtime::net::DisconnectReason;

const CURE: &str = "this build has no TLS: run it with `--features tls`";

pub fn server<T>(_cert: &str, _key: &str) -> Result<T, BoxError> {
    Err(CURE.into())
}

pub fn client<T>(_ca: &str, _host: &str) -> Result<T, BoxError> {
    Err(CURE.into())
}

pub fn is_refusal(_: &DisconnectReason) -> bool {
    false
}
