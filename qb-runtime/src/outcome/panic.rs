//! Turns a panic into a [`Cause`].

use std::any::Any;
use std::cell::Cell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{mem, thread};

use super::Cause;

struct PanicRecord {
    message: Option<String>,
    location: Option<String>,
}

thread_local!(static LAST_PANIC: Cell<Option<PanicRecord>> = const { Cell::new(None) });

/// Chains a hook before the current one, once per process: a panic's payload does not say where it came from.
pub fn record_panic_locations() {
    static INSTALLED: Once = Once::new();
    // The hook cannot be changed during an unwind. The next engine to start will do it.
    if thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let record = PanicRecord {
                message: info.payload_as_str().map(str::to_owned),
                location: info.location().map(ToString::to_string),
            };
            let _thread_is_ending = LAST_PANIC.try_with(|last| last.set(Some(record)));
            previous(info);
            // A task's panic never reaches the engine, so its cure is printed with it.
            if let Some(cure) = info.payload_as_str().and_then(cure_for) {
                _ = writeln!(io::stderr(), "qb: {cure}");
            }
        }));
    });
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Box<Cause>> {
    panic::catch_unwind(AssertUnwindSafe(code)).map_err(cause_of)
}

#[cold]
fn cause_of(payload: Box<dyn Any + Send>) -> Box<Cause> {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    // `resume_unwind` skips the hook, so what the hook saw last may be another panic.
    let record = LAST_PANIC
        .try_with(Cell::take)
        .ok()
        .flatten()
        .filter(|seen| seen.message.as_deref() == text);
    let cause = Cause {
        message: match (text, text.and_then(cure_for)) {
            (Some(text), Some(cure)) => format!("{text}; {cure}"),
            _ => text
                .unwrap_or("(the panic's payload is not text)")
                .to_owned(),
        },
        is_panic: true,
        location: record.and_then(|seen| seen.location),
        source: None,
    };
    if let Err(second_payload) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(second_payload);
    }
    Box::new(cause)
}

thread_local!(static IS_IN_TOKIO: Cell<bool> = const { Cell::new(false) });

/// For a core that runs Tokio, whose own messages do not say what to do there.
#[cfg(feature = "tokio")]
pub fn explain_forbidden_calls() {
    IS_IN_TOKIO.set(true);
}

fn cure_for(panic: &str) -> Option<&'static str> {
    let forbidden = [
        "Cannot start a runtime from within a runtime",
        "Cannot block the current thread from within a runtime",
        "Cannot drop a runtime in a context where blocking is not allowed",
        "cannot call `block_in_place`",
        "can call blocking only when running on the multi-threaded runtime",
    ];
    (IS_IN_TOKIO.get() && forbidden.iter().any(|start| panic.starts_with(start)))
        .then_some("this thread is a core, which may not block: await it instead, or move the call into `ask::blocking`")
}
