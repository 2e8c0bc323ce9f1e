//! URLs, passwords and TLS of a store in Postgres.

use std::error::Error;
use std::net::TcpListener;

use qb_runtime::Store;

use crate::postgres_fixture::Postgres;
use crate::support::*;

/// All that a program could print of the error.
fn refusal(url: &str) -> String {
    let error = Store::postgres(url).unwrap_err();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(|error| format!("{error} {error:?}\n")).collect()
}

#[test]
fn a_wrong_url_is_a_clear_error_without_its_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = listener.local_addr().unwrap();
    let pairs = format!("host=127.0.0.1 port={}", at.port());
    // It hangs up on everybody.
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for (url, expected) in [
        (String::new(), "it must look like postgres://"),
        (format!("mysql://me:secret@{at}/db"), "it must look like"),
        (
            format!("mysql://me:secret@{at}/db?a=b"),
            "it must look like",
        ),
        (format!("{pairs} password='secret"), "it must look like"),
        (format!("{pairs} password=a secret"), "it must look like"),
        (format!("{pairs} user= password=secret"), "`user` runs into"),
        (
            format!("postgres://{at}/db&password=secret"),
            "`dbname` runs into",
        ),
        (format!("{pairs} password=a secret=b"), "needs quotes"),
        (
            format!("postgres://{at}?password=secret@b"),
            "percent-encoded",
        ),
        (
            format!("postgres://me:a@{at}/secret@{at}/db"),
            "percent-encoded",
        ),
        (
            format!("postgres://me:a@{at}?secret=c@{at}/db"),
            "percent-encoded",
        ),
        (
            format!("postgres://me:secret@{at}/db?require_auth=md5"),
            "`require_auth` is not supported",
        ),
        (
            format!("postgres://me:secret@{at}/db?gssencmode=require"),
            "`gssencmode` must be",
        ),
        (
            format!("postgres://me:secret@{at}/db?port={0},{0}", at.port()),
            "the same number of servers",
        ),
        ("postgres://me:secret@127.0.0.1:port/db".into(), "`port`"),
        (format!("postgres://me:a@secret@{at}/db"), "percent-encoded"),
        (
            format!("postgres://me:a?secret@{at}/db"),
            &format!("Postgres at \"{at}/db\" failed"),
        ),
        (
            format!("postgres://{at}/db?password=a&secret=b"),
            "percent-encoded",
        ),
        (
            format!("postgres://me:secret@{at}/db?colour=red"),
            "unknown option `colour`",
        ),
        (
            format!("postgres://me:secret@{at}/db?sslmode=yes"),
            "`sslmode` must be",
        ),
        (
            format!("postgres://me:secret@{at}/db?sslmode=verify-ca"),
            "need `sslmode=verify-full`",
        ),
        (
            format!("postgres://me:secret@{at}/db?sslcert=a.pem"),
            "must be given together",
        ),
        (
            format!("postgres://me:secret@{at}/db?sslrootcert=absent.pem"),
            "\"absent.pem\" cannot be read",
        ),
        (
            format!("postgres://me:secret@{at}/db"),
            &format!("Postgres at \"{at}/db\" failed"),
        ),
    ] {
        let refusal = refusal(&url);
        assert_contains(&refusal, expected);
        assert!(!refusal.contains("secret"), "{refusal}");
    }
}

#[test]
fn a_user_with_a_password_and_few_rights_connects_and_mistakes_are_named() {
    let Some(server) = Postgres::shared() else {
        return;
    };
    let admin = server.new_url();
    server.sql(&admin, "CREATE ROLE teller LOGIN PASSWORD 'secret@/?'");
    server.sql(&admin, "CREATE DATABASE till OWNER teller");
    server.sql(
        &admin,
        "CREATE DATABASE latin OWNER teller ENCODING 'LATIN1' TEMPLATE template0",
    );
    let url = |password: &str, rest: &str| {
        format!(
            "postgres://teller:{password}@127.0.0.1:{}/{rest}",
            server.port()
        )
    };
    let right = "secret%40%2F%3F";
    let store = Store::postgres(&format!(" {}\r\n", url(right, "till"))).unwrap();
    assert_eq!(
        format!("{store:?}"),
        format!("Store(Postgres at \"127.0.0.1:{}/till\")", server.port())
    );
    for (url, expected) in [
        (url("secret", "till"), "check the user and the password"),
        (url(right, "absent"), "make the database first"),
        (url(right, "latin"), "ENCODING 'UTF8'"),
        (
            url(right, "till?options=-csearch_path%3Dabsent"),
            "make the schema",
        ),
        (url(right, "till?sslmode=require"), "does not support TLS"),
    ] {
        let refusal = refusal(&url);
        assert_contains(&refusal, expected);
        assert!(!refusal.contains("secret"), "{refusal}");
    }
}

#[cfg(feature = "ecosystem")]
#[test]
fn it_opens_works_and_closes_inside_a_tokio_runtime() {
    use qb_runtime::prelude::*;

    use crate::account::*;

    let Some(server) = Postgres::shared() else {
        return;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let store = Store::postgres(&server.new_url()).unwrap();
        let engine = Engine::builder().start().unwrap();
        let paid = accounts(&engine, &store).get(1).pay(2, 30).await;
        assert_eq!(paid.unwrap(), Ok(70));
    });
}

#[cfg(feature = "tls")]
#[test]
fn each_sslmode_checks_what_it_says() {
    use crate::certificates::Authority;

    let Some(server) = Postgres::start() else {
        return;
    };
    let (url, folder) = (server.new_url(), tempfile::tempdir().unwrap());
    let file = |name: &str, text: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let authority = Authority::new();
    let (own, client) = (authority.issue_for_openssl(), authority.issue());
    server.write_file("server.crt", &own.certificate.pem());
    server.write_file("server.key", &own.key.serialize_pem());
    server.write_file("root.crt", &authority.pem());
    server.write_file("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'root.crt'");
    server.write_file("pg_hba.conf", "hostssl template1 all 127.0.0.1/32 trust clientcert=verify-ca\nhostssl postgres all 127.0.0.1/32 trust");
    server.restart();

    let (ours, other) = (
        file("ours.pem", authority.pem()),
        file("other.pem", Authority::new().pem()),
    );
    // With `hostaddr` the name is not looked up.
    let misnamed = url.replace("127.0.0.1", "db.invalid") + "&hostaddr=127.0.0.1";
    let guarded = format!(
        "postgres://qb@127.0.0.1:{}/template1?sslmode=require",
        server.port()
    );
    let (certificate, key) = (
        file("client.pem", client.certificate.pem()),
        file("client.key", client.key.serialize_pem()),
    );
    for url in [
        url.clone(),
        format!("{url}&sslmode=require"),
        format!("{url}&sslmode=verify-full&sslrootcert={ours}"),
        format!("{misnamed}&sslmode=verify-ca&sslrootcert={ours}"),
        format!("{guarded}&sslcert={certificate}&sslkey={key}"),
    ] {
        Store::postgres(&url).unwrap_or_else(|error| panic!("{url}: {error}"));
    }
    for (url, expected) in [
        (format!("{url}&sslmode=disable"), "no encryption"),
        (format!("{url}&sslmode=verify-full"), "TLS"),
        (
            format!("{url}&sslmode=require&sslrootcert={other}"),
            "invalid peer certificate",
        ),
        (
            format!("{url}&sslmode=verify-ca&sslrootcert={other}"),
            "invalid peer certificate",
        ),
        (
            format!("{misnamed}&sslmode=verify-full&sslrootcert={ours}"),
            "not valid for name",
        ),
        (guarded, "requires a valid client certificate"),
    ] {
        assert_contains(refusal(&url), expected);
    }
}
