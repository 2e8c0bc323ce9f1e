//! The actors that the report examples share, and every Rust block of the manual and of the macros' docs as a doctest.

extern crate self as qb;

#[path = "../examples/dedicated_actor/generator.rs"]
pub mod dedicated;
#[path = "../examples/report/forecast/mod.rs"]
pub mod forecast;

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    actors: "../docs/actors.md",
    asks: "../docs/asks.md",
    calls: "../docs/calls.md",
    event_macro: "../qb-macros/src/event.md",
    failure: "../docs/failure.md",
    groups: "../docs/groups.md",
    streams: "../docs/streams.md",
    networking: "../docs/networking.md",
}

#[cfg(feature = "durable")]
pages! {
    readme: "../README.md",
    actor_macro: "../qb-macros/src/actor.md",
    data: "../docs/data.md",
    entities: "../docs/entities.md",
    operating: "../docs/operating.md",
    postgres: "../docs/postgres.md",
    workflows: "../docs/workflows.md",
}

#[cfg(feature = "tls")]
pages! {
    tls: "../docs/tls.md",
}

#[cfg(feature = "ecosystem")]
pages! {
    hosting: "../docs/hosting.md",
    nats: "../docs/nats.md",
    tokio: "../docs/tokio.md",
    web: "../docs/web.md",
}

#[cfg(all(feature = "durable", feature = "ecosystem"))]
pages! {
    cluster: "../docs/cluster.md",
    testing: "../docs/testing.md",
}

#[cfg(all(feature = "ecosystem", feature = "opentelemetry"))]
pages! {
    observing: "../docs/observing.md",
}
