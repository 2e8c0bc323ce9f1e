//! Gives async-nats a TLS configuration that does what the user's options say.
//!
//! Without one, async-nats calls `ClientConfig::builder()`. That installs a crypto provider for the whole process, and
//! panics unless the program has turned on exactly one. The options have no getters, so they are read from their `Debug`.

use std::path::PathBuf;
use std::sync::Arc;

use async_nats::{ConnectOptions, ServerAddr};
use futures_util::FutureExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, WebPkiServerVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use serde::de::DeserializeOwned;

use crate::outcome::BoxError;
use crate::sys::crypto::{provider, read_identity, read_pem, turned_on};

pub fn configure(
    options: ConnectOptions,
    servers: &[ServerAddr],
) -> Result<ConnectOptions, BoxError> {
    if CryptoProvider::get_default().is_some() {
        return Ok(options);
    }
    match replace_config(&options, servers) {
        Some(configured) => configured,
        None if turned_on().count() == 1 => Ok(options),
        None => Err("these options for TLS need the process's crypto provider: call rustls's `CryptoProvider::install_default` first".into()),
    }
}

/// `None` if the options cannot be read, or hide whether they hold a `ClientConfig` of the user's.
fn replace_config(
    options: &ConnectOptions,
    servers: &[ServerAddr],
) -> Option<Result<ConnectOptions, BoxError>> {
    let shown = format!("{options:?}");
    let roots: Vec<PathBuf> = field(&shown, "certificates")?;
    let identity =
        optional_field(&shown, "client_cert")?.zip(optional_field(&shown, "client_key")?);
    let is_optional = field(&shown, "tls_optional")?;
    let mut is_demanded = !roots.is_empty() || identity.is_some();
    // Whoever names files has no `ClientConfig`, beside which async-nats would ignore them.
    if !is_demanded {
        if is_optional {
            return None;
        }
        match &*first_demand_for_tls(options)? {
            "tls_client_config" => return Some(Ok(options.clone())),
            "tls_server_name" => is_demanded = true,
            "verify_discovered_servers_by_ip" => {
                is_demanded = field(&shown, "verify_discovered_servers_by_ip")?
                    || field(&shown, "tls_required")?
                    || servers
                        .iter()
                        .any(|url| ["tls", "wss"].contains(&url.scheme()));
            }
            _ => return None,
        }
    }
    let provider = match provider() {
        Ok(provider) => provider,
        Err(why) if is_demanded => return Some(Err(why.into())),
        Err(_) => return Some(Ok(options.clone())),
    };
    let files = Files {
        roots,
        identity,
        provider,
    };
    Some(files.into_config().map(|config| {
        // A configuration counts as a demand for TLS, unless TLS is optional.
        let options = options.clone().tls_client_config(config);
        if is_demanded {
            options
        } else {
            options.tls_optional()
        }
    }))
}

fn text_after<'a>(shown: &'a str, name: &str) -> Option<&'a str> {
    Some(shown.split_once(&format!(", {name:?}: "))?.1)
}

/// `Debug` writes flags, strings and lists as JSON does.
fn first_value<T: DeserializeOwned>(text: &str) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

fn field<T: DeserializeOwned>(shown: &str, name: &str) -> Option<T> {
    first_value(text_after(shown, name)?)
}

fn optional_field(shown: &str, name: &str) -> Option<Option<PathBuf>> {
    match text_after(shown, name)?.strip_prefix("Some(") {
        Some(value) => first_value(value).map(Some),
        None => Some(None),
    }
}

/// The name of the first option that demands TLS, which is the only sign of a `ClientConfig`.
///
/// async-nats names that option when it refuses a `ws://` URL, before it opens any socket. The demand that is added here
/// is the last in its order, so it always refuses.
fn first_demand_for_tls(options: &ConnectOptions) -> Option<String> {
    let options = options
        .clone()
        .require_tls(false)
        .verify_discovered_servers_by_ip();
    let refusal = options.connect("ws://127.0.0.1:0").now_or_never()?.err()?;
    let text = std::error::Error::source(&refusal)?.to_string();
    Some(text.split_once("() asks for TLS")?.0.to_owned())
}

/// They are read for each handshake, as async-nats does, so a new connection has the certificates that were renewed.
#[derive(Debug)]
struct Files {
    /// Without any, the system's authorities are trusted.
    roots: Vec<PathBuf>,
    /// A certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
    provider: Arc<CryptoProvider>,
}

impl Files {
    fn into_config(self) -> Result<ClientConfig, BoxError> {
        // A handshake could not say why it has no certificate.
        self.read_identity()?;
        let files = Arc::new(self);
        Ok(ClientConfig::builder_with_provider(files.provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(files.clone())
            .with_client_cert_resolver(files))
    }

    fn read_identity(&self) -> Result<Option<CertifiedKey>, String> {
        let read = |(certificate, key): &(PathBuf, PathBuf)| {
            read_identity(certificate, key, &self.provider)
        };
        self.identity.as_ref().map(read).transpose()
    }

    fn verifier(&self) -> Result<Arc<WebPkiServerVerifier>, BoxError> {
        let mut roots = RootCertStore::empty();
        if self.roots.is_empty() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        for path in &self.roots {
            roots.add_parsable_certificates(read_pem(path)?);
        }
        Ok(
            WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone())
                .build()?,
        )
    }
}

impl ServerCertVerifier for Files {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verifier()
            .map_err(|error| Error::General(error.to_string()))?
            .verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}

impl ResolvesClientCert for Files {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.read_identity().ok()?.map(Arc::new)
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}
