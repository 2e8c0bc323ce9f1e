//! One core's state and its `step`, and the little that cores share. It knows no actor types and starts no threads.
//!
//! A file is either a *part* of a core, which keeps its fields private, or an `impl Core` that makes the parts work
//! together on one topic. It has no feature gates for higher layers: what a build does not call, it does not link.
#![cfg_attr(
    not(all(
        feature = "nats",
        feature = "net",
        feature = "postgres",
        feature = "testkit"
    )),
    allow(dead_code, unused_imports)
)]

mod core;
mod deferred;
mod delivery;
mod guests;
mod io;
mod lifecycle;
mod message;
mod observe;
mod registry;
mod shared;
mod slots;
mod step;
mod tasks;
#[cfg(test)]
mod tests;
mod time;
mod transport;
mod turn;
mod turn_end;

pub use self::core::{Core, Current};
pub use deferred::Deferred;
pub use delivery::backpressure::Admission;
pub use delivery::gate::{Outcome, Until};
pub use delivery::gate::{Output, Receipt};
pub use delivery::hook::{is_in_hook, mark_as_from_hook};
pub use delivery::load::Load;
pub use delivery::lookahead::MAX_HINTS;
pub use delivery::output::{emit, is_gate_closed, past_gate};
pub use delivery::pressure::{Demand, Pause, Sink};
pub use delivery::send::HAS_FAST_PATHS;
pub use delivery::send::{send, send_from, send_plainly, send_record};
pub use io::Io;
pub use io::Pass;
pub use lifecycle::activity::Activity;
pub use lifecycle::in_flight::{InFlight, RequestGuard};
pub use lifecycle::managed::{manager_in, spawn_manager};
pub use lifecycle::open_requests::RequestId;
pub use lifecycle::restart_group::RestartGroup;
pub use lifecycle::shutdown::Shutdown;
pub use lifecycle::spawn::{GroupStop, SpawnOptions, abandon, spawn_reserved};
pub use lifecycle::state::State;
pub use lifecycle::supervisor::Supervisor;
pub use lifecycle::tier::Tier;
pub use message::control::emit_on_core_of;
pub use message::control::{
    kill, run_now_or_on_core_of, run_on_core_of, run_on_live_core_of, stop,
};
pub use message::dynamic::Dynamic;
pub use message::header::{Class, Info, Route};
pub use message::protocol::{CoreProtocol, PooledRecord, Record};
pub use message::rejection::Rejection;
pub use message::reply::Promise;
pub use message::reply_to::{ReplyMailbox, ReplyTo, Signal, Wakeup};
pub use message::traced::attach_span;
pub use observe::incidents::IncidentRecord;
pub use observe::metrics::Metrics;
pub use observe::observer::Observer;
pub use observe::observer::TraceEvent;
pub use observe::queued::QueueWalk;
pub use observe::spans::{current_or_new_span, current_span, in_span, may_trace};
#[cfg(any(feature = "nats", feature = "store"))]
pub use observe::trace_context;
pub use observe::turn_sample::Running;
pub use registry::Registry;
pub use shared::{OnPanic, Settings, Shared, Stage};
pub use slots::links::LifecycleEvent;
pub use slots::manager::{Manager, TurnKind};
pub use slots::slot::CoreSlot;
pub use slots::vtable::{ActorHooks, AnyHandler, Dependent, Handler, Role, VTable, Variant};
pub use step::{MAX_BUDGET, Progress};
pub use transport::inbox::Closed;
pub use transport::inbox::as_part_of_engine;
pub use transport::inbox::join_engine;
pub use transport::port::Port;
pub use transport::senders::Sending;
