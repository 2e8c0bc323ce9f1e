//! A certificate authority that lasts for one test. Ed25519 signatures have one length, so seeds replay exactly.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ED25519, date_time_ymd,
};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};

pub const NAME: &str = "localhost";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct Identity {
    pub certificate: Certificate,
    pub key: KeyPair,
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, which these tests do not need"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&PKCS_ED25519).unwrap()
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "test authority");
        params.serial_number = Some(1.into());
        Self(CertifiedIssuer::self_signed(params, new_key()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For `NAME` and 127.0.0.1.
    pub fn issue(&self) -> Identity {
        self.issue_until(4000)
    }

    pub fn issue_until(&self, year: i32) -> Identity {
        self.certify(new_key(), year)
    }

    /// With an ECDSA key, since OpenSSL 3.0 cannot read an Ed25519 key as ring writes it.
    pub fn issue_for_openssl(&self) -> Identity {
        self.certify(KeyPair::generate().unwrap(), 4000)
    }

    fn certify(&self, key: KeyPair, year: i32) -> Identity {
        let mut params = CertificateParams::new([NAME.into(), "127.0.0.1".into()]).unwrap();
        params.not_after = date_time_ymd(year, 1, 1);
        params.serial_number = Some(2.into());
        let certificate = params.signed_by(&key, &self.0).unwrap();
        Identity { certificate, key }
    }

    fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        Arc::new(roots)
    }

    pub fn client(&self) -> ClientConfig {
        self.client_with(rustls::ALL_VERSIONS, None)
    }

    pub fn client_with(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        identity: Option<&Identity>,
    ) -> ClientConfig {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(versions)
            .unwrap()
            .with_root_certificates(self.roots());
        match identity {
            Some(it) => builder.with_client_auth_cert(it.chain(), it.key()).unwrap(),
            None => builder.with_no_client_auth(),
        }
    }
}

impl Identity {
    pub fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate.der().clone()]
    }

    fn key(&self) -> PrivateKeyDer<'static> {
        self.key.serialize_der().try_into().unwrap()
    }

    /// With `clients`, it admits only those that show a certificate from that authority.
    pub fn server(&self, clients: Option<&Authority>) -> ServerConfig {
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
            let builder =
                WebPkiClientVerifier::builder_with_provider(authority.roots(), provider());
            builder.build().unwrap()
        });
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(self.chain(), self.key())
            .unwrap()
    }
}
