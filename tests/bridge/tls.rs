//! async-nats's options for TLS, in a process that has installed no crypto provider.

use std::fs;
use std::path::PathBuf;

use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use rustls::crypto::CryptoProvider;
use tempfile::TempDir;

use crate::certificates::{Authority, Identity, NAME};
use crate::isolation::isolated;
use crate::nats_fixture::Server;
use crate::support::eventually;

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: String) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn identity(&self, name: &str, identity: &Identity) -> (PathBuf, PathBuf) {
        (
            self.write(&format!("{name}.crt"), identity.certificate.pem()),
            self.write(&format!("{name}.key"), identity.key.serialize_pem()),
        )
    }

    /// Writes what the server and its client read, each from `authority`.
    fn issue(&self, authority: &Authority) -> ConnectOptions {
        self.identity("server", &authority.issue_for_openssl());
        self.write("authority.crt", authority.pem());
        let (certificate, key) = self.identity("client", &authority.issue());
        ConnectOptions::new()
            .add_root_certificates(self.write("the \"räts\", too.crt", authority.pem()))
            .add_client_certificate(certificate, key)
    }

    fn server(&self, mode: &str) -> Option<Server> {
        let path = |name: &str| self.0.path().join(name).display().to_string();
        Server::start_with(&[
            mode,
            "--tlscert",
            &path("server.crt"),
            "--tlskey",
            &path("server.key"),
            "--tlscacert",
            &path("authority.crt"),
        ])
    }
}

fn connect(url: &str, options: ConnectOptions) -> Result<(), String> {
    let engine = Engine::builder().cores(1).start().unwrap();
    let bridge = Bridge::connect_with(&engine, url, options);
    bridge.map(drop).map_err(|error| error.to_string())
}

#[test]
fn tls_checks_what_the_options_say_and_installs_no_provider() {
    isolated(|| {
        let (files, authority) = (Files::new(), Authority::new());
        let options = files.issue(&authority);
        let Some(server) = files.server("--tls") else {
            return;
        };
        let own =
            |authority: &Authority| ConnectOptions::new().tls_client_config(authority.client());
        let stranger = files.write("stranger.crt", Authority::new().pem());
        for url in [server.url(), server.url().replace("nats:", "tls:")] {
            connect(&url, options.clone()).unwrap();
            connect(&url, options.clone().tls_server_name(NAME)).unwrap();
            connect(&url, own(&authority)).unwrap();
            for refused in [
                ConnectOptions::new(),
                ConnectOptions::new().add_root_certificates(stranger.clone()),
                options.clone().tls_server_name("other.invalid"),
                own(&Authority::new()),
            ] {
                let error = connect(&url, refused).unwrap_err();
                assert!(error.contains("certificate"), "{error}");
            }
        }
        assert!(CryptoProvider::get_default().is_none());
    });
}

#[test]
fn each_option_that_demands_tls_refuses_a_server_without_it() {
    let Some(server) = Server::start() else {
        return;
    };
    let (files, authority, new) = (Files::new(), Authority::new(), ConnectOptions::new);
    for (url, options) in [
        (server.url().replace("nats:", "tls:"), new()),
        (server.url(), new().require_tls(true)),
        (server.url(), new().tls_server_name(NAME)),
        (server.url(), new().verify_discovered_servers_by_ip()),
        (server.url(), new().tls_client_config(authority.client())),
        (server.url(), files.issue(&authority)),
    ] {
        let error = connect(&url, options).unwrap_err();
        assert!(error.contains("TLS"), "{error}");
    }
    connect(&server.url(), new()).unwrap();
    connect(&server.url(), files.issue(&authority).tls_optional()).unwrap();
}

#[test]
fn a_reconnection_uses_the_certificates_that_were_renewed() {
    let files = Files::new();
    let options = files.issue(&Authority::new());
    let Some(mut server) = files.server("--tlsverify") else {
        return;
    };
    let engine = Engine::builder().cores(1).start().unwrap();
    let bridge = Bridge::connect_with(&engine, &server.url(), options).unwrap();
    _ = files.issue(&Authority::new());
    server.restart();
    eventually("it has reconnected", || bridge.stats().reconnects() > 0);
}
