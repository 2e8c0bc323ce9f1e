use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use crate::support::servers::{ANY_PORT, Socket, server};
use crate::support::{Process, example, tool};

const BROKER: &str = "message_broker";
const SUBSCRIBED: &str = "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n";

#[test]
fn commands_work_inline_pipelined_split_and_in_any_case() {
    let (server, address) = server(BROKER, ANY_PORT);
    let [reader, writer] = [(); 2].map(|()| Socket::connect(&address));
    reader
        .send("SubScribe news\r\n\r\nping\n")
        .expect(SUBSCRIBED);
    reader.expect("*2\r\n$4\r\npong\r\n$0\r\n\r\n");
    for byte in b"*3\r\n$7\r\nPUBLISH\r\n$4\r\nnews\r\n$4\r\na\r\nb" {
        writer.send([*byte]);
        reader
            .send("ping\n")
            .expect("*2\r\n$4\r\npong\r\n$0\r\n\r\n");
    }
    writer
        .send("\r\npublish news \"c d\"\npublish sport x\n")
        .expect(":1\r\n:1\r\n:0\r\n");
    reader.expect("*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$4\r\na\r\nb\r\n");
    reader.expect("*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$3\r\nc d\r\n");
    reader
        .send("unsubscribe\n")
        .expect("*3\r\n$11\r\nunsubscribe\r\n$4\r\nnews\r\n:0\r\n");
    writer
        .send("publish news x\npublish news\n*1\r\n$3\r\na\r\n\r\nPING\nquit\nPING\n")
        .expect_last(
            ":0\r\n-ERR wrong number of arguments for 'publish' command\r\n\
         -ERR unknown command 'a\\r\\n'\r\n+PONG\r\n+OK\r\n",
        );
    assert!(server.interrupt().status.success());
}

#[test]
fn bad_clients_cost_only_their_own_connections_in_bounded_memory() {
    let (mut server, address) = server(BROKER, ANY_PORT);
    let [huge, endless, deaf, writer] = [(); 4].map(|()| Socket::connect(&address));
    huge.send("*1\r\n$99999999999\r\n")
        .expect_last("-ERR Protocol error: invalid bulk length\r\n");
    endless.send("x".repeat(1024 * 1024)).expect_last("");
    server.stderr.after("read limit");

    deaf.send("subscribe news\n").expect(SUBSCRIBED);
    let publish = format!(
        "*3\r\n$7\r\npublish\r\n$4\r\nnews\r\n$65536\r\n{}\r\n",
        "x".repeat(65536)
    );
    let mut answer = [0; 4];
    for _ in 0..2048 {
        (&writer.send(&publish).0).read_exact(&mut answer).unwrap();
    }
    server.stderr.after("did not read");
    writer.send("ping\n").expect("+PONG\r\n");
    if cfg!(target_os = "linux") {
        assert!(server.resident_kib() < 64 * 1024);
    }
}

/// The words as a RESP array.
fn array(words: &[&str]) -> String {
    let bulk = |word: &&str| format!("${}\r\n{word}\r\n", word.len());
    let body: String = words.iter().map(bulk).collect();
    format!("*{}\r\n{body}", words.len())
}

fn confirmation(command: &str, channel: &str, count: usize) -> String {
    let words = array(&[command, channel]).replacen("*2", "*3", 1);
    format!("{words}:{count}\r\n")
}

#[test]
fn one_command_may_name_all_the_channels_that_a_client_may_have() {
    let (_server, address) = server(BROKER, ANY_PORT);
    let channels: Vec<_> = (0..10_000).map(|number| format!("c{number}")).collect();
    let mut words = vec!["subscribe"];
    words.extend(channels.iter().map(String::as_str));
    for command in [array(&words), words.join(" ") + "\n"] {
        let client = Socket::connect(&address);
        client.send(command);
        for (channel, count) in channels.iter().zip(1..) {
            client.expect(&confirmation("subscribe", channel, count));
        }
        client.send("subscribe c7 more\n");
        client.expect(&confirmation("subscribe", "c7", 10_000));
        client.expect("-ERR a client may have 10000 channels");
    }
}

#[test]
fn fifty_silent_subscribers_share_one_bound_and_a_reader_misses_nothing() {
    let (mut server, address) = server(BROKER, ANY_PORT);
    let subscriber = || {
        let socket = Socket::connect(&address);
        socket.send("subscribe news\n").expect(SUBSCRIBED);
        socket
    };
    let silent = [(); 50].map(|()| subscriber());
    let (reader, writer) = (subscriber(), Socket::connect(&address));
    let text = "x".repeat(64 * 1024);
    let [publish, message] = ["publish", "message"].map(|kind| array(&[kind, "news", &text]));
    let mut answers = BufReader::new(&writer.0).lines();
    // 15 MiB for each, which is under the limit of one connection.
    for _ in 0..240 {
        writer.send(&publish);
        answers.next().unwrap().unwrap();
        reader.expect(&message);
    }
    if cfg!(target_os = "linux") {
        let resident = server.resident_kib();
        assert!(resident < 192 * 1024, "{resident} KiB");
    }
    server.stderr.after("too far behind");
    let received = std::io::read_to_string(&silent[0].0).unwrap();
    assert_eq!(
        received.trim_start_matches(&message),
        "-ERR too far behind; read faster, and connect again\r\n"
    );
}

#[test]
fn the_subscriptions_of_all_clients_share_one_bound() {
    const NO_ROOM: &str = "-ERR the server has no room for more subscriptions";
    let (server, address) = server(BROKER, ANY_PORT);
    let channel = |client: usize, number: usize| format!("{client:512}{number:512}");
    // Subscribes to long names, 500 at a time, and says whether the server took 10,000.
    let is_served = |socket: &Socket, client: usize| {
        (0..10_000).step_by(500).all(|first| {
            let subscribe = |number| array(&["subscribe", &channel(client, number)]);
            socket.send((first..first + 500).map(subscribe).collect::<String>() + "ping\n");
            let mut lines = BufReader::new(&socket.0).lines().map(Result::unwrap);
            let answers = lines.by_ref().take_while(|line| line != "pong");
            let refusals = answers.filter(|line| line == NO_ROOM).count();
            assert!(lines.take(2).eq(["$0", ""]));
            refusals == 0
        })
    };
    let clients = [(); 6].map(|()| Socket::connect(&address));
    let served = clients
        .iter()
        .zip(0..)
        .take_while(|(socket, client)| is_served(socket, *client));
    assert_eq!(served.count(), 5);
    if cfg!(target_os = "linux") {
        let resident = server.resident_kib();
        assert!(resident < 192 * 1024, "{resident} KiB");
    }

    let (old, new) = (channel(0, 0), channel(6, 0));
    clients[0].send(array(&["unsubscribe", &old]) + &array(&["subscribe", &new]));
    clients[0].expect(&confirmation("unsubscribe", &old, 9_999));
    clients[0].expect(&confirmation("subscribe", &new, 10_000));
}

#[test]
fn the_client_subscribes_again_after_the_server_is_killed_and_restarted() {
    let (mut first, address) = server(BROKER, ANY_PORT);
    let mut client = Process::start(&mut example(BROKER, &["client", &address, "news"]));
    client.stderr.after("subscribed to news");
    first.kill();
    client.stderr.after("reconnecting");
    let _second = server(BROKER, &address);
    client.stderr.after("subscribed to news");
    Socket::connect(&address)
        .send("publish news back\n")
        .expect(":1\r\n");
    assert_eq!(client.stdout.after("news: "), "back");
    assert!(client.interrupt().status.success());
}

#[test]
fn redis_cli_and_redis_benchmark_work_with_it() {
    let (Some(cli), Some(benchmark)) = (tool("redis-cli"), tool("redis-benchmark")) else {
        return;
    };
    let (_server, address) = server(BROKER, ANY_PORT);
    let (host, port) = address.split_once(':').unwrap();
    let start = |tool: &Command, arguments: &str| {
        let mut command = Command::new(tool.get_program());
        Process::start(
            command
                .args(["-h", host, "-p", port])
                .args(arguments.split(' ')),
        )
    };
    assert_eq!(start(&cli, "ping").finish().stdout, "PONG\n");
    let mut subscriber = start(&cli, "subscribe news");
    subscriber.stdout.after("1");
    assert_eq!(start(&cli, "publish news hello").finish().stdout, "1\n");
    subscriber.stdout.after("hello");

    let load = start(&benchmark, "-q -n 800 -c 5 -P 16 publish news load").finish();
    assert!(
        load.status.success() && load.stdout.contains("requests per second"),
        "{load:?}"
    );
    (0..800).for_each(|_| drop(subscriber.stdout.after("load")));
}
