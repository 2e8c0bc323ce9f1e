//! rustls's configurations, from PEM files.

use std::error::Error;
use std::io;
use std::sync::Arc;

use qb_runtime::BoxError;
use qb_runtime::net::{DisconnectReason, Stream};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

type Secure = Arc<dyn Fn(Stream) -> io::Result<Stream> + Send + Sync>;

#[allow(
    deprecated,
    reason = "ring builds quickly; for post-quantum key exchange, use `aws_lc_rs`"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

pub fn server(cert: &str, key: &str) -> Result<Secure, BoxError> {
    let chain = certificates(cert)?;
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| format!("cannot read a key from {key}: {error}"))?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .map_err(|error| format!("cannot use {cert} with {key}: {error}"))?;
    let config = Arc::new(config);
    Ok(Arc::new(move |stream| stream.tls_server(config.clone())))
}

pub fn client(ca: &str, host: &str) -> Result<Secure, BoxError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(ca)? {
        roots.add(certificate)?;
    }
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let (config, host) = (Arc::new(config), host.to_owned());
    Ok(Arc::new(move |stream| {
        stream.tls_client(config.clone(), &host)
    }))
}

/// Whether TLS itself failed, which connecting again would not cure.
pub fn is_refusal(reason: &DisconnectReason) -> bool {
    let cause = reason.source().and_then(Error::source);
    cause.is_some_and(|cause| cause.is::<rustls::Error>())
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Result::<Vec<_>, _>::from_iter) {
        Ok(certificates) if certificates.is_empty() => {
            Err(format!("{path} holds no PEM certificate"))
        }
        outcome => {
            outcome.map_err(|error| format!("cannot read certificates from {path}: {error}"))
        }
    }
}
