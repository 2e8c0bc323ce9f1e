//! The same text, variables and files give a store the connection that they give psql.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::logbook::eventually;
use crate::peer::peer;
use crate::postgres_fixture::Postgres;
use crate::programs::{Process, tool};

/// A server with a user and a database that are both named `me@corp`, and a home folder for its clients.
struct Rig {
    server: Postgres,
    home: TempDir,
    admin: String,
}

impl Rig {
    fn start() -> Option<Self> {
        let server = Postgres::start()?;
        let admin = format!("postgres://qb@127.0.0.1:{}/postgres", server.port());
        server.sql(
            &admin,
            r#"CREATE ROLE "me@corp" SUPERUSER LOGIN PASSWORD 'it''s a:se\cret?'"#,
        );
        server.sql(&admin, r#"CREATE DATABASE "me@corp""#);
        Some(Self {
            server,
            home: TempDir::new().unwrap(),
            admin,
        })
    }

    fn fill_in(&self, text: &str) -> String {
        text.replace("{port}", &self.server.port().to_string())
            .replace("{sockets}", self.server.folder().to_str().unwrap())
            .replace("{home}", self.home.path().to_str().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, self.fill_in(text)).unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    }

    /// `case` is the text, after any variables and a `|`.
    #[track_caller]
    fn compare(&self, case: &str, connects: bool) {
        const SESSIONS: &str = "SELECT usename, datname, client_addr, version FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE pid";
        let case = self.fill_in(case);
        let (variables, text) = case.split_once('|').unwrap_or(("", &case));
        let set_up = |command: &mut Command| {
            let variables = variables.split(';').filter_map(|pair| pair.split_once('='));
            command.env("HOME", self.home.path()).envs(variables);
        };
        let (mut psql, mut store) = (self.server.psql(text), peer(text, 0));
        set_up(psql.args([
            "--no-password",
            "--command",
            &format!("{SESSIONS} = pg_backend_pid()"),
        ]));
        set_up(&mut store);
        let of_psql = psql.output().unwrap();
        assert_eq!(of_psql.status.success(), connects, "{case}: {of_psql:?}");
        let mut store = Process::start(&mut store);
        let outcome = store.stdout.after("outcome: ");
        assert_eq!(outcome == "ready", connects, "{case}: {outcome}");
        assert!(!outcome.contains("cret"), "{outcome}");
        if connects {
            let of_stores = || {
                self.server.sql(
                    &self.admin,
                    &format!(
                        "{SESSIONS} IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
                    ),
                )
            };
            assert_eq!(
                of_stores(),
                String::from_utf8_lossy(&of_psql.stdout).trim(),
                "{case}"
            );
            store.kill();
            eventually(|| of_stores().is_empty());
        }
    }

    /// Runs `openssl` in the home folder.
    fn openssl(&self, arguments: &str) -> Option<()> {
        let output = tool("openssl")?
            .current_dir(&self.home)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        Some(())
    }

    /// Makes `NAME.crt` and `NAME.key`, as the manual of Postgres does.
    fn self_signed(&self, name: &str, common_name: &str, more: &str) -> Option<()> {
        self.openssl(&format!(
            "req -new -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -out {name}.crt -keyout {name}.key -subj /CN={common_name}{more}"
        ))
    }

    fn serve_tls(&self, name: &str) {
        for kind in ["crt", "key"] {
            self.server.write_file(
                &format!("server.{kind}"),
                &self.read(format!("{name}.{kind}")),
            );
        }
        self.server.write_file("postgresql.auto.conf", "ssl = on");
        self.server.restart();
    }

    fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.home.path().join(name)).unwrap()
    }
}

#[test]
fn urls_and_pairs_reach_the_server_that_psql_reaches() {
    let Some(rig) = Rig::start() else { return };
    // It is bound and does not listen, so it refuses connections.
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket
        .bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())
        .unwrap();
    let closed = socket
        .local_addr()
        .unwrap()
        .as_socket()
        .unwrap()
        .port()
        .to_string();
    rig.server.write_file(
        "pg_hba.conf",
        "local all all trust\nhost all qb 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password",
    );
    rig.server.write_file(
        "postgresql.auto.conf",
        &rig.fill_in("unix_socket_directories = '{sockets}'"),
    );
    rig.server.restart();
    for case in [
        "host=127.0.0.1 port={port} user=qb dbname=postgres",
        r"host = '127.0.0.1'  port= {port} user=me@corp password='it\'s a:se\\cret?' options=''",
        r"hostaddr=127.0.0.1 port={port} user=me@corp password=it's\ a:se\\cret? dbname=x dbname=postgres",
        "host={sockets} port={port} user=me@corp sslmode=require",
        "host=127.0.0.1,{sockets} port={closed},{port} user=me@corp",
        "postgres://qb@127.0.0.1:{port}/postgres?host={sockets}",
        "postgres://nobody@127.0.0.1:{closed}/absent?port={port}&user=qb&dbname=template1",
        "postgres:///postgres?host=127.0.0.1,127.0.0.1&port={closed},{port}&user=qb",
        "postgres://qb@:{port}/postgres?hostaddr=127.0.0.1",
        "postgres://qb@[127.0.0.1]:{port}/postgres?",
        "postgresql://me%40corp:it's%20a:se%5Ccret?@127.0.0.1:{port}",
        "postgres://127.0.0.1:{port}/?user=me@corp&password=it's%20a:se%5Ccret?",
        "postgres://qb@127.0.0.1:{port}/postgres?target_session_attrs=primary",
        "postgres://qb@127.0.0.1:{port}/postgres?target_session_attrs=prefer-standby&client_encoding=UTF8&gssencmode=disable\
            &fallback_application_name=bank&keepalives_count=3&sslcompression=0&sslsni=0&ssl_min_protocol_version=TLSv1.2\
            &krbsrvname=postgres&sslpassword=x&connect_timeout=0&sslrootcert=&sslmode=allow",
    ] {
        rig.compare(&case.replace("{closed}", &closed), true);
    }
    for case in [
        "postgres://qb@127.0.0.1:{port}/postgres?port={closed}",
        "postgres://qb@127.0.0.1:{port}/postgres?ssl=true",
        "postgres://qb@127.0.0.1:{port}/postgres?requiressl=1",
    ] {
        rig.compare(&case.replace("{closed}", &closed), false);
    }
}

#[test]
fn variables_and_files_fill_in_what_the_text_leaves_out() {
    let Some(rig) = Rig::start() else { return };
    let line = "# a comment\n127.0.0.1:1:*:*:wrong\n127.0.0.1:{port}:postgres:me@corp:it's a\\:se\\\\cret?\n";
    rig.write(".pgpass", line);
    rig.write("other", &line.replace("postgres", "*"));
    rig.write(".pg_service.conf", "[shop]\ndbname=absent\n\n[bank]\n# a comment\nhost=127.0.0.1\nport={port}\nuser=qb\ndbname=template1\n[last]\nuser=x");
    for (case, connects) in [
        (
            "PGHOST=127.0.0.1;PGPORT={port};PGUSER=qb;PGDATABASE=template1|postgres://",
            true,
        ),
        (
            "PGPORT={port};PGUSER=nobody;PGDATABASE=absent|postgres://qb@127.0.0.1/postgres",
            true,
        ),
        (
            "PGPASSWORD=it's a:se\\cret?|host=127.0.0.1 port={port} user=me@corp",
            true,
        ),
        (
            "host=127.0.0.1 port={port} user=me@corp dbname=postgres",
            true,
        ),
        ("host=127.0.0.1 port={port} user=me@corp", false),
        (
            "PGPASSFILE={home}/other|host=127.0.0.1 port={port} user=me@corp",
            true,
        ),
        ("PGDATABASE=absent|service=bank host=127.0.0.1", true),
        ("PGSERVICE=bank|postgres://127.0.0.1/postgres", true),
        (
            "service=absent host=127.0.0.1 port={port} user=qb dbname=postgres",
            false,
        ),
        (
            "PGSSLMODE=verify-full|postgres://qb@127.0.0.1:{port}/postgres",
            false,
        ),
        (
            "PGSSLMODE=require|postgres://qb@127.0.0.1:{port}/postgres?sslmode=disable",
            true,
        ),
        (
            "PGCHANNELBINDING=require|postgres://qb@127.0.0.1:{port}/postgres",
            false,
        ),
    ] {
        rig.compare(case, connects);
    }
    fs::set_permissions(
        rig.home.path().join(".pgpass"),
        PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    rig.compare(
        "host=127.0.0.1 port={port} user=me@corp dbname=postgres",
        false,
    );
}

const TLS: &str = "hostaddr=127.0.0.1 port={port} user=qb dbname=postgres";

#[test]
fn a_self_signed_certificate_is_its_own_authority() {
    let Some(rig) = Rig::start() else { return };
    if rig.self_signed("own", "db.example", "").is_none() {
        return;
    }
    rig.self_signed("other", "db.example", "");
    rig.serve_tls("own");
    for (options, connects) in [
        ("sslmode=require", true),
        ("sslmode=require ssl_max_protocol_version=TLSv1.2", true),
        (
            "sslmode=verify-ca sslrootcert={home}/own.crt host=else.example",
            true,
        ),
        (
            "sslmode=verify-full sslrootcert={home}/own.crt host=db.example",
            true,
        ),
        (
            "sslmode=verify-full sslrootcert={home}/own.crt host=else.example",
            false,
        ),
        (
            "sslmode=verify-full sslrootcert={home}/other.crt host=db.example",
            false,
        ),
        ("sslmode=verify-ca sslrootcert={home}/other.crt", false),
    ] {
        rig.compare(&format!("{TLS} {options}"), connects);
    }
    rig.compare(
        &format!("PGSSLMODE=verify-full;PGSSLROOTCERT={{home}}/other.crt|{TLS} host=db.example"),
        false,
    );
    for (name, connects) in [("own.crt", true), ("other.crt", false)] {
        rig.write(".postgresql/root.crt", &rig.read(name));
        rig.compare(&format!("{TLS} sslmode=require"), connects);
    }

    // Alternative names take the common name's place.
    rig.self_signed(
        "named",
        "db.example",
        " -addext subjectAltName=DNS:*.named.example",
    );
    rig.serve_tls("named");
    for (host, connects) in [("a.named.example", true), ("db.example", false)] {
        rig.compare(
            &format!("{TLS} sslmode=verify-full sslrootcert={{home}}/named.crt host={host}"),
            connects,
        );
    }
}

#[test]
fn a_certificate_that_is_revoked_or_has_expired_is_refused() {
    let Some(rig) = Rig::start() else { return };
    if rig.self_signed("authority", "authority", "").is_none() {
        return;
    }
    rig.write("index", "");
    rig.write("serial", "01");
    rig.write("number", "01");
    rig.write(
        "ca.conf",
        "[ca]\ndefault_ca = own\n[own]\ndatabase = index\nserial = serial\ncrlnumber = number\nnew_certs_dir = .\nunique_subject = no\n\
         certificate = authority.crt\nprivate_key = authority.key\ndefault_md = sha256\ndefault_days = 9\ndefault_crl_days = 9\n\
         policy = policy\nx509_extensions = leaf\n[policy]\ncommonName = supplied\n[leaf]\nbasicConstraints = CA:FALSE\n",
    );
    let ca = |arguments: &str| rig.openssl(&format!("ca -batch -config ca.conf {arguments}"));
    rig.openssl("req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -out own.csr -keyout own.key -subj /CN=*.db.example");
    ca("-in own.csr -out own.crt");
    ca("-gencrl -out empty.crl");
    ca("-revoke own.crt");
    ca("-gencrl -out revoked.crl");
    rig.serve_tls("own");
    let checked = format!("{TLS} sslmode=verify-full sslrootcert={{home}}/authority.crt");
    for (options, connects) in [
        ("host=a.db.example sslcrl={home}/empty.crl", true),
        ("host=a.b.db.example", false),
        ("host=a.db.example sslcrl={home}/revoked.crl", false),
    ] {
        rig.compare(&format!("{checked} {options}"), connects);
    }
    for (end, connects) in [("20990101000000Z", true), ("20010101000000Z", false)] {
        ca(&format!(
            "-selfsign -keyfile own.key -in own.csr -out own.crt -startdate 20000101000000Z -enddate {end}"
        ));
        rig.serve_tls("own");
        rig.compare(
            &format!("{TLS} sslmode=verify-ca sslrootcert={{home}}/own.crt"),
            connects,
        );
    }
}

#[test]
fn prefer_goes_on_without_tls_and_require_takes_a_certificate_of_version_1() {
    let Some(rig) = Rig::start() else { return };
    if rig.openssl("req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -out own.csr -keyout own.key -subj /CN=db").is_none() {
        return;
    }
    rig.openssl("x509 -req -in own.csr -signkey own.key -out own.crt");
    rig.server.write_file(
        "pg_hba.conf",
        "host postgres all 127.0.0.1/32 trust\nhostnossl template1 all 127.0.0.1/32 trust",
    );
    rig.serve_tls("own");
    for (options, connects) in [
        ("sslmode=require", true),
        (
            "sslmode=verify-full sslrootcert={home}/own.crt host=db",
            true,
        ),
        ("dbname=template1", true),
        ("dbname=template1 sslmode=require", false),
    ] {
        rig.compare(&format!("{TLS} {options}"), connects);
    }
    // The handshake itself fails.
    rig.server
        .reload_with("ssl_min_protocol_version", "TLSv1.3");
    rig.compare(&format!("{TLS} ssl_max_protocol_version=TLSv1.2"), true);
}
