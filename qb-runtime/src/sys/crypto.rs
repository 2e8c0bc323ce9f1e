//! The crypto provider and the certificates of qb's own TLS connections. No provider is installed for the process.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

/// The provider that the program has installed, or else one that it has turned on in rustls, or else Graviola.
pub fn provider() -> Result<Arc<CryptoProvider>, &'static str> {
    let fallback = || turned_on().next().or_else(graviola).map(Arc::new);
    CryptoProvider::get_default().cloned().or_else(fallback).ok_or(
        "there is no crypto provider for this CPU: add rustls, with its default features, to the program's dependencies",
    )
}

/// The providers that some crate of the program has turned on in rustls.
///
/// `cfg` cannot see another crate's features. So the glob import hides a stand-in where rustls has that module.
#[allow(dead_code, deprecated, unused_imports)]
pub fn turned_on() -> impl Iterator<Item = CryptoProvider> {
    mod absent {
        pub fn default_provider() -> Option<super::CryptoProvider> {
            None
        }
    }
    use {absent as aws_lc_rs, absent as ring};
    {
        use rustls::crypto::*;
        let providers: [Option<CryptoProvider>; 2] = [
            Into::into(aws_lc_rs::default_provider()),
            Into::into(ring::default_provider()),
        ];
        providers.into_iter().flatten()
    }
}

fn graviola() -> Option<CryptoProvider> {
    cfg_select! {
        any(target_arch = "aarch64", target_arch = "x86_64") => {
            graviola::util::is_cpu_supported().then(rustls_graviola::default_provider)
        }
        _ => { None }
    }
}

pub fn read_pem<T: PemObject>(path: &Path) -> Result<Vec<T>, String> {
    T::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("the file {path:?} cannot be read: {error}"))
}

/// A client's certificate with its key.
pub fn read_identity(
    certificate: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let chain = read_pem::<CertificateDer>(certificate)?;
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("the key {key:?} cannot be read, or is encrypted: {error}"))?;
    CertifiedKey::from_der(chain, secret, provider).map_err(|error| {
        format!("the certificate {certificate:?} and the key {key:?} were refused: {error}")
    })
}
