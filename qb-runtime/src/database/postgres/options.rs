//! libpq's options, from a URL or from `name=value` pairs, and then from a service file and the environment.
//!
//! No error repeats a value, since a mistake in the text can put a part of the password anywhere.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use percent_encoding::percent_decode_str;

const FORMS: &str =
    "it must look like postgres://user:password@host:5432/database, or like `host=db dbname=bank`";
const ENCODE: &str = "an `@`, `?` or `&` in a user or a password must be percent-encoded";

/// Each option, and after an `=` the variable that gives its default.
const OPTIONS: &str = "
    host=PGHOST hostaddr=PGHOSTADDR port=PGPORT dbname=PGDATABASE user=PGUSER password=PGPASSWORD passfile=PGPASSFILE
    service=PGSERVICE options=PGOPTIONS application_name=PGAPPNAME fallback_application_name connect_timeout=PGCONNECT_TIMEOUT
    keepalives keepalives_idle keepalives_interval keepalives_count keepalives_retries tcp_user_timeout
    sslmode=PGSSLMODE requiressl=PGREQUIRESSL sslnegotiation=PGSSLNEGOTIATION sslsni=PGSSLSNI channel_binding=PGCHANNELBINDING
    sslrootcert=PGSSLROOTCERT sslcrl=PGSSLCRL sslcrldir=PGSSLCRLDIR sslcert=PGSSLCERT sslkey=PGSSLKEY sslcertmode=PGSSLCERTMODE
    ssl_min_protocol_version=PGSSLMINPROTOCOLVERSION ssl_max_protocol_version=PGSSLMAXPROTOCOLVERSION
    target_session_attrs=PGTARGETSESSIONATTRS gssencmode=PGGSSENCMODE require_auth=PGREQUIREAUTH requirepeer=PGREQUIREPEER
    min_protocol_version=PGMINPROTOCOLVERSION replication";

/// These change nothing for a client that talks UTF-8 to the one primary, and has no Kerberos, OAuth or encrypted keys.
const IGNORED: &str = "
    client_encoding load_balance_hosts max_protocol_version sslcompression sslkeylogfile sslpassword krbsrvname gsslib
    gssdelegation oauth_issuer oauth_client_id oauth_client_secret oauth_scope";

/// A password need not be text.
#[derive(Default)]
pub struct Options(BTreeMap<String, Vec<u8>>);

impl Options {
    pub fn read(text: &str) -> Result<Self, String> {
        let is_ours = |scheme: &str| ["postgres", "postgresql"].contains(&&*scheme.to_lowercase());
        let mut options = Self::default();
        match text.split_once("://") {
            Some((scheme, rest)) if is_ours(scheme) => options.read_url(rest)?,
            _ => options.read_pairs(text).ok_or(FORMS)?,
        }
        if let Some(name) = options.unknown() {
            let may_be_secret = text.contains("password")
                || text
                    .split_once('?')
                    .is_some_and(|(_, query)| query.contains('@'));
            return Err(match may_be_secret {
                true => format!(
                    "it has an unknown option; {ENCODE}, and a value with spaces needs quotes"
                ),
                false => format!("it has the unknown option `{name}`"),
            });
        }
        // As in `user= password=..`. Errors would repeat these values.
        for name in ["host", "hostaddr", "user", "dbname", "service", "options"] {
            if options
                .get(name)
                .is_some_and(|value| value.contains("password=") || value.contains("://"))
            {
                return Err(format!(
                    "its `{name}` runs into other options: give that a value, and separate them"
                ));
            }
        }
        if let Some(service) = options
            .get("service")
            .or_else(|| env::var("PGSERVICE").ok())
        {
            options.read_service(&service)?;
        }
        for (name, variable) in OPTIONS
            .split_whitespace()
            .filter_map(|option| option.split_once('='))
        {
            if let Some(value) = env::var_os(variable) {
                options.set_default(name, value.into_encoded_bytes());
            }
        }
        Ok(options)
    }

    /// An empty value counts as none, but keeps a variable from giving one.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0
            .get(name)
            .map(Vec::as_slice)
            .filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)?).into_owned())
    }

    /// The value in lower case, which must be one of `choices`.
    pub fn choice(
        &self,
        name: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let find = |value: String| {
            let found = choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case(&value));
            found
                .copied()
                .ok_or_else(|| format!("`{name}` must be one of: {}", choices.join(", ")))
        };
        self.get(name).map(find).transpose()
    }

    fn set(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(name.to_owned(), value.into());
    }

    fn set_default(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.0.entry(name.to_owned()).or_insert(value.into());
    }

    fn unknown(&self) -> Option<&String> {
        let known = || {
            [OPTIONS, IGNORED]
                .into_iter()
                .flat_map(str::split_whitespace)
        };
        self.0
            .keys()
            .find(|name| !known().any(|option| option.split('=').next() == Some(name)))
    }

    /// `rest` follows the scheme. An option in the query replaces a part before it.
    fn read_url(&mut self, rest: &str) -> Result<(), String> {
        let decode = |text: &str| percent_decode_str(text).collect::<Vec<_>>();
        // An `@` after both the path and the query have begun belongs to an option.
        let (credentials, rest) = rest
            .split_once('@')
            .filter(|(before, _)| !(before.contains('/') && before.contains('?')))
            .unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if user.contains('?') || password.contains("password=") || place.contains('@') {
            return Err(ENCODE.into());
        }
        let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ] {
            if !value.is_empty() {
                self.set(name, decode(value));
            }
        }
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("ssl", "true")) => self.set("sslmode", "require"),
                Some((name, value)) => {
                    self.set(&String::from_utf8_lossy(&decode(name)), decode(value))
                }
                None => return Err(format!("it has an option without an `=`; {ENCODE}")),
            }
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut text: &str) -> Option<()> {
        loop {
            let (name, rest) = text.split_once('=')?;
            let (name, rest) = (name.trim(), rest.trim_start());
            if !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return None;
            }
            let quoted = rest.strip_prefix('\'');
            let (mut characters, mut value) = (quoted.unwrap_or(rest).chars(), String::new());
            loop {
                match characters.next() {
                    Some('\\') => value.extend(characters.next()),
                    Some('\'') if quoted.is_some() => break,
                    Some(other) if quoted.is_some() || !other.is_ascii_whitespace() => {
                        value.push(other)
                    }
                    None if quoted.is_some() => return None,
                    _ => break,
                }
            }
            self.set(name, value);
            text = characters.as_str().trim_start();
            if text.is_empty() {
                return Some(());
            }
        }
    }

    fn read_service(&mut self, service: &str) -> Result<(), String> {
        let own = env::var_os("PGSERVICEFILE")
            .map(PathBuf::from)
            .or_else(|| in_home(".pg_service.conf"));
        let shared =
            env::var_os("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
        for path in own.into_iter().chain(shared) {
            let text = fs::read_to_string(&path).unwrap_or_default();
            let mut lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            if !lines.any(|line| line == format!("[{service}]")) {
                continue;
            }
            let wrong = || {
                format!(
                    "the service {service:?} in {path:?} has a line that is not a known `name=value`"
                )
            };
            for line in lines.take_while(|line| !line.starts_with('[')) {
                let (name, value) = line.split_once('=').ok_or_else(wrong)?;
                self.set_default(name, value);
            }
            return self.unknown().map_or(Ok(()), |_| Err(wrong()));
        }
        Err(format!(
            "the service {service:?} is in no file: add it to ~/.pg_service.conf, or set PGSERVICEFILE"
        ))
    }
}

/// An IPv6 address is in brackets.
fn split_port(host: &str) -> (&str, &str) {
    match host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => host.split_once(':').unwrap_or((host, "")),
    }
}

pub fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}
