//! Text from the engine, which may come from its clients, made safe for a terminal.

use std::fmt::{self, Write};
use std::ops::Deref;

use serde::Deserialize;

/// A string that was escaped when it was read.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(from = "String")]
pub struct Text(String);

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(escape(&text))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Controls, and the characters that break a line or reorder the text around them.
fn steers(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace(text: &str, write: impl Fn(&mut String, char) -> fmt::Result) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if steers(character) {
            write(&mut escaped, character).expect("a string takes any text");
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Writes whatever would steer a terminal as Rust would in a literal.
pub fn escape(text: &str) -> String {
    replace(text, |out, character| {
        write!(out, "{}", character.escape_default())
    })
}

/// The same for valid JSON, which may hold DEL and the C1 controls as they are. Its meaning stays.
pub fn escape_json(json: &str) -> String {
    replace(json, |out, character| match character {
        // These can only be between two tokens.
        '\t' | '\n' | '\r' => Ok(()),
        _ => write!(out, "\\u{:04x}", u32::from(character)),
    })
}
