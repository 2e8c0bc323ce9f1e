//! Checks as much of a server's certificate as `sslmode` asks for, and takes the self-signed ones that libpq takes.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

use crate::sys::crypto::read_pem;

pub struct Trust {
    /// `None` is the system's.
    pub authorities: Option<PathBuf>,
    pub revocations: Option<PathBuf>,
    pub checks_name: bool,
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` takes any certificate.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// Those in the user's file of authorities.
    listed: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Option<&Trust>, provider: &Arc<CryptoProvider>) -> Result<Self, String> {
        let mut verifier = Self {
            chain: None,
            listed: Vec::new(),
            checks_name: trust.is_some_and(|trust| trust.checks_name),
            algorithms: provider.signature_verification_algorithms,
        };
        let Some(trust) = trust else {
            return Ok(verifier);
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &trust.authorities {
            Some(path) => {
                verifier.listed = read_pem(path)?;
                verifier.listed.clone()
            }
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(
                "there is no authority to trust: give its certificate as `sslrootcert`".into(),
            );
        }
        let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .with_crls(
                trust
                    .revocations
                    .as_deref()
                    .map_or(Ok(Vec::new()), read_pem)?,
            )
            .enforce_revocation_expiration()
            .build();
        verifier.chain = Some(chain.map_err(|error| format!("`sslcrl` was refused: {error}"))?);
        Ok(verifier)
    }
}

/// Unlike rustls's parser, this one reads X.509 version 1.
fn parse(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, Error> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

/// For a certificate that is its own authority, which rustls's check of a chain refuses.
fn verify_listed(
    certificate: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), Error> {
    let validity = parse(certificate)?.validity;
    let [start, end] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    match now.as_secs() {
        now if now < start => Err(CertificateError::NotValidYet.into()),
        now if now > end => Err(CertificateError::Expired.into()),
        _ => {
            let parsed = ParsedCertificate::try_from(certificate)
                .map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&parsed, name)
        }
    }
}

/// The common name counts only in a certificate without alternative names. A `*` stands for the first label.
fn has_common_name(certificate: &TbsCertificate, name: &str) -> bool {
    let mut extensions = certificate.extensions.iter().flatten();
    let mut attributes = certificate.subject.0.iter().flat_map(|set| set.0.iter());
    let wildcard = name.split_once('.').map(|(_, rest)| format!("*.{rest}"));
    !extensions.any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME)
        && attributes
            .find(|attribute| attribute.oid == COMMON_NAME)
            .is_some_and(|common| {
                let mut names = wildcard.as_deref().into_iter().chain([name]);
                names.any(|name| common.value.value().eq_ignore_ascii_case(name.as_bytes()))
            })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let checked = match &self.chain {
            None => Ok(()),
            Some(_) if self.listed.contains(certificate) => verify_listed(certificate, name, now),
            Some(chain) => chain
                .verify_server_cert(certificate, intermediates, name, ocsp, now)
                .map(drop),
        };
        // Both check the name last. A public authority does not vouch for a common name.
        match checked {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name
                || !self.listed.is_empty()
                    && has_common_name(&parse(certificate)?, &name.to_str()) => {}
            other => other?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(
                message,
                certificate,
                signature,
                &self.algorithms,
            );
        }
        let key = parse(certificate)?
            .subject_public_key_info
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
