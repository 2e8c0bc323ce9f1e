//! Hands figures to the recorder as changes, so that those of several engines in one process add up.

use std::collections::HashMap;
use std::ptr;

use metrics::{Gauge, Key, KeyName, Label, Level, Metadata, with_recorder};

static METADATA: Metadata<'static> = Metadata::new("qb", Level::INFO, None);

/// A metric's name and its help text.
#[derive(Clone, Copy)]
pub struct Metric(pub &'static str, pub &'static str);

pub type Labels<'a> = &'a [(&'static str, &'a str)];

/// Holds what was last published for each series.
#[derive(Default)]
pub struct Publisher {
    counters: HashMap<Key, u64>,
    gauges: HashMap<Key, u64>,
    set_gauges: HashMap<Key, Gauge>,
}

fn key(Metric(name, _): Metric, labels: Labels<'_>) -> Key {
    let label = |&(name, value): &(&'static str, &str)| Label::new(name, value.to_owned());
    Key::from_parts(name, labels.iter().map(label).collect::<Vec<_>>())
}

fn gauge(key: &Key) -> Gauge {
    with_recorder(|recorder| recorder.register_gauge(key, &METADATA))
}

fn describe_gauge(Metric(name, help): Metric) {
    with_recorder(|recorder| recorder.describe_gauge(KeyName::from(name), None, help.into()));
}

impl Publisher {
    pub fn counter(&mut self, metric: Metric, labels: Labels<'_>, total: u64) {
        let key = key(metric, labels);
        let before = self.counters.insert(key.clone(), total);
        with_recorder(|recorder| {
            if before.is_none() {
                recorder.describe_counter(KeyName::from(metric.0), None, metric.1.into());
            }
            let counter = recorder.register_counter(&key, &METADATA);
            counter.increment(total.saturating_sub(before.unwrap_or(0)));
        });
    }

    pub fn gauge(&mut self, metric: Metric, labels: Labels<'_>, count: usize) {
        let key = key(metric, labels);
        let before = self.gauges.insert(key.clone(), count as u64);
        if before.is_none() {
            describe_gauge(metric);
        }
        gauge(&key).increment(count as f64 - before.unwrap_or(0) as f64);
    }

    /// For a figure that does not add up, such as a ratio. The engine that published last is shown.
    pub fn set(&mut self, metric: Metric, labels: Labels<'_>, figure: f64) {
        let key = key(metric, labels);
        let gauge = gauge(&key);
        gauge.set(figure);
        if self.set_gauges.insert(key, gauge).is_none() {
            describe_gauge(metric);
        }
    }

    /// The engine has ended.
    pub fn clear_gauges(self) {
        for (key, count) in self.gauges {
            gauge(&key).decrement(count as f64);
        }
        self.set_gauges.values().for_each(|gauge| gauge.set(0.0));
    }

    /// The types for which this ratio has been published on this core.
    pub fn types_on(&self, Metric(name, _): Metric, core: &str) -> Vec<String> {
        let type_of = |key: &Key| match key.labels().as_slice() {
            [its_core, of] if key.name() == name && its_core.value() == core => {
                Some(of.value().to_owned())
            }
            _ => None,
        };
        self.set_gauges.keys().filter_map(type_of).collect()
    }
}

/// `metrics` has no call for this. Its stand-in is a static without bytes, and an installed recorder is in a box, whose
/// address is its alignment if it has no bytes either.
pub fn has_recorder() -> bool {
    with_recorder(|recorder| {
        size_of_val(recorder) > 0 || ptr::from_ref(recorder).addr() == align_of_val(recorder)
    })
}
