//! qb's TLS and the program's own work side by side, with no call to set a provider up.

#[allow(unused_imports)]
#[path = "../../../tests/examples/support/mod.rs"]
mod support;

#[path = "../../../tests/postgres_fixture/mod.rs"]
mod postgres_fixture;

use std::fs;

use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::{Engine, Store};

use crate::postgres_fixture::Postgres;
use crate::support::{Process, tool};

#[test]
fn every_client_connects_over_tls() {
    let folder = tempfile::tempdir().unwrap();
    let start = |program: &str, arguments: &str| {
        let mut command = tool(program).unwrap();
        Process::start(
            command
                .current_dir(&folder)
                .args(arguments.split_whitespace()),
        )
    };
    let request =
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -out server.crt -keyout server.key
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(start("openssl", request).finish().status.success());
    let certificate = folder.path().join("server.crt");

    Store::sqlite(folder.path().join("test.db")).unwrap();

    let postgres = Postgres::start().unwrap();
    for name in ["server.crt", "server.key"] {
        postgres.write_file(name, &fs::read_to_string(folder.path().join(name)).unwrap());
    }
    postgres.write_file("postgresql.auto.conf", "ssl = on");
    postgres.restart();
    let url = postgres.new_url();
    Store::postgres(&format!(
        "{url}&sslmode=verify-full&sslrootcert={}",
        certificate.display()
    ))
    .unwrap();

    let mut nats = start(
        "nats-server",
        "--addr 127.0.0.1 --port -1 --tls --tlscert server.crt --tlskey server.key",
    );
    let address = nats.stderr.after("Listening for client connections on ");
    let engine = Engine::builder().cores(1).start().unwrap();
    for url in [format!("tls://{address}"), format!("nats://{address}")] {
        let options = ConnectOptions::new().add_root_certificates(certificate.clone());
        drop(Bridge::connect_with(&engine, &url, options).unwrap());
        let untrusted = Bridge::connect(&engine, &url).unwrap_err().to_string();
        assert!(untrusted.contains("certificate"), "{untrusted}");
    }

    #[cfg(any(feature = "defaults", feature = "ring"))]
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    // With both providers on, this panics whatever qb does.
    #[cfg(any(feature = "defaults", feature = "ring"))]
    if cfg!(not(all(feature = "defaults", feature = "ring"))) {
        #[allow(deprecated)]
        drop(rustls::ClientConfig::builder());
    }
    #[cfg(feature = "defaults")]
    {
        let port = postgres_fixture::free_port();
        let mut web = start(
            "openssl",
            &format!("s_server -www -accept 127.0.0.1:{port} -cert server.crt -key server.key"),
        );
        web.stdout.after("ACCEPT");
        let root = reqwest::Certificate::from_pem(&fs::read(&certificate).unwrap()).unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([root])
            .build()
            .unwrap();
        assert!(
            client
                .get(format!("https://127.0.0.1:{port}"))
                .send()
                .unwrap()
                .status()
                .is_success()
        );
    }
}
