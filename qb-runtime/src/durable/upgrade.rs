//! Gives an older state to the user's `upgrade`, and loses nothing on the way.

use serde_json::Value;

use crate::outcome::BoxError;

/// The type of `upgrade = path`.
pub type Upgrade = fn(u32, Value) -> Result<Value, BoxError>;

/// `downgrade`, with its `write_version` and the `upgrade` that undoes it.
pub struct Downgrade {
    version: u32,
    down: Upgrade,
    up: Upgrade,
}

impl Downgrade {
    /// `today` is the actor's `version`.
    pub const fn new(today: u32, version: u32, down: Upgrade, up: Upgrade) -> Self {
        assert!(
            0 < version && version < today,
            "`write_version` is an earlier version than `version`"
        );
        Self { version, down, up }
    }

    /// The version and the JSON to store. `check` fails unless some JSON reads back as the state.
    pub(super) fn apply(
        &self,
        json: &str,
        check: impl Fn(&str) -> Result<(), BoxError>,
    ) -> Result<(u32, String), BoxError> {
        let older = apply(self.down, self.version, json.as_bytes())
            .map_err(|why| format!("its `downgrade` has failed: {why}"))?;
        apply(self.up, self.version, older.as_bytes())
            .and_then(|again| check(&again))
            .map_err(|why| {
                format!(
                    "version {} cannot hold it, since `upgrade` does not undo `downgrade`: {why}",
                    self.version
                )
            })?;
        Ok((self.version, older))
    }
}

/// A `Value` cannot hold an integer beyond 64 bits, so one passes as text that begins with this.
const BIG_INTEGER: &str = "integer:";

pub fn apply(upgrade: Upgrade, version: u32, json: &[u8]) -> Result<String, BoxError> {
    let (json, mut prefix) = (str::from_utf8(json)?, format!("\"{BIG_INTEGER}"));
    // The state's own text stays text.
    while json.contains(&prefix) {
        prefix.insert(1, '_');
    }
    let is_integer = |token: &str| token.parse::<i128>().is_ok() || token.parse::<u128>().is_ok();
    let is_big = |token: &str| {
        is_integer(token) && token.parse::<i64>().is_err() && token.parse::<u64>().is_err()
    };
    let before = replace_tokens(json, |token| {
        is_big(token).then(|| format!("{prefix}{token}\""))
    });
    let after = upgrade(version, serde_json::from_str(&before)?)?.to_string();
    let digits = |token: &str| Some(token.strip_prefix(&prefix)?.strip_suffix('"')?.to_owned());
    Ok(replace_tokens(&after, |token| {
        digits(token).filter(|digits| is_integer(digits))
    }))
}

/// Shows `replace` each string, with its quotes, and each number.
fn replace_tokens(mut json: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let mut replaced = String::with_capacity(json.len());
    while let Some(start) = json.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        let mut tokens =
            serde_json::Deserializer::from_str(&json[start..]).into_iter::<serde::de::IgnoredAny>();
        let len = tokens
            .next()
            .and_then(Result::ok)
            .map_or(json.len() - start, |_| tokens.byte_offset());
        let token = &json[start..start + len];
        replaced += &json[..start];
        replaced += replace(token).as_deref().unwrap_or(token);
        json = &json[start + len..];
    }
    replaced + json
}
