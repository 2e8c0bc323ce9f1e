//! From the user's URL and options to a connection.

use async_nats::{Client, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;

use super::tls;
use crate::outcome::BoxError;

pub struct Connector {
    /// Without their credentials, since async-nats ignores those and logs the URLs.
    pub servers: Vec<ServerAddr>,
    options: ConnectOptions,
}

impl Connector {
    /// No error repeats the URLs, since they may hold a password.
    pub fn new(urls: &str, options: ConnectOptions) -> Result<Self, BoxError> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (mut servers, mut credentials) = (Vec::new(), None);
        for url in urls.split(',').map(str::trim).filter(|url| !url.is_empty()) {
            let server: ServerAddr = url.parse()?;
            if let Some(user) = server.username() {
                let these = (decode(user), server.password().map(decode));
                if *credentials.get_or_insert_with(|| these.clone()) != these {
                    return Err(
                        "the URLs have different credentials, and one connection has one user"
                            .into(),
                    );
                }
            }
            let mut url = server.into_inner();
            if url.path().contains('@')
                || url.query().is_some_and(|rest| rest.contains('@'))
                || url.fragment().is_some_and(|rest| rest.contains('@'))
            {
                return Err(
                    "a `/`, `?`, `#` or `,` in a URL's password must be percent-encoded".into(),
                );
            }
            // These fail only for a URL with no host, which has no credentials either.
            _ = (url.set_password(None), url.set_username(""));
            servers.push(ServerAddr::from_url(url)?);
        }
        if servers.is_empty() {
            return Err("the URL is empty; give one such as nats://127.0.0.1:4222".into());
        }
        let options = match credentials {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        // async-nats drops what overflows a subscription. The bridge empties each at once, into a queue that it bounds in bytes.
        let options = options.subscription_capacity(Semaphore::MAX_PERMITS);
        let options = tls::configure(options, &servers)?;
        Ok(Self { servers, options })
    }

    pub async fn connect(
        &self,
        adjust: impl FnOnce(ConnectOptions) -> ConnectOptions,
    ) -> Result<Client, BoxError> {
        let options = adjust(self.options.clone());
        Ok(options.connect(&self.servers[..]).await?)
    }
}
