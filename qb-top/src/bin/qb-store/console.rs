//! What the command prints and asks. Text from the store is escaped on its way here.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish};
use qb_top::table::{Cell, Column, Table};
use qb_top::{escape, escape_json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;

pub struct Console {
    pub is_json: bool,
    pub is_confirmed: bool,
}

/// The same value with `Text` in place of `String`.
pub fn escaped<T: DeserializeOwned>(value: &impl Serialize) -> T {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .expect("it has the same shape")
}

/// Nothing if there are no rows.
pub fn table(columns: &'static [Column], rows: impl IntoIterator<Item = Vec<Cell>>) -> Vec<String> {
    let table = Table {
        columns,
        rows: Vec::from_iter(rows),
    };
    if table.rows.is_empty() {
        Vec::new()
    } else {
        table.lines(usize::MAX)
    }
}

/// It is drawn only on a terminal.
pub fn progress_bar(length: usize) -> ProgressBar {
    ProgressBar::new(length as u64).with_finish(ProgressFinish::AndClear)
}

impl Console {
    /// A reader such as `head` may stop early.
    pub fn print(&self, text: &str) -> Result<(), Error> {
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// Prints the value as JSON, or else the paragraphs that have lines.
    pub fn show(
        &self,
        value: &impl Serialize,
        paragraphs: impl FnOnce() -> Vec<Vec<String>>,
    ) -> Result<(), Error> {
        if self.is_json {
            return self.print(
                &(escape_json(&serde_json::to_string(value).expect("it is text and numbers"))
                    + "\n"),
            );
        }
        let paragraphs = paragraphs().into_iter().filter(|lines| !lines.is_empty());
        self.print(&Vec::from_iter(paragraphs.map(|lines| lines.join("\n") + "\n")).join("\n"))
    }

    pub fn tell(&self, value: &impl Serialize, sentence: &str) -> Result<(), Error> {
        self.show(value, || vec![vec![escape(sentence)]])
    }

    pub fn confirm(&self, question: &str) -> Result<(), Error> {
        if self.is_confirmed {
            return Ok(());
        }
        eprint!("{} [y/N] ", escape(question));
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            eprintln!();
        }
        match &*answer.trim().to_lowercase() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::NotConfirmed),
        }
    }
}
