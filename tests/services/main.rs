//! Request ids, rows, indexes, watches, schedules and workflows. Each file is one topic.

#[path = "../size/mod.rs"]
mod size;

#[allow(dead_code)]
#[path = "../isolation/mod.rs"]
mod isolation;
#[path = "../postgres_fixture/mod.rs"]
mod postgres_fixture;
#[allow(unused_imports)]
#[path = "../examples/support/mod.rs"]
mod programs;
#[allow(dead_code)]
#[path = "../durable/stores.rs"]
mod stores;

mod agreement;
mod customer;
mod deploys;
mod indexes;
mod once;
mod operating;
mod rig;
mod rows;
mod schedules;
mod slow_watcher;
mod watches;
mod workflows;
