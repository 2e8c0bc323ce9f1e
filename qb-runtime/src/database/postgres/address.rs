//! From libpq's options to what a connection needs.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_postgres::Config;

use super::failure::{TIME_LIMIT, with_causes};
use super::options::{Options, in_home};
use super::passfile::find_password;
use super::tls::TlsOptions;
use crate::database::error::StoreError;

/// Where the packages of Linux and Postgres's own build put the socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone, PartialEq)]
pub struct Host {
    /// Or the folder of a Unix socket.
    pub name: String,
    pub ip: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with('/')
    }
}

/// Where a store is, and what its connections have found out there.
pub struct Address {
    pub hosts: Vec<Host>,
    /// Without a host.
    config: Config,
    passfile: Option<PathBuf>,
    pub tls: TlsOptions,
    /// For one address of one host.
    pub connect_timeout: Duration,
    /// The hosts and the database, for errors and `Debug`.
    pub description: String,
    /// The last that did not answer in time. It is tried after the others.
    pub silent_host: Mutex<Option<Host>>,
    /// Those that are known to give each connection a session of its own.
    pub hosts_with_sessions: Mutex<Vec<Host>>,
    /// The tables are neither made nor upgraded.
    pub must_exist: bool,
    /// It is set once the tables in it have been made or checked.
    pub schema: OnceLock<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, StoreError> {
        Options::read(text.trim())
            .and_then(|options| Self::new(&options))
            .map_err(|why| StoreError::new(format_args!("the Postgres URL cannot be used: {why}")))
    }

    fn new(options: &Options) -> Result<Self, String> {
        refuse_unsupported(options)?;
        let (hosts, config) = (hosts(options)?, config(options)?);
        let names: Vec<_> = hosts
            .iter()
            .map(|host| format!("{}:{}", host.name, host.port))
            .collect();
        let place = format!(
            "{}/{}",
            names.join(","),
            config.get_dbname().unwrap_or_default()
        );
        Ok(Self {
            description: format!("Postgres at {place:?}"),
            connect_timeout: config.get_connect_timeout().copied().unwrap_or(TIME_LIMIT),
            passfile: options
                .get("passfile")
                .map(PathBuf::from)
                .or_else(|| in_home(".pgpass")),
            tls: TlsOptions::new(options)?,
            hosts,
            config,
            silent_host: Mutex::default(),
            hosts_with_sessions: Mutex::default(),
            must_exist: false,
            schema: OnceLock::new(),
        })
    }

    /// It reads the password file each time, so a new connection has the password that was renewed.
    pub fn config_for(&self, host: &Host) -> Config {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port);
        if let Some(ip) = host.ip {
            config.hostaddr(ip);
        }
        if let (None, Some(path)) = (config.get_password(), &self.passfile) {
            let name = if host.name == default_host() {
                "localhost"
            } else {
                &host.name
            };
            let [database, user] =
                [config.get_dbname(), config.get_user()].map(Option::unwrap_or_default);
            if let Some(password) =
                find_password(path, [name, &host.port.to_string(), database, user])
            {
                config.password(password);
            }
        }
        config
    }
}

/// Going on without these would check less than was asked for.
fn refuse_unsupported(options: &Options) -> Result<(), String> {
    if let Some(name) = ["require_auth", "requirepeer", "sslcrldir"]
        .into_iter()
        .find(|name| options.bytes(name).is_some())
    {
        return Err(format!(
            "`{name}` is not supported: leave it out, and check the server by `sslmode=verify-full` and `sslcrl`"
        ));
    }
    options.choice("gssencmode", &["disable", "prefer"])?;
    options.choice("min_protocol_version", &["3.0"])?;
    options.choice("replication", &["false", "off", "no", "0"])?;
    // Whatever it says, only the primary will do.
    options.choice(
        "target_session_attrs",
        &[
            "any",
            "read-write",
            "read-only",
            "primary",
            "standby",
            "prefer-standby",
        ],
    )?;
    Ok(())
}

fn default_host() -> &'static str {
    let folder = SOCKET_FOLDERS
        .into_iter()
        .find(|folder| cfg!(unix) && Path::new(folder).is_dir());
    folder.unwrap_or("localhost")
}

fn hosts(options: &Options) -> Result<Vec<Host>, String> {
    let list = |name| -> Vec<String> {
        let text = options.get(name);
        text.iter()
            .flat_map(|text| text.split(','))
            .map(|item| item.trim().to_owned())
            .collect()
    };
    let (names, ips, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(ips.len()).max(1);
    if [names.len(), ips.len()]
        .iter()
        .any(|len| ![0, count].contains(len))
        || ![0, 1, count].contains(&ports.len())
    {
        return Err("`host`, `hostaddr` and `port` must list the same number of servers".into());
    }
    let host = |index: usize| {
        let port = ports.get(index).or(ports.first());
        let [name, ip, port] = [names.get(index), ips.get(index), port]
            .map(|item| item.filter(|item| !item.is_empty()));
        Ok(Host {
            name: name
                .or(ip)
                .map_or(default_host(), String::as_str)
                .to_owned(),
            ip: ip
                .map(|ip| ip.parse())
                .transpose()
                .map_err(|_| "`hostaddr` must be an IP address")?,
            port: port
                .map_or(Ok(5432), |port| port.parse())
                .map_err(|_| "`port` must be a number up to 65535")?,
        })
    };
    (0..count).map(host).collect()
}

fn config(options: &Options) -> Result<Config, String> {
    // tokio-postgres reads these as libpq does, but has its own name for `keepalives_count`.
    let passed_on = "options connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count keepalives_retries \
        tcp_user_timeout sslnegotiation channel_binding";
    let pair = |name: &str| {
        let value = options.get(name)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{}='{value}' ", name.replace("_count", "_retries")))
    };
    let pairs: String = passed_on.split(' ').filter_map(pair).collect();
    let mut config: Config = pairs.parse().map_err(|error| with_causes(&error))?;
    let user = options
        .get("user")
        .or_else(|| whoami::username().ok())
        .ok_or("it names no user")?;
    let application = options
        .get("application_name")
        .or_else(|| options.get("fallback_application_name"));
    config
        .dbname(options.get("dbname").as_ref().unwrap_or(&user))
        .user(user)
        .application_name(application.as_deref().unwrap_or("qb"));
    if let Some(password) = options.bytes("password") {
        config.password(password);
    }
    Ok(config)
}
