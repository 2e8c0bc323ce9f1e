#[cfg(not(loom))]
mod generations;
#[cfg(loom)]
mod inbox_models;
#[cfg(loom)]
mod mailbox_models;
#[cfg(loom)]
mod notifier;
#[cfg(all(not(loom), feature = "testkit"))]
mod timers;
