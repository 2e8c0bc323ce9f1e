//! A real PgBouncer on loopback, in front of a test's Postgres.

use std::path::Path;

use crate::postgres_fixture::{Postgres, USER, free_port};
use crate::programs::{Process, tool};

pub struct PgBouncer {
    /// Of the database `postgres`.
    pub url: String,
    pub port: u16,
    _process: Process,
}

impl PgBouncer {
    /// `settings` are lines for its configuration. `None` if it is not installed.
    pub fn start(server: &Postgres, settings: &str) -> Option<Self> {
        let (program, port) = (tool("pgbouncer")?, free_port());
        let name = format!("pgbouncer-{port}.ini");
        let text = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user={USER}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n",
            server.port()
        );
        server.write_file(&name, &text);
        let mut process = Process::start(
            server
                .as_owner(Path::new(program.get_program()))
                .arg(format!("data/{name}")),
        );
        process.stderr.after("process up");
        Some(Self {
            url: format!("postgres://{USER}@127.0.0.1:{port}/postgres"),
            port,
            _process: process,
        })
    }
}
