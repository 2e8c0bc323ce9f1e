#[cfg(not(loom))]
mod generations;
#[cfg(loom)]
mod inbox_models;
#[cfg(loom)]
mod mailbox_models;
#[cfg(loom)]
mod notifier;
#[cfg(loom)]
mod producer_models;
#[cfg(loom)]
mod relay_models;
#[cfg(all(not(loom), feature = "testkit"))]
mod timers;
#[cfg(loom)]
mod wake_flag_models;
