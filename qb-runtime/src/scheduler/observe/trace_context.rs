//! A request's W3C trace context, as text that crosses to another process or waits in a store.
//!
//! The text is the header `traceparent`, and then a space and `tracestate` if there is one.
#![cfg_attr(not(all(feature = "nats", feature = "store")), allow(dead_code))]

use std::fmt;
use std::sync::Arc;

use tracing::Span;

use super::spans::current_span;
use crate::outcome::catch;

pub const PARENT_HEADER: &str = "traceparent";
pub const STATE_HEADER: &str = "tracestate";

/// Of the request that this thread is working on.
#[inline]
pub fn capture() -> Option<Arc<str>> {
    let span = cfg!(feature = "opentelemetry").then(current_span)??;
    // A subscriber is user code.
    catch(|| with_opentelemetry::inject(&span)).ok()?
}

/// A span of this name that continues the trace. `None` if there is none, or nobody records it.
#[inline]
pub fn resume(context: Option<&str>, name: fmt::Arguments<'_>) -> Option<Span> {
    let context = context.filter(|_| cfg!(feature = "opentelemetry"))?;
    catch(|| with_opentelemetry::extract(context, name)).ok()?
}

/// Each header with its value.
pub fn to_headers(context: &str) -> impl Iterator<Item = (&'static str, &str)> {
    [PARENT_HEADER, STATE_HEADER]
        .into_iter()
        .zip(context.splitn(2, ' '))
}

pub fn from_headers<'a>(get: impl Fn(&'static str) -> Option<&'a str>) -> Option<Arc<str>> {
    // The standard lets a longer state be dropped, and a line break would end its header.
    let is_sound =
        |value: &&str| (1..=512).contains(&value.len()) && !value.contains(char::is_control);
    let values = [get(PARENT_HEADER).map(str::trim).filter(is_sound)?]
        .into_iter()
        .chain(get(STATE_HEADER).filter(is_sound));
    Some(Vec::from_iter(values).join(" ").into())
}

#[cfg(feature = "opentelemetry")]
mod with_opentelemetry {
    use std::collections::HashMap;

    use opentelemetry::Context;
    use opentelemetry::propagation::TextMapPropagator;
    use opentelemetry::trace::TraceContextExt;
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::{Arc, Span, fmt, from_headers, to_headers};

    pub fn inject(span: &Span) -> Option<Arc<str>> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
        from_headers(|name| headers.get(name).map(String::as_str))
    }

    pub fn extract(context: &str, name: fmt::Arguments<'_>) -> Option<Span> {
        let headers: HashMap<_, _> = to_headers(context)
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
        parent.span().span_context().is_valid().then_some(())?;
        let span =
            tracing::info_span!(target: "qb", parent: None, "resume", otel.name = name.to_string());
        span.set_parent(parent).ok().map(|()| span)
    }
}

#[cfg(not(feature = "opentelemetry"))]
mod with_opentelemetry {
    use super::{Arc, Span, fmt};

    pub fn inject(_: &Span) -> Option<Arc<str>> {
        None
    }

    pub fn extract(_: &str, _: fmt::Arguments<'_>) -> Option<Span> {
        None
    }
}
