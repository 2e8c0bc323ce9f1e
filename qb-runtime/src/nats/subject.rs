//! Which subjects a bridge accepts. The server would refuse the others without telling the caller.

use async_nats::Subject;

/// A server drops the whole connection over a protocol line longer than 4 KiB.
const MAX_BYTES: usize = 1024;

/// A subject to subscribe to. It may have wildcards.
pub fn for_subscribing(name: &str) -> Result<Subject, String> {
    let is_word = |word: &str| !word.is_empty() && !word.contains(char::is_whitespace);
    if name.len() > MAX_BYTES || !name.split('.').all(is_word) {
        Err(format!(
            "a subject is words without blanks, joined by dots, in at most {MAX_BYTES} bytes"
        ))
    } else if name.rsplit('.').skip(1).any(|word| word == ">") {
        Err("the wildcard `>` may only be the last word of a subject".to_owned())
    } else {
        Ok(name.into())
    }
}

/// A subject to publish to.
pub fn for_publishing(name: &str) -> Result<Subject, String> {
    let subject = for_subscribing(name)?;
    if name.split('.').any(|word| word == "*" || word == ">") {
        return Err(format!(
            "{name:?} has a wildcard, and events go to one subject: name it in full"
        ));
    }
    Ok(subject)
}

/// Whether a subscription to `pattern` gets what is published to `subject`.
pub fn matches(pattern: &str, subject: &str) -> bool {
    let mut words = subject.split('.');
    for wanted in pattern.split('.') {
        match words.next() {
            Some(_) if wanted == ">" => return true,
            Some(word) if wanted == "*" || wanted == word => {}
            _ => return false,
        }
    }
    words.next().is_none()
}
