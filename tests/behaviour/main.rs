//! What qb promises, shown through its public API. Each file is one topic.

#[path = "../size/mod.rs"]
mod size;

mod support;

mod aggregators;
mod asks;
mod async_handlers;
mod auto_traits;
mod children;
mod combinators;
mod delivery;
mod diagrams;
mod engine;
mod failures;
mod fairness;
mod handlers;
mod health;
mod lifecycle;
mod macros;
mod names;
mod overload;
mod pools;
mod reserve;
mod shutdown;
mod simulator;
mod states;
mod supervision;
mod timers;
mod topics;
mod watching;
