//! From the user's URL to what a connection needs. No error repeats the URL, since it may hold a password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::failure::with_causes;
use super::tls::TlsOptions;
use crate::store::error::StoreError;

const EXAMPLE: &str = "postgres://user:password@host:5432/database";
/// For the socket alone. It leaves time for a host's next address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Address {
    pub config: Config,
    pub tls: TlsOptions,
    /// The hosts and the database, for errors and `Debug`.
    pub description: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        parse(url.trim())
            .map_err(|why| StoreError::new(format_args!("the Postgres URL cannot be used: {why}")))
    }
}

fn parse(url: &str) -> Result<Address, String> {
    let is_ours = |scheme: &str| ["postgres", "postgresql"].contains(&&*scheme.to_lowercase());
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| is_ours(scheme)) else {
        return Err(format!("it must look like {EXAMPLE}"));
    };
    let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
    // Otherwise a part of the password would be taken for the host or an option, which errors name.
    if query.contains('@') || base.matches('@').count() > 1 {
        return Err(
            "an `@` or `?` in its user, password or options must be percent-encoded".into(),
        );
    }
    // tokio-postgres knows only some of libpq's options for TLS.
    let (mut tls, mut others) = (TlsOptions::default(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        if !tls.set(name, &percent_decode_str(value).decode_utf8_lossy())? {
            others.push(option);
        }
    }
    let mut config: Config = format!("postgres://{base}?{}", others.join("&"))
        .parse()
        .map_err(|error| match query.contains("password=") {
            true => {
                "it has a wrong port or option; an `&` in a password must be percent-encoded".into()
            }
            false => with_causes(&error),
        })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(format!("it names no host, as {EXAMPLE} does"));
    }
    config.ssl_mode(tls.negotiation()?);
    // Of several hosts, only the primary will do.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("qb");
    }
    Ok(Address {
        description: describe(&config),
        config,
        tls,
    })
}

fn describe(config: &Config) -> String {
    let name = |host: &Host| match host {
        Host::Tcp(name) => name.clone(),
        #[cfg(unix)]
        Host::Unix(path) => path.display().to_string(),
    };
    let mut hosts: Vec<_> = config.get_hosts().iter().map(name).collect();
    if hosts.is_empty() {
        hosts.extend(config.get_hostaddrs().iter().map(ToString::to_string));
    }
    for (host, port) in hosts.iter_mut().zip(config.get_ports()) {
        *host += &format!(":{port}");
    }
    let database = config.get_dbname().or(config.get_user()).unwrap_or("");
    format!(
        "Postgres at {:?}",
        format!("{}/{database}", hosts.join(","))
    )
}
