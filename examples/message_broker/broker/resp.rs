//! The part of the Redis protocol that publish and subscribe need.

use std::fmt::Write;
use std::io;
use std::ops::Range;

use qb_runtime::net::bytes::{Bytes, BytesMut};
use qb_runtime::net::codec::{Decoder, Encoder};

use super::limits::MAX_SUBSCRIPTIONS;

/// The longest command names every channel that a client may have.
const MAX_WORDS: usize = 1 + MAX_SUBSCRIPTIONS;
const MAX_WORD_BYTES: usize = 1024 * 1024;
const MAX_HEADER_BYTES: usize = 24;

type Fault = &'static str;

/// The words of an array or an inline command. A fault is an item, so that the server can answer it before it closes.
pub type Input = Result<Vec<Bytes>, Fault>;

/// It remembers how far it has come, so that input in small pieces is read only once.
#[derive(Default)]
pub struct Resp {
    at: usize,
    words: Vec<Range<usize>>,
}

impl Decoder for Resp {
    type Item = Input;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Input>> {
        let scanned = match buffer.first() {
            None => return Ok(None),
            Some(b'*') => self.scan_array(buffer),
            Some(_) => self.scan_inline(buffer),
        };
        Ok(scanned.transpose().map(|outcome| {
            let frame = buffer.split_to(outcome?).freeze();
            self.at = 0;
            Ok(self.words.drain(..).map(|word| frame.slice(word)).collect())
        }))
    }
}

impl Resp {
    /// Returns the length of the frame once it is whole.
    fn scan_array(&mut self, input: &[u8]) -> Result<Option<usize>, Fault> {
        let Some((count, first)) = header(input, 0, MAX_WORDS, "invalid multibulk length")? else {
            return Ok(None);
        };
        self.at = self.at.max(first);
        while self.words.len() < count {
            if input.get(self.at).is_some_and(|kind| !b"$:".contains(kind)) {
                return Err("expected '$'");
            }
            let Some((length, start)) =
                header(input, self.at, MAX_WORD_BYTES, "invalid bulk length")?
            else {
                return Ok(None);
            };
            // The count in a confirmation, which the client reads with this codec.
            let word = if input[self.at] == b':' {
                self.at + 1..start - 2
            } else {
                start..start + length
            };
            match input.get(word.end..word.end + 2) {
                None => return Ok(None),
                Some(b"\r\n") => self.at = word.end + 2,
                Some(_) => return Err("expected CRLF after a bulk string"),
            }
            self.words.push(word);
        }
        Ok(Some(self.at))
    }

    /// Blanks split the words of a line, except between quotes.
    fn scan_inline(&mut self, input: &[u8]) -> Result<Option<usize>, Fault> {
        let Some(more) = input[self.at..].iter().position(|&byte| byte == b'\n') else {
            self.at = input.len();
            return Ok(None);
        };
        let line = &input[..=self.at + more];
        let find = |from: usize, wanted: &dyn Fn(u8) -> bool| {
            (from..line.len()).find(|&at| wanted(line[at]))
        };
        let mut at = 0;
        while let Some(start) = find(at, &|byte| !byte.is_ascii_whitespace()) {
            let word = match line[start] {
                quote @ (b'"' | b'\'') => {
                    start + 1..find(start + 1, &|byte| byte == quote).ok_or("unbalanced quotes")?
                }
                _ => start..find(start, &|byte| byte.is_ascii_whitespace()).unwrap_or(line.len()),
            };
            if self.words.len() == MAX_WORDS {
                return Err("too many arguments");
            }
            at = word.end + 1;
            self.words.push(word);
        }
        Ok(Some(line.len()))
    }
}

/// The number in a line such as `$5\r\n` that begins at `at`, and where the next line begins.
fn header(
    input: &[u8],
    at: usize,
    most: usize,
    fault: Fault,
) -> Result<Option<(usize, usize)>, Fault> {
    let window = &input[at..input.len().min(at + MAX_HEADER_BYTES)];
    match window.iter().position(|&byte| byte == b'\n') {
        None if window.len() < MAX_HEADER_BYTES => Ok(None),
        None => Err(fault),
        Some(end) => {
            let digits = window[1..end]
                .strip_suffix(b"\r")
                .and_then(|digits| str::from_utf8(digits).ok());
            let number = digits
                .and_then(|digits| digits.parse().ok())
                .filter(|&number| number <= most);
            Ok(Some((number.ok_or(fault)?, at + end + 1)))
        }
    }
}

#[derive(Clone, Copy)]
pub enum Output<'a> {
    Status(&'a str),
    Error(&'a str),
    Integer(usize),
    Bulk(&'a [u8]),
    Nil,
    Array(&'a [Output<'a>]),
    Encoded(&'a [u8]),
}

impl Output<'_> {
    /// Writing to a `BytesMut` cannot fail.
    pub fn write(self, buffer: &mut BytesMut) {
        match self {
            Self::Status(text) => _ = write!(buffer, "+{text}\r\n"),
            Self::Error(text) => _ = write!(buffer, "-ERR {text}\r\n"),
            Self::Integer(number) => _ = write!(buffer, ":{number}\r\n"),
            Self::Bulk(bytes) => {
                _ = write!(buffer, "${}\r\n", bytes.len());
                buffer.extend_from_slice(bytes);
                buffer.extend_from_slice(b"\r\n");
            }
            Self::Nil => buffer.extend_from_slice(b"$-1\r\n"),
            Self::Array(items) => {
                _ = write!(buffer, "*{}\r\n", items.len());
                items.iter().for_each(|item| item.write(buffer));
            }
            Self::Encoded(bytes) => buffer.extend_from_slice(bytes),
        }
    }
}

impl Encoder<Output<'_>> for Resp {
    type Error = io::Error;

    fn encode(&mut self, output: Output<'_>, buffer: &mut BytesMut) -> io::Result<()> {
        output.write(buffer);
        Ok(())
    }
}
