//! libpq's options for TLS, on rustls.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::{Options, in_home};
use super::verifier::{Trust, Verifier};
use crate::sys::crypto::{provider, read_identity};

const MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub struct TlsOptions {
    /// Whether the server is asked for TLS, and may decline.
    pub negotiation: SslMode,
    /// `None` takes any certificate.
    trust: Option<Trust>,
    /// A client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

impl TlsOptions {
    /// It refuses options that contradict each other.
    pub fn new(options: &Options) -> Result<Self, String> {
        let roots = options.get("sslrootcert");
        let mode = options
            .choice("sslmode", &MODES)?
            .unwrap_or(match roots.as_deref() {
                Some("system") => "verify-full",
                Some(_) => "verify-ca",
                None if options.bytes("requiressl") == Some(b"1") => "require",
                None => "prefer",
            });
        let negotiation = match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        };
        let authorities = match roots.as_deref() {
            Some("system") => None,
            None if negotiation != SslMode::Require => None,
            _ => file(options, "sslrootcert", "root.crt"),
        };
        let is_checked = roots.is_some() || authorities.is_some() || mode.starts_with("verify");
        // Anybody can get a certificate for some name from a public authority.
        if is_checked && authorities.is_none() && mode != "verify-full" {
            return Err("the system's authorities need `sslmode=verify-full`: use that, or give a file as `sslrootcert`".into());
        }
        let trust = is_checked.then(|| Trust {
            revocations: file(options, "sslcrl", "root.crl")
                .filter(|_| authorities.is_some() || options.bytes("sslcrl").is_some()),
            authorities,
            checks_name: mode == "verify-full",
        });
        let min = options
            .choice("ssl_min_protocol_version", &VERSIONS)?
            .unwrap_or(VERSIONS[0]);
        let max = options
            .choice("ssl_max_protocol_version", &VERSIONS)?
            .unwrap_or(VERSIONS[3]);
        let versions = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
        Ok(Self {
            negotiation,
            trust,
            identity: identity(options)?,
            versions: versions
                .filter(|(name, _)| (min..=max).contains(name))
                .map(|(_, version)| version)
                .collect(),
            sends_name: options.bytes("sslsni") != Some(b"0"),
        })
    }

    /// Whether a connection that fails with TLS is tried without it.
    pub fn is_dispensable(&self) -> bool {
        self.negotiation == SslMode::Prefer && self.trust.is_none()
    }

    /// It reads the files each time, so a new connection has the certificates that were renewed.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let provider = provider()?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(|_| "the options allow neither TLS 1.2 nor 1.3")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(
                self.trust.as_ref(),
                &provider,
            )?));
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let identity = SingleCertAndKey::from(read_identity(certificate, key, &provider)?);
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The file that the option names, or else libpq's default if that exists.
fn file(options: &Options, name: &str, default: &str) -> Option<PathBuf> {
    let default = || Some(in_home(".postgresql")?.join(default)).filter(|path| path.is_file());
    options.get(name).map(PathBuf::from).or_else(default)
}

fn identity(options: &Options) -> Result<Option<(PathBuf, PathBuf)>, String> {
    let is_wanted = options.choice("sslcertmode", &["allow", "disable"])? != Some("disable");
    let Some(certificate) = file(options, "sslcert", "postgresql.crt").filter(|_| is_wanted) else {
        return Ok(None);
    };
    let key = file(options, "sslkey", "postgresql.key")
        .ok_or("`sslcert` and `sslkey` must be given together")?;
    Ok(Some((certificate, key)))
}
