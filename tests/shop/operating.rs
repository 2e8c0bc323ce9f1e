//! An operator finds an order that is stuck, and undoes it.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::postgres_fixture::Postgres;
use crate::server::Server;
use crate::support::servers::nats_server;
use crate::support::{eventually, example};

/// The commands are built beside the folder of the examples.
fn output_of(program: &str, arguments: &[&str]) -> String {
    let mut command: Command = example(&format!("../{program}"), arguments);
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the hosts.
fn undo_a_stuck_order(store: &str, options: &[&str], hosts: usize) -> Vec<Server> {
    let folder = tempfile::tempdir().unwrap();
    let socket = |host: usize| format!("{}/{host}.sock", folder.path().display());
    let start = |host| Server::start(example("shop", options).args(["--console", &socket(host)]));
    let hosts = Vec::from_iter((0..hosts).map(start));
    let mut client = hosts[0].connect();
    eventually("the stock is there", || {
        hosts[0]
            .connect()
            .request(
                "POST /stock/tea",
                json!({"id": "1", "count": 10, "cents": 450}),
            )
            .0
            == 200
    });
    client.request(
        "POST /customers/ada/orders",
        json!({"id": "a", "card": "stuck", "items": {"tea": 2}}),
    );

    let top = || output_of("qb-top", &["--once", &socket(hosts.len() - 1)]);
    eventually("qb-top begins with the step", || {
        top().starts_with("FAILING  checkout of orders/ada:a at \"charge\": ")
    });
    let screen = top();
    assert!(
        screen.contains("502 Bad Gateway") && screen.contains("last commit"),
        "{screen}"
    );
    assert_eq!(
        screen.contains("3 hosts") && screen.contains("this one"),
        hosts.len() == 3,
        "{screen}"
    );
    let run = output_of("qb-store", &[store, "show", "orders/ada:a"]);
    assert!(
        run.contains("is failing at \"charge\"") && run.contains("done: 900"),
        "{run}"
    );
    assert!(output_of("qb-store", &[store, "stuck"]).contains("\norders/ada:a "));

    output_of("qb-store", &[store, "cancel", "orders/ada:a", "--yes"]);
    let get = |path: &str| {
        hosts[0]
            .connect()
            .request(&format!("GET {path}"), Value::Null)
            .1
    };
    eventually("it is undone", || {
        get("/orders/ada:a")["status"] == "undone"
    });
    assert_eq!(get("/stock/tea")["available"], 10);
    hosts
}

#[test]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let file = format!("{}/shop.db", folder.path().display());
    undo_a_stuck_order(&file, &["--sqlite", &file], 1);
}

fn series_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with("qb_")).collect()
}

#[test]
fn on_three_hosts_which_have_each_series_of_the_dashboard_and_the_alerts() {
    let (Some(postgres), Some((_nats, nats_url))) = (Postgres::start(), nats_server()) else {
        return;
    };
    let database = postgres.new_url();
    let hosts = undo_a_stuck_order(
        &database,
        &["--postgres", &database, "--nats", &nats_url],
        3,
    );

    let dashboard = include_str!("../../monitoring/dashboard.json");
    assert!(serde_json::from_str::<Value>(dashboard).unwrap()["panels"].is_array());
    let named = &series_in(dashboard) | &series_in(include_str!("../../monitoring/alerts.yml"));
    assert!(named.len() > 15, "{named:?}");
    // Only the order's host has had a failure to count.
    let scrape = |host: &Server| {
        host.connect()
            .expect_ok("GET /metrics", Value::Null)
            .as_str()
            .unwrap()
            .to_owned()
    };
    eventually("every series is there", || {
        let scraped = String::from_iter(hosts.iter().map(scrape));
        let missing = &named - &series_in(&scraped);
        println!("missing: {missing:?}");
        missing.is_empty() && scraped.contains(r#"qb_cluster_hosts{cluster="shop"} 3"#)
    });
}
