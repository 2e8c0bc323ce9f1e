//! The TLS options of `chat_tcp` and `message_broker`, which work with `--features tls`.

#[cfg_attr(not(feature = "tls"), path = "unavailable.rs")]
mod config;

use std::io;
use std::sync::Arc;

use qb_runtime::BoxError;
use qb_runtime::net::Stream;

pub use config::is_refusal;

/// What is done to each stream before it is attached.
pub type Secure = Arc<dyn Fn(Stream) -> io::Result<Stream> + Send + Sync>;

pub fn plain() -> Secure {
    Arc::new(Ok)
}

#[derive(Default)]
pub struct Options {
    cert: Option<String>,
    key: Option<String>,
    ca: Option<String>,
}

impl Options {
    /// Takes `--cert FILE`, `--key FILE` and `--ca FILE` out of the arguments, and gives the rest.
    pub fn split(
        mut arguments: impl Iterator<Item = String>,
    ) -> Result<(Self, Vec<String>), BoxError> {
        let (mut options, mut rest) = (Self::default(), Vec::new());
        while let Some(argument) = arguments.next() {
            let (name, file) = argument.split_once('=').unzip();
            let option = match name.unwrap_or(&argument) {
                "--cert" => &mut options.cert,
                "--key" => &mut options.key,
                "--ca" => &mut options.ca,
                _ => {
                    rest.push(argument);
                    continue;
                }
            };
            let file = file.map(String::from).or_else(|| arguments.next());
            *option = Some(file.ok_or_else(|| format!("{argument} needs a file"))?);
        }
        Ok((options, rest))
    }

    pub fn server(self) -> Result<Secure, BoxError> {
        match (self.cert, self.key, self.ca) {
            (None, None, None) => Ok(plain()),
            (Some(cert), Some(key), None) => config::server(&cert, &key),
            _ => Err("a server takes --cert and --key together, and no --ca".into()),
        }
    }

    pub fn client(self, address: &str) -> Result<Secure, BoxError> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        match (self.cert, self.key, self.ca) {
            (None, None, None) => Ok(plain()),
            (None, None, Some(ca)) => config::client(&ca, host.trim_matches(['[', ']'])),
            _ => Err("a client takes --ca, and neither --cert nor --key".into()),
        }
    }
}
