use serde_json::{Value, json};

use crate::server::Server;
use crate::support::{eventually, example};

#[test]
fn with_no_options_it_does_what_its_header_shows() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(example("shop", &[]).current_dir(&folder));
    let mut client = server.connect();
    client.expect_ok(
        "POST /stock/tea",
        json!({"id": "1", "count": 100, "cents": 450}),
    );
    let order = |id, card, teas| {
        (
            "POST /customers/ada/orders",
            json!({"id": id, "card": card, "items": {"tea": teas}}),
        )
    };
    let mut checkout = |(route, cart): (&str, Value)| {
        std::iter::repeat_with(|| client.request(route, cart.clone()))
            .find(|(status, _)| *status != 202)
            .unwrap()
    };
    for _ in 0..2 {
        assert_eq!(
            checkout(order("a", "4242", 2)),
            (200, json!({"order": "ada:a", "cents": 900}))
        );
    }
    for (request, why) in [
        (order("a", "4242", 3), "another request"),
        (order("b", "declined", 1), "declined"),
        (order("c", "4242", 99), "too little"),
    ] {
        let (status, problem) = checkout(request);
        assert!(
            status == 409 && problem["error"].as_str().unwrap().contains(why),
            "{problem}"
        );
    }

    let mut statuses = server.connect().events("/orders/ada:d/status");
    let mut waiting = server.connect();
    let large = std::thread::spawn(move || {
        waiting
            .request("POST /customers/ada/orders", order("d", "4242", 50).1)
            .0
    });
    statuses
        .find(|status| status == "\"awaiting_approval\"")
        .unwrap();
    assert_eq!(
        client.expect_ok("GET /orders?status=awaiting_approval", Value::Null),
        json!({"orders": ["ada:d"], "next": null})
    );
    assert_eq!(
        client
            .request("GET /orders?status=shipped&after=00", Value::Null)
            .0,
        400
    );
    client.expect_ok("POST /orders/ada:d/approval", Value::Null);
    assert_eq!(statuses.next().unwrap(), "\"shipped\"");
    assert!([200, 202].contains(&large.join().unwrap()));
    eventually("the history is whole", || {
        client
            .expect_ok("GET /customers/ada/history?from=1", Value::Null)
            .as_array()
            .unwrap()
            .len()
            == 3
    });

    assert_eq!(client.expect_ok("DELETE /customers/ada", Value::Null), 4);
    assert_eq!(
        client.expect_ok("GET /customers/ada/history", Value::Null),
        json!([])
    );
    server.process.signal("TERM");
    assert!(server.process.finish().status.success());
}
