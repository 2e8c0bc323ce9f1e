//! The wire format, as a NATS client with no qb in it sees it.

use async_nats::{Client, HeaderMap};
use futures_util::StreamExt;
use qb_runtime::ask::{Ask, BoxAsk};
use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::{AskErrorKind, DeadLetterReason};
use serde_json::{Value, json};

use crate::nats_fixture::{Node, Numbered, Order, Server, echo};
use crate::requests::assert_fails;
use crate::support::servers::Socket;
use crate::support::{PATIENCE, eventually};

/// The error code, if there is one, and the body.
async fn request(
    client: &Client,
    subject: &'static str,
    payload: impl Into<Vec<u8>>,
) -> (Option<String>, Value) {
    let reply = client
        .request(subject, payload.into().into())
        .await
        .unwrap();
    let code = reply
        .headers
        .and_then(|headers| Some(headers.get("Nats-Service-Error-Code")?.to_string()));
    (code, serde_json::from_slice(&reply.payload).unwrap())
}

#[tokio::test]
async fn a_plain_client_asks_an_exported_actor_and_gets_json() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let served = node.serve();
    let client = async_nats::connect(server.url()).await.unwrap();
    assert_eq!(
        request(&client, "order", r#"{"Echo": "hello"}"#).await,
        (None, json!("hello"))
    );
    assert_eq!(served.next_note(), "hello");
    assert_eq!(
        request(&client, "note", r#""no reply type""#).await,
        (None, Value::Null)
    );
    assert_eq!(served.next_note(), "no reply type");

    let (code, error) = request(&client, "order", r#"{"Panic": "oops"}"#).await;
    assert_eq!(code.unwrap(), "500");
    assert_eq!(
        (&error["kind"], &error["parts"]),
        (&json!("Failed"), &json!([]))
    );
    assert_eq!(
        (&error["failure"]["message"], &error["failure"]["is_panic"]),
        (&json!("oops"), &json!(true))
    );
}

#[tokio::test]
async fn a_malformed_request_fails_alone() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    node.serve();
    let client = async_nats::connect(server.url()).await.unwrap();
    for payload in [
        &b""[..],
        b"{",
        b"\xff\x00",
        br#"{"Echo": 1}"#,
        br#""Unknown""#,
        &[b'['; 100_000],
    ] {
        client
            .publish("order", payload.to_vec().into())
            .await
            .unwrap();
        let (code, error) = request(&client, "order", payload).await;
        assert_eq!(
            (code.unwrap().as_str(), &error["kind"]),
            ("400", &json!("Refused"))
        );
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .contains("not the JSON of Order"),
            "{error}"
        );
    }
    assert_eq!(
        request(&client, "order", r#"{"Fill": 2}"#).await,
        (None, json!("xx"))
    );
}

#[tokio::test]
async fn an_import_asks_a_plain_responder() {
    let Some(server) = Server::start() else {
        return;
    };
    let client = async_nats::connect(server.url()).await.unwrap();
    let mut requests = client.subscribe("order").await.unwrap();
    // The answer to this shows that the server has seen the subscription.
    client.request("nobody", "".into()).await.unwrap_err();
    let node = Node::join(&server);
    let orders = node.bridge.import::<Order>("order");

    let mut ask_and_answer = async |error: Option<&str>, body: &'static str| {
        let answer = async {
            let request = requests.next().await.unwrap();
            assert_eq!(request.payload, r#"{"Echo":"hello"}"#);
            let mut headers = HeaderMap::new();
            error.inspect(|error| headers.insert("Nats-Service-Error", *error));
            client
                .publish_with_headers(request.reply.unwrap(), headers, body.into())
                .await
                .unwrap();
        };
        tokio::join!(orders.ask(echo("hello")).into_future(), answer).0
    };
    assert_fails(
        ask_and_answer(None, "<html>").await,
        AskErrorKind::Uncertain,
        &["not the JSON of String"],
    );
    assert_fails(
        ask_and_answer(Some("out of stock"), "").await,
        AskErrorKind::Refused,
        &["out of stock"],
    );
    let busy = r#"{"kind": "Overloaded", "message": "come back later"}"#;
    assert_fails(
        ask_and_answer(Some("busy"), busy).await,
        AskErrorKind::Overloaded,
        &["come back later"],
    );
    assert_eq!(ask_and_answer(None, r#""hi""#).await.unwrap(), "hi");
}

#[tokio::test]
async fn an_export_is_confirmed_under_no_echo_and_beside_a_client_that_hears_everything() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let scribe = node.serve().scribe.recipient::<Order>();
    let no_echo =
        Bridge::connect_with(&node.engine, &server.url(), ConnectOptions::new().no_echo()).unwrap();
    no_echo.export("quiet", scribe).unwrap();

    let client = async_nats::connect(server.url()).await.unwrap();
    let _everything = client.subscribe(">").await.unwrap();
    assert_eq!(
        request(&client, "quiet", r#"{"Fill": 1}"#).await,
        (None, json!("x"))
    );
    node.bridge.export("overheard", scribe).unwrap();
    assert_eq!(
        request(&client, "overheard", r#"{"Fill": 2}"#).await,
        (None, json!("xx"))
    );
}

#[tokio::test]
async fn a_plain_subscriber_gets_a_long_series_as_bare_json_and_acknowledges_nothing() {
    let Some(server) = Server::start() else {
        return;
    };
    let client = async_nats::connect(server.url()).await.unwrap();
    let mut messages = client.subscribe("events").await.unwrap();
    client.request("nobody", "".into()).await.unwrap_err();
    let node = Node::join(&server);
    let events = node.bridge.import::<Numbered>("events");
    // This is several windows of flow control.
    let count = 500;
    let send = async {
        for number in 0..count {
            events
                .send_async(Numbered::new(number, 10_000))
                .await
                .unwrap();
        }
    };
    let receive = async {
        for number in 0..count {
            let message = messages.next().await.unwrap();
            assert_eq!(
                message.payload,
                format!(r#"[{number},"{}"]"#, "x".repeat(10_000))
            );
            assert_eq!((message.headers, message.reply), (None, None));
        }
    };
    tokio::time::timeout(PATIENCE, async { tokio::join!(send, receive) })
        .await
        .unwrap();
}

#[tokio::test]
async fn only_a_request_with_a_deadline_has_a_header() {
    let Some(server) = Server::start() else {
        return;
    };
    let client = async_nats::connect(server.url()).await.unwrap();
    let mut requests = client.subscribe("order").await.unwrap();
    client.request("nobody", "".into()).await.unwrap_err();
    let node = Node::join(&server);
    let orders = node.bridge.import::<Order>("order");
    let mut headers_of = async |asked: BoxAsk<String>| {
        let answer = async {
            let request = requests.next().await.unwrap();
            client
                .publish(request.reply.unwrap(), r#""hi""#.into())
                .await
                .unwrap();
            request.headers
        };
        let (reply, headers) = tokio::join!(asked.into_future(), answer);
        assert_eq!(reply.unwrap(), "hi");
        headers
    };
    assert_eq!(headers_of(orders.ask(echo("")).boxed()).await, None);
    assert_eq!(
        headers_of(orders.ask(echo("")).timeout(PATIENCE).boxed()).await,
        None
    );
    let headers = headers_of(orders.ask(echo("")).deadline(PATIENCE).boxed())
        .await
        .unwrap();
    let left: u64 = headers
        .get("Qb-Time-Left-Ms")
        .unwrap()
        .as_str()
        .parse()
        .unwrap();
    assert!((30_000..=60_000).contains(&left), "{left}");
    // The server's limit counts headers too, and it would close the connection.
    let largest = echo("x".repeat((1 << 20) - r#"{"Echo":""}"#.len()));
    assert_eq!(
        headers_of(orders.ask(largest).deadline(PATIENCE).boxed()).await,
        None
    );
}

#[tokio::test]
async fn a_plain_client_may_set_a_deadline_and_a_bad_one_is_ignored() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    let served = node.serve();
    let client = async_nats::connect(server.url()).await.unwrap();
    for (left, is_expired) in [
        ("0", true),
        ("60000", false),
        ("soon", false),
        ("-1", false),
        ("18446744073709551615", false),
    ] {
        let mut headers = HeaderMap::new();
        headers.insert("Qb-Time-Left-Ms", left);
        let reply = client
            .request_with_headers("order", headers, r#"{"Echo":"x"}"#.into())
            .await
            .unwrap();
        let body: Value = serde_json::from_slice(&reply.payload).unwrap();
        if is_expired {
            assert_eq!(body["kind"], "TimedOut");
            assert_eq!(
                node.next_dead_letter(),
                ("Order", DeadLetterReason::Expired)
            );
        } else {
            assert_eq!(body, "x", "{left}");
        }
    }
    assert_eq!(served.notes.try_iter().count(), 4);
}

#[test]
fn a_header_that_is_not_utf8_costs_a_counted_reconnection_and_not_the_export() {
    let Some(server) = Server::start() else {
        return;
    };
    let node = Node::join(&server);
    node.serve();
    let socket = Socket::connect(server.url().trim_start_matches("nats://"));
    socket.send("CONNECT {\"headers\":true,\"verbose\":false}\r\n");
    socket.send(b"HPUB note 18 20\r\nNATS/1.0\r\nA: \xff\r\n\r\n\"\"\r\n");
    eventually("the bridge reconnects", || {
        node.bridge.stats().reconnects() == 1
    });
    assert_eq!(
        node.bridge
            .import("order")
            .ask(echo("next"))
            .wait()
            .unwrap(),
        "next"
    );
}
