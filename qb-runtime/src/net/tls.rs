//! Asking for TLS, and what a handshake has settled.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection};
use tokio_util::codec::Decoder;

use super::transport::Tls;
use super::{Conn, Stream};

impl Stream {
    /// Makes this the server's end of a TLS connection. The handshake begins when the stream is attached, and its failure
    /// is a [`Disconnected`](super::Disconnected).
    ///
    /// # Errors
    /// If the configuration allows early data, rustls rejects it, or the stream has TLS already.
    pub fn tls_server(self, config: Arc<ServerConfig>) -> io::Result<Self> {
        // It can be replayed, and frames could not tell it from the rest.
        if config.max_early_data_size > 0 {
            return Err(invalid(
                "TLS early data is not supported: leave `max_early_data_size` at 0",
            ));
        }
        self.with_session(ServerConnection::new(config).map_err(invalid)?.into())
    }

    /// Like [`tls_server`](Self::tls_server), for the client's end. The server's certificate has to be for `name`, a host
    /// name or an IP address.
    ///
    /// # Errors
    /// If `name` is neither, rustls rejects the configuration, or the stream has TLS already.
    pub fn tls_client(self, config: Arc<ClientConfig>, name: &str) -> io::Result<Self> {
        let name = ServerName::try_from(name.to_owned()).map_err(|_| {
            invalid(format!("{name:?} is no name for a TLS server: give a host name or an IP address, without a port"))
        })?;
        self.with_session(ClientConnection::new(config, name).map_err(invalid)?.into())
    }

    fn with_session(mut self, session: Connection) -> io::Result<Self> {
        if self.tls.is_some() {
            return Err(invalid("the stream has TLS already"));
        }
        self.tls = Some(Box::new(Tls::new(session)));
        Ok(self)
    }
}

fn invalid(error: impl Into<crate::BoxError>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, error)
}

/// These are known from [`Secured`](super::Secured) on, which is before the first frame, until the connection has ended.
impl<C: Decoder + 'static> Conn<C> {
    /// The protocol that ALPN chose, if any.
    pub fn alpn_protocol(&self) -> Option<Vec<u8>> {
        self.with_session(|session| session.alpn_protocol().map(Vec::from))
    }

    /// The peer's verified certificates, its own first. `None` for a client that showed none.
    pub fn peer_certificates(&self) -> Option<Vec<CertificateDer<'static>>> {
        self.with_session(|session| session.peer_certificates().map(Vec::from))
    }

    /// At the server's end, the host name that the client asked for, if any.
    pub fn server_name(&self) -> Option<String> {
        self.with_session(|session| match session {
            Connection::Server(server) => server.server_name().map(String::from),
            Connection::Client(_) => None,
        })
    }

    fn with_session<R>(&self, read: impl FnOnce(&Connection) -> Option<R>) -> Option<R> {
        self.with(|_, attached| {
            let transport = attached.connection.transport.borrow();
            let session = &transport.tls.as_ref()?.session;
            if session.is_handshaking() {
                None
            } else {
                read(session)
            }
        })?
    }
}
