//! W3C trace context, as an OpenTelemetry exporter sees it.

#[allow(unused_imports)]
#[path = "examples/support/mod.rs"]
mod support;

#[path = "../examples/shop/customer.rs"]
mod customer;
#[path = "../examples/shop/office.rs"]
mod office;
#[path = "../examples/shop/order.rs"]
mod order;
#[path = "../examples/shop/provider.rs"]
mod provider;
#[allow(dead_code)]
#[path = "../examples/shop/shop.rs"]
mod shop;
#[path = "../examples/shop/stock.rs"]
mod stock;

#[path = "postgres_fixture/mod.rs"]
mod postgres_fixture;
#[allow(dead_code)]
#[path = "durable/stores.rs"]
mod stores;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use opentelemetry::trace::{TraceContextExt, TraceId, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;
use qb_runtime::testkit::{Sim, SimCluster};
use qb_runtime::{BoxAsk, Cluster};
use serde::{Deserialize, Serialize};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use self::order::{OrderCalls, OrderCheckout, Status};
use self::provider::Provider;
use self::shop::{Home, Shop};
use self::stock::StockCalls;
use self::support::PATIENCE;
use self::support::servers::nats_server;

const SECOND: Duration = Duration::from_secs(1);

static EXPORTER: LazyLock<InMemorySpanExporter> = LazyLock::new(|| {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(exporter.clone())
        .build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    tracing_subscriber::registry()
        .with(LevelFilter::INFO)
        .with(layer)
        .init();
    exporter
});

fn current_trace() -> TraceId {
    Span::current().context().span().span_context().trace_id()
}

fn in_new_trace(work: impl FnOnce()) -> TraceId {
    LazyLock::force(&EXPORTER);
    let _request = tracing::info_span!("request").entered();
    work();
    current_trace()
}

fn spans_of(trace: TraceId) -> BTreeSet<String> {
    let spans = EXPORTER.get_finished_spans().unwrap().into_iter();
    spans
        .filter(|span| span.span_context.trace_id() == trace)
        .map(|span| span.name.into_owned())
        .collect()
}

/// Tells in which trace it is called.
struct Bank {
    is_up: bool,
    calls: mpsc::Sender<(bool, TraceId)>,
}

impl Provider for Bank {
    fn charge(&self, _: String, _: String, _: u64) -> BoxAsk<bool> {
        let (is_up, calls) = (self.is_up, self.calls.clone());
        let charge = async move {
            calls.send((is_up, current_trace())).unwrap();
            is_up.then_some(true).ok_or("the bank is down")
        };
        ask::try_future(charge).boxed()
    }

    fn refund(&self, _: String) -> BoxAsk<()> {
        ask::ready(()).boxed()
    }
}

fn checkout() -> OrderCheckout {
    OrderCheckout {
        customer: "ada".to_owned(),
        card: "4242".to_owned(),
        items: [("tea".to_owned(), 2)].into(),
    }
}

#[test]
fn one_trace_has_a_checkout_across_two_hosts_and_a_restart() {
    let (sim, (calls, called)) = (
        SimCluster::new(1, Cluster::builder("shop").lease(SECOND)),
        mpsc::channel(),
    );
    let start = |is_up| {
        let (host, bank) = (
            sim.add_host_with(Engine::builder().follow_spans().on_failure(|_| ())),
            Bank {
                is_up,
                calls: calls.clone(),
            },
        );
        let shop = Shop::start(
            &host,
            &Home::Cluster(host.cluster().clone()),
            Arc::new(bank),
        )
        .unwrap();
        (host, shop)
    };
    let hosts = [start(false), start(false)];
    sim.advance(2 * SECOND);
    sim.run(hosts[0].1.stock.get("tea").supply(100, 1)).unwrap();
    let keys = Vec::from_iter((0..8).map(|key| {
        (
            key,
            in_new_trace(|| hosts[0].1.orders.get(key).send(checkout())),
        )
    }));
    sim.advance(SECOND);
    // This span is made where a request arrives from another host.
    let &(key, trace) = keys
        .iter()
        .find(|(_, trace)| spans_of(*trace).contains("orders checkout"))
        .unwrap();
    hosts.iter().for_each(|(host, _)| host.crash());
    let (_host, shop) = start(true);
    sim.advance(10 * SECOND);

    assert_eq!(
        sim.run(shop.orders.get(key).status()).unwrap(),
        Status::Shipped
    );
    let charges = BTreeSet::from_iter(
        called
            .try_iter()
            .filter(|call| call.1 == trace)
            .map(|call| call.0),
    );
    assert_eq!(
        charges,
        [false, true].into(),
        "it was tried before and after the restart"
    );
    let spans = spans_of(trace);
    for name in [
        "request",
        "checkout reserve",
        "stock reserve",
        "checkout charge",
        "checkout ship",
        "stock ship",
        "customers record",
    ] {
        assert!(spans.contains(name), "{name} is not among {spans:?}");
    }
}

#[actor]
struct Relay(u64, qb_runtime::Entities<Relay>);

#[actor(durable = self.0)]
impl Relay {
    #[call(wire)]
    fn pass(&mut self, to: u64) -> () {
        self.1.get(to).count();
    }

    #[call(wire)]
    fn count(&mut self) {
        self.0 += 1;
    }
}

#[test]
fn a_stored_event_keeps_its_trace_in_every_store_and_takes_on_no_other() {
    stores::on_every_store(|store| {
        let start = || Sim::from_builder(1, Engine::builder().follow_spans());
        let sim = start();
        let later = sim
            .entities::<Relay>("later")
            .store(store)
            .reserve()
            .unwrap();
        let targets = later.entities();
        let first = sim
            .entities("first")
            .store(store)
            .start(move |_| Relay(0, targets.clone()))
            .unwrap();
        let trace = in_new_trace(|| sim.run(first.get(0).pass(1)).unwrap());
        sim.run(first.get(0).pass(2)).unwrap();
        sim.crash();
        drop((sim, later, first));
        assert!(!spans_of(trace).contains("later count"));

        let sim = start();
        let other = in_new_trace(|| {
            _ = sim
                .entities("later")
                .store(store)
                .start(|me| Relay(0, me.entities()))
                .unwrap()
        });
        sim.advance(SECOND);
        assert!(
            spans_of(trace).contains("later count") && !spans_of(other).contains("later count")
        );
    });
}

#[event(reply = ())]
#[derive(Clone, Serialize, Deserialize)]
struct Knock;

#[actor]
struct Door(mpsc::Sender<TraceId>);

#[actor]
impl Door {
    #[on]
    fn knock(&self, _: Knock) {
        self.0.send(current_trace()).unwrap();
    }
}

#[test]
fn a_trace_crosses_the_bridge_from_qb_and_from_any_client() {
    let Some((_nats, url)) = nats_server() else {
        return;
    };
    let (knocks, heard) = mpsc::channel();
    let engines = [(); 2].map(|()| Engine::builder().cores(1).follow_spans().start().unwrap());
    let [inside, outside] = engines
        .each_ref()
        .map(|engine| Bridge::connect(engine, &url).unwrap());
    inside
        .export::<Knock>("door", engines[0].spawn(Door(knocks)))
        .unwrap();
    let (door, next) = (outside.import::<Knock>("door"), || {
        heard.recv_timeout(PATIENCE).unwrap()
    });

    let trace = in_new_trace(|| door.ask(Knock).wait().unwrap());
    assert_eq!(next(), trace);
    let trace = in_new_trace(|| door.send(Knock));
    assert_eq!(next(), trace);

    let id = "4bf92f3577b34da6a3ce929d0e0e4736";
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let client = async_nats::connect(&url).await.unwrap();
        for (header, expected) in [
            (
                format!("00-{id}-00f067aa0ba902b7-01"),
                TraceId::from_hex(id).unwrap(),
            ),
            ("garbled".to_owned(), TraceId::INVALID),
        ] {
            let mut headers = async_nats::HeaderMap::new();
            headers.insert("Traceparent", header);
            client
                .request_with_headers("door", headers, "".into())
                .await
                .unwrap();
            assert_eq!(next(), expected);
        }
    });
}
