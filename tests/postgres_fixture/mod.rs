//! A real Postgres on loopback, in a temporary folder. It needs only the standard library, so that any test binary or
//! benchmark can include it with `#[path]`.

#![allow(dead_code, reason = "each binary uses a part of this")]

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, thread};

/// It may do everything, and needs no password. Every other user needs one.
pub const USER: &str = "qb";
/// Postgres refuses to run as root.
const NOBODY: u32 = 65534;

/// Stops the server and removes its folder when its input closes, which it does however this process ends.
const JANITOR: &str = r#"read -r _; "$0" stop --pgdata "$1/data" --mode immediate; rm -rf "$1""#;

pub struct Postgres {
    programs: PathBuf,
    folder: PathBuf,
    port: u16,
    is_root: bool,
    janitor: Option<Child>,
    schemas: AtomicU32,
}

impl Postgres {
    /// A server of the caller's own, which does not sync to disk: its data survives `kill`, but no power cut.
    ///
    /// Without Postgres it says that the test is skipped and gives `None`, or panics if `QB_REQUIRE_TOOLS` is set.
    pub fn start() -> Option<Self> {
        Self::start_with(&[])
    }

    /// With more lines for `postgresql.conf`, such as `fsync = on`.
    pub fn start_with(settings: &[&str]) -> Option<Self> {
        Some(Self::launch(programs()?, settings, None))
    }

    /// One server for all the tests of a binary that do not stop it.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        let programs = programs()?;
        Some(SHARED.get_or_init(|| Self::launch(programs, &[], None)))
    }

    /// A second server with the data that this one has now, as a standby has after its promotion.
    pub fn fork(&self, port: u16) -> Self {
        Self::launch(self.programs.clone(), &[], Some((self, port)))
    }

    fn launch(programs: PathBuf, settings: &[&str], fork: Option<(&Self, u16)>) -> Self {
        let folder = env::temp_dir().join(format!("qb-postgres-{:016x}", random()));
        fs::create_dir(&folder).unwrap();
        let mut server = Self {
            is_root: fs::metadata(&folder).unwrap().uid() == 0,
            programs,
            folder,
            port: 0,
            janitor: None,
            schemas: AtomicU32::new(0),
        };
        server.hand_over(&server.folder, 0o700);
        let mut janitor = server.as_owner("/bin/sh".as_ref());
        janitor
            .args(["-c", JANITOR])
            .arg(server.programs.join("pg_ctl"))
            .arg(&server.folder);
        // In a group of its own, it outlives a Ctrl-C.
        janitor
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        server.janitor = Some(janitor.spawn().unwrap());

        let (program, options) = match fork {
            None => ("initdb", "--no-locale --encoding=UTF8 --auth=trust".into()),
            Some((original, _)) => (
                "pg_basebackup",
                format!(
                    "--checkpoint=fast --host=127.0.0.1 --port={}",
                    original.port
                ),
            ),
        };
        let mut make = server.as_owner(&server.programs.join(program));
        make.args(options.split(' '))
            .args(["--no-sync", "--username", USER, "--pgdata=data"]);
        output(&mut make).unwrap();
        let access = format!(
            "host all,replication {USER} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        );
        server.write_file("pg_hba.conf", &access);
        let defaults = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nshared_buffers = 64MB\n";
        server.write_file(
            "postgresql.conf",
            &(defaults.to_owned() + &settings.join("\n")),
        );
        for tries_left in (0..5).rev() {
            server.port = fork.map_or_else(free_port, |(_, port)| port);
            match server.try_resume() {
                Ok(()) => break,
                Err(error) => assert!(tries_left > 0, "{error}"),
            }
        }
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Only the server's user can write to it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The URL of a new, empty schema. More options can follow, each after an `&`.
    pub fn new_url(&self) -> String {
        let schema = format!("store_{}", self.schemas.fetch_add(1, Ordering::Relaxed));
        let url = format!(
            "postgres://{USER}@127.0.0.1:{}/postgres?options=-csearch_path%3D{schema}",
            self.port
        );
        self.sql(&url, &format!("CREATE SCHEMA {schema}"));
        url
    }

    /// The same store, by way of a proxy on another port.
    pub fn by_way_of(&self, url: &str, port: u16) -> String {
        url.replacen(&format!(":{}/", self.port), &format!(":{port}/"), 1)
    }

    /// Runs statements, and gives a line for each row, with `|` between its values.
    pub fn sql(&self, url: &str, statements: &str) -> String {
        output(self.psql(url).args(["--command", statements])).unwrap()
    }

    pub fn psql(&self, url: &str) -> Command {
        let mut psql = self.client("psql");
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
            url,
        ]);
        psql
    }

    /// Runs `sql` in a session that stays open until its input is closed, as `wait` does.
    pub fn open_session(&self, url: &str, sql: &str) -> Child {
        let mut psql = self.psql(url);
        let session = psql
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        writeln!(session.stdin.as_ref().unwrap(), "{sql}").unwrap();
        session
    }

    /// One of Postgres's programs, such as `pg_dump`.
    pub fn client(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.env_clear().env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// Writes a file that only the server can read, in its data folder. Settings are read again by `restart`.
    pub fn write_file(&self, name: &str, text: &str) {
        let path = self.folder.join("data").join(name);
        fs::write(&path, text).unwrap();
        self.hand_over(&path, 0o600);
    }

    /// Changes a setting, and returns when the server has told its sessions.
    pub fn reload_with(&self, name: &str, value: &str) {
        let url = format!("postgres://{USER}@127.0.0.1:{}/postgres", self.port);
        self.sql(&url, &format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.control(&["reload"]).unwrap();
        while self.sql(&url, &format!("SHOW {name}")) != value {}
    }

    /// Ends the connections, and shuts down in order.
    pub fn stop(&self) {
        self.control(&["stop", "--mode=fast"]).unwrap();
    }

    /// Ends as a crash would, so the next start recovers from the write-ahead log.
    pub fn kill(&self) {
        self.control(&["stop", "--mode=immediate"]).unwrap();
    }

    /// Starts it again on the same port, and waits until it takes connections.
    pub fn resume(&self) {
        self.try_resume().unwrap_or_else(|error| panic!("{error}"));
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }

    fn try_resume(&self) -> Result<(), String> {
        self.control(&["start", "--log=log", &format!("--options=-p {}", self.port)])
            .map_err(|error| error + &self.log())
    }

    fn control(&self, arguments: &[&str]) -> Result<(), String> {
        let mut pg_ctl = self.as_owner(&self.programs.join("pg_ctl"));
        output(pg_ctl.args(arguments).args(["--wait", "--pgdata=data"])).map(drop)
    }

    /// Runs a program as the server's user, in the server's folder.
    pub fn as_owner(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("LC_ALL", "C");
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn hand_over(&self, path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        if self.is_root {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(janitor) = &mut self.janitor {
            // Waiting closes its input.
            _ = janitor.wait();
        }
    }
}

fn output(command: &mut Command) -> Result<String, String> {
    let output = command
        .output()
        .map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end()
        .to_owned())
}

fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// Below the ports that the system gives out, so that no other socket takes it while the server is down.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| 12_000 + (random() % 20_000) as u16)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// The folder in `QB_POSTGRES_BIN`, or else that of the newest of Debian's versions, or else one on the path.
fn programs() -> Option<PathBuf> {
    if let Some(folder) = env::var_os("QB_POSTGRES_BIN") {
        return Some(folder.into());
    }
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let mut folders: Vec<_> = versions
        .flatten()
        .map(|version| version.path().join("bin"))
        .collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let found = folders
        .into_iter()
        .find(|folder| folder.join("initdb").is_file());
    if found.is_none() {
        assert!(
            env::var_os("QB_REQUIRE_TOOLS").is_none(),
            "Postgres is not installed, and QB_REQUIRE_TOOLS is set"
        );
        let test = thread::current();
        let notice = format!(
            "SKIPPED {}: Postgres is not installed\n",
            test.name().unwrap_or("a test")
        );
        // Unlike `eprintln!`, this is not captured by the test harness.
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    found
}
