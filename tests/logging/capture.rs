//! A subscriber that keeps what it is told, for one test at a time.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry, reload};

use crate::support::Log;

static LINES: LazyLock<Log<Line>> = LazyLock::new(Log::default);
static OPEN_SPANS: AtomicUsize = AtomicUsize::new(0);
static LEVEL: LazyLock<reload::Handle<LevelFilter, Registry>> = LazyLock::new(|| {
    let (level, handle) = reload::Layer::new(LevelFilter::OFF);
    let subscriber = Registry::default().with(level).with(Keeper);
    tracing::subscriber::set_global_default(subscriber).unwrap();
    handle
});

#[derive(Clone, Debug, Default)]
pub struct Line {
    fields: BTreeMap<&'static str, String>,
    /// The names of the spans that it is in, outermost first.
    pub spans: Vec<&'static str>,
    /// The `id` of the `request` span among them.
    pub request: Option<String>,
}

impl Line {
    pub fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }

    fn note(&mut self, field: &Field, value: &dyn Debug) {
        let value = format!("{value:?}").trim_matches('"').to_owned();
        self.fields.insert(field.name(), value);
    }
}

struct Keeper;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Keeper {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        OPEN_SPANS.fetch_add(1, Ordering::SeqCst);
        let mut line = Line::default();
        attributes.record(&mut |field: &Field, value: &dyn Debug| line.note(field, value));
        context.span(id).unwrap().extensions_mut().insert(line);
    }

    fn on_close(&self, _: Id, _: Context<'_, S>) {
        OPEN_SPANS.fetch_sub(1, Ordering::SeqCst);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut |field: &Field, value: &dyn Debug| line.note(field, value));
        for span in context
            .event_scope(event)
            .into_iter()
            .flat_map(|scope| scope.from_root())
        {
            line.spans.push(span.name());
            if span.name() == "request" {
                line.request = span
                    .extensions()
                    .get::<Line>()
                    .unwrap()
                    .get("id")
                    .map(Into::into);
            }
        }
        LINES.push(line);
    }
}

/// Listens at this level. No other test runs until the result is dropped.
pub fn listen(level: LevelFilter) -> MutexGuard<'static, ()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    set_level(level);
    LINES.take();
    turn
}

pub fn set_level(level: LevelFilter) {
    LEVEL.reload(level).unwrap();
}

/// Forgets every line, and returns those with this message.
pub fn take(message: &str) -> Vec<Line> {
    let mut lines = take_all();
    lines.retain(|line| line.get("message") == Some(message));
    lines
}

pub fn take_all() -> Vec<Line> {
    LINES.take()
}

pub fn open_spans() -> usize {
    OPEN_SPANS.load(Ordering::SeqCst)
}
