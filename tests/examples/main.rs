//! Runs each example program and checks what it prints.

mod commands;
mod counter;
mod dedicated_actor;
mod report;
mod supervisor;
mod support;
