//! Runs each example program and checks what it prints.

mod chat_tcp;
mod commands;
mod counter;
mod dedicated_actor;
mod message_broker;
mod report;
mod supervisor;
mod support;
