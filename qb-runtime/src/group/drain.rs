//! How a pool stops with its owner: no member stops until the pool has done the jobs that it was given before.
//!
//! A marker follows the jobs of each member and those of the pool's own queue. When the last marker is gone, all stop.

use std::sync::{Arc, Weak};

use super::members::Members;
use super::queue::JobQueue;
use crate::raw::Payload;
use crate::scheduler::{
    Class, Core, CoreProtocol, CoreSlot, Current, GroupStop, Info, Rejection, Route, send, stop,
};

/// The owner calls it once for each member.
pub fn stop_when_drained(members: Arc<Members>, queue: Weak<JobQueue>) -> GroupStop {
    Arc::new(move || {
        if !members.begin_draining() {
            return;
        }
        let stop_all = Arc::new(StopAll(members.clone()));
        for member in members.ids() {
            send(member, Marker(stop_all.clone()));
        }
        if let Some(queue) = queue.upgrade().filter(|queue| queue.has_jobs()) {
            queue.push(None, Marker(stop_all));
        }
    })
}

struct StopAll(Arc<Members>);

impl Drop for StopAll {
    fn drop(&mut self) {
        self.0.ids().for_each(stop);
    }
}

struct Marker(#[expect(dead_code, reason = "it is held for its drop")] Arc<StopAll>);

impl Payload<CoreProtocol> for Marker {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, _: Route, _: &Core, _: &CoreSlot) {}

    /// If the jobs before it went to another member, it follows them there.
    fn reject(self, route: Route, _: &Rejection) {
        if let Some(heir) = Current::with(|core| core?.redirect_of(route.target)) {
            send(heir, self);
        }
    }
}
