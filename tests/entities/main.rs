//! Actors that are known by a key. Each file is one topic.

#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod asking;
mod cart;
mod children;
mod failing;
mod idleness;
mod keys;
mod many;
mod overload;
mod reserving;
mod sleeping;
mod stuck;
