//! `chat_tcp` and `message_broker` with a certificate, against other programs' TLS.

use std::fs;
use std::io::{Read, Write};
use std::process::Command;

use tempfile::TempDir;

use crate::certificates::{Authority, Identity};
use crate::support::servers::{ANY_PORT, Socket};
use crate::support::{Process, example, run, tool};

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self::with(Authority::issue)
    }

    fn with(issue: impl FnOnce(&Authority) -> Identity) -> Self {
        let (files, authority) = (Self(tempfile::tempdir().unwrap()), Authority::new());
        let Identity { certificate, key } = issue(&authority);
        fs::write(files.path("ca"), authority.pem()).unwrap();
        fs::write(files.path("cert"), certificate.pem().replace('\n', "\r\n")).unwrap();
        fs::write(files.path("key"), key.serialize_pem()).unwrap();
        files
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}.pem", self.0.path().display())
    }

    fn serve(&self, name: &str) -> (Process, String) {
        let key = format!("--key={}", self.path("key"));
        let arguments = ["server", "--cert", &self.path("cert"), ANY_PORT, &key];
        let mut server = Process::start(&mut example(name, &arguments));
        let address = server.stdout.after("listening on ");
        (server, address)
    }
}

#[test]
fn openssl_chats_with_the_examples_own_client() {
    let Some(openssl) = tool("openssl") else {
        return;
    };
    let files = Files::new();
    let ((mut server, address), ca) = (files.serve("chat_tcp"), files.path("ca"));
    let guests = ["-tls1_2", "-tls1_3"].map(|version| {
        let mut command = Command::new(openssl.get_program());
        command.args(["s_client", "-quiet", "-verify_return_error", version]);
        let mut guest = Process::start(command.args(["-CAfile", &ca, "-connect", &address]));
        write!(guest.stdin(), "{version}\nhi\n").unwrap();
        assert_eq!(guest.stdout.after(version), ": hi");
        guest
    });

    let plain = Socket::connect(&address);
    plain.send("ada\nhello\n");
    server.stdout.after("the TLS handshake failed");
    (&plain.0).read_to_end(&mut Vec::new()).unwrap();

    let mut client = Process::start(&mut example("chat_tcp", &["client", &address, "--ca", &ca]));
    client.stdin().write_all(b"bob\nhello\n").unwrap();
    let finished = client.finish();
    assert!(
        finished.status.success() && finished.stdout == "bob: hello\n",
        "{finished:?}"
    );
    assert!(server.interrupt().status.success());
    // openssl fails if the stream ends without close_notify.
    for finished in guests.map(Process::finish) {
        assert!(
            finished.status.success() && finished.stdout.ends_with("bob: hello\n"),
            "{finished:?}"
        );
    }
}

#[test]
fn redis_cli_publishes_to_the_examples_own_client() {
    let Some(cli) = tool("redis-cli") else { return };
    let files = Files::new();
    let ((_server, address), ca) = (files.serve("message_broker"), files.path("ca"));
    let (host, port) = address.split_once(':').unwrap();
    let start = |arguments: &str| {
        let mut command = Command::new(cli.get_program());
        command.args(["-h", host, "-p", port, "--tls", "--cacert", &ca]);
        Process::start(command.args(arguments.split(' ')))
    };
    let mut theirs = start("subscribe news");
    theirs.stdout.after("1");
    let arguments = ["client", &address, "news", "--ca", &ca];
    let mut ours = Process::start(&mut example("message_broker", &arguments));
    ours.stderr.after("subscribed to news");
    let text = "x".repeat(100_000);
    assert_eq!(
        start(&format!("publish news {text}")).finish().stdout,
        "2\n"
    );
    theirs.stdout.after(&text);
    assert!(ours.stdout.after("news: ") == text);
}

#[test]
fn a_client_gives_up_on_an_expired_certificate() {
    let files = Files::with(|authority| authority.issue_until(2001));
    for (name, channels) in [("chat_tcp", &[][..]), ("message_broker", &["news"])] {
        let ((_server, address), ca) = (files.serve(name), files.path("ca"));
        let finished = run(
            name,
            &[&["client", &address, "--ca", &ca], channels].concat(),
        );
        assert!(
            !finished.status.success() && finished.stderr.contains("expired"),
            "{finished:?}"
        );
    }
}

#[test]
fn a_mistake_in_the_options_is_named() {
    let (files, other) = (Files::new(), Files::new());
    let [cert, key, missing] = ["cert", "key", "missing"].map(|name| files.path(name));
    let cases: [(&[&str], _); 5] = [
        (&["--cert", &cert], "together"),
        (&["--cert", &cert, "--key"], "--key needs a file"),
        (&["--cert", &missing, "--key", &key], "missing.pem"),
        (
            &["--cert", &key, "--key", &cert],
            "holds no PEM certificate",
        ),
        (
            &["--cert", &cert, "--key", &other.path("key")],
            "cannot use",
        ),
    ];
    for (options, words) in cases {
        let finished = run("chat_tcp", &[&["server", ANY_PORT], options].concat());
        assert!(
            !finished.status.success() && finished.stderr.contains(words),
            "{finished:?}"
        );
    }
}
