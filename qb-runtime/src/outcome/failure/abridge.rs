//! Keeps the text of an error short when it has been passed on many times.
//!
//! Each actor on the way may wrap it in any error or panic message, so the text is all that shows such a chain.

use std::borrow::Cow;

/// What the runtime writes between one error and the error that it quotes.
const LINKS: [&str; 3] = [") failed", ") was refused: ", " said: "];
const GAP: &str = " [... passed on many times ...] ";
/// A text that is shorter, or has fewer links, stays whole.
const MIN_BYTES: usize = 768;
const MIN_LINKS: usize = 4;
const HEAD_BYTES: usize = 192;
/// Kept before the last link, for the name of the actor that failed first.
const LEAD_BYTES: usize = 128;
const MAX_TAIL_BYTES: usize = 512;

/// Keeps the last few steps of the chain, with which the text begins, and the first cause, with which it ends.
pub fn abridge(text: &str) -> Cow<'_, str> {
    if text.len() < MIN_BYTES {
        return text.into();
    }
    let Some(first_cause) = first_cause(text).filter(|&start| start > HEAD_BYTES) else {
        return text.into();
    };
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let tail = &text[first_cause..];
    [head, GAP, &tail[..tail.floor_char_boundary(MAX_TAIL_BYTES)]]
        .concat()
        .into()
}

/// Where it begins, if the text is a chain.
fn first_cause(text: &str) -> Option<usize> {
    if let Some(gap) = text.rfind(GAP) {
        return Some(gap + GAP.len());
    }
    let links = LINKS
        .iter()
        .flat_map(|link| text.match_indices(link))
        .map(|(at, _)| at);
    let last = links.clone().max().filter(|_| links.count() >= MIN_LINKS)?;
    let lead = text.ceil_char_boundary(last.saturating_sub(LEAD_BYTES));
    Some(
        text[lead..last]
            .rfind(": ")
            .map_or(lead, |colon| lead + colon + 2),
    )
}
