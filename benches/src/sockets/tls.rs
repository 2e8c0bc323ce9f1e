//! One configuration for both TLS servers, and one for their clients.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

pub const NAME: &str = "localhost";

pub struct Configs {
    pub server: Arc<ServerConfig>,
    pub client: Arc<ClientConfig>,
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, and handshakes are not timed"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

impl Configs {
    pub fn new() -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
        let key = identity
            .signing_key
            .serialize_der()
            .try_into()
            .map_err(|error: &str| anyhow!(error))?;
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.der().clone())?;
        let server = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.into()], key)?;
        let client = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            server: server.into(),
            client: client.into(),
        })
    }
}
