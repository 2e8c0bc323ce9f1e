use std::collections::BTreeMap;

use disqualified::ShortName;
use parking_lot::Mutex;

/// A `type_name` without its module paths.
pub fn short_name(full: &'static str) -> &'static str {
    if !full.contains(['<', '(', '[']) {
        return full.rsplit("::").next().unwrap_or(full);
    }
    // A program has finitely many types, so these leak a bounded amount.
    static SHORTENED: Mutex<BTreeMap<&str, &str>> = Mutex::new(BTreeMap::new());
    SHORTENED
        .lock()
        .entry(full)
        .or_insert_with(|| ShortName(full).to_string().leak())
}
