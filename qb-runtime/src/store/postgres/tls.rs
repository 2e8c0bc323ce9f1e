//! libpq's options for TLS, on rustls.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Default)]
pub struct TlsOptions {
    mode: Option<Mode>,
    /// A file, or `system`.
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsOptions {
    /// Returns whether it is an option for TLS.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match name {
            "sslmode" => {
                self.mode =
                    Some(match &*value.to_lowercase() {
                        "disable" => Mode::Disable,
                        "allow" | "prefer" => Mode::Prefer,
                        "require" => Mode::Require,
                        "verify-ca" => Mode::VerifyCa,
                        "verify-full" => Mode::VerifyFull,
                        _ => return Err(
                            "`sslmode` must be disable, prefer, require, verify-ca or verify-full"
                                .into(),
                        ),
                    });
            }
            "sslrootcert" => self.roots = Some(value.to_owned()),
            "sslcert" => self.certificate = Some(value.to_owned()),
            "sslkey" => self.key = Some(value.to_owned()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn file_of_roots(&self) -> Option<&str> {
        self.roots.as_deref().filter(|&roots| roots != "system")
    }

    fn mode(&self) -> Mode {
        self.mode.unwrap_or(match self.roots.as_deref() {
            Some("system") => Mode::VerifyFull,
            Some(_) => Mode::VerifyCa,
            None => Mode::Prefer,
        })
    }

    /// Whether the server is asked for TLS, and may decline. It refuses options that contradict each other.
    pub fn negotiation(&self) -> Result<SslMode, String> {
        if self.certificate.is_some() != self.key.is_some() {
            return Err("`sslcert` and `sslkey` must be given together".into());
        }
        // Anybody can get a certificate for some name from a public authority.
        let trusts_system = self.file_of_roots().is_none()
            && (self.roots.is_some() || self.mode() == Mode::VerifyCa);
        if trusts_system && self.mode() != Mode::VerifyFull {
            return Err("the system's authorities need `sslmode=verify-full`: use that, or give a file as `sslrootcert`".into());
        }
        Ok(match self.mode() {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        })
    }

    /// It reads the files each time, so a new connection has the certificates that were renewed.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let (provider, is_on) = (
            crate::sys::crypto::provider()?,
            self.mode() != Mode::Disable,
        );
        let verifier = Verifier {
            roots: if is_on { self.read_roots()? } else { None },
            checks_name: self.mode() == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) if is_on => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| format!("the key {key:?} cannot be read: {error}"))?;
                builder
                    .with_client_auth_cert(read_certificates(certificate)?, key)
                    .map_err(|error| format!("`sslcert` and `sslkey` were refused: {error}"))?
            }
            _ => builder.with_no_client_auth(),
        };
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn read_roots(&self) -> Result<Option<RootCertStore>, String> {
        let certificates = match self.file_of_roots() {
            Some(path) => read_certificates(path)?,
            None if self.mode() == Mode::VerifyFull => {
                rustls_native_certs::load_native_certs().certs
            }
            None => return Ok(None),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err(
                "there is no authority to trust: give its certificate as `sslrootcert`".into(),
            );
        }
        Ok(Some(roots))
    }
}

fn read_certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("the certificates in {path:?} cannot be read: {error}"))
}

/// Checks as much of a certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
