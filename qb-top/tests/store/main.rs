//! `qb-store` beside a running engine, on both databases.

#[path = "../../../tests/postgres_fixture/mod.rs"]
mod postgres_fixture;

mod bad_input;
mod commands;
mod rig;
