//! Asks under overload and at scale: deadlines, breakers, and what their errors say. Each file is one topic.

#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;
#[allow(dead_code, unused_imports)]
#[path = "../behaviour/support/mod.rs"]
mod support;

mod breakers;
mod deadlines;
mod effects;
mod heap;
mod limited;
mod long_failures;
mod named_targets;
mod nesting;
mod outside;
mod relay;
mod repeating;
