//! Rows of cells that can be sorted, filtered and laid out, on a screen or as plain text.

use std::cmp::Ordering;

use ratatui::text::Span;

#[derive(Clone, Copy)]
pub enum Column {
    /// Aligned left. It may be cut to fit.
    Text(&'static str),
    Number(&'static str),
}

pub struct Cell {
    pub text: String,
    number: Option<f64>,
}

pub struct Table {
    pub columns: &'static [Column],
    pub rows: Vec<Vec<Cell>>,
}

impl Column {
    pub fn title(self) -> &'static str {
        let (Self::Text(title) | Self::Number(title)) = self;
        title
    }
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            number: None,
        }
    }

    pub fn optional(text: Option<impl ToString>) -> Self {
        text.map_or_else(|| Self::text(""), Self::text)
    }

    pub fn number(number: f64, text: String) -> Self {
        Self {
            text,
            number: Some(number),
        }
    }

    /// `None` is a count that could not be made.
    pub fn count(count: impl Into<Option<u64>>) -> Self {
        let known = |count: u64| Self::number(count as f64, count.to_string());
        count.into().map_or_else(|| Self::text("?"), known)
    }

    pub fn percent(share: f64) -> Self {
        Self::number(share, format!("{:.0}%", share * 100.0))
    }

    pub fn time(seconds: Option<f64>) -> Self {
        seconds.map_or_else(|| Self::text(""), |it| Self::number(it, time(it)))
    }

    /// Numbers from the highest, and then text from A.
    fn order(&self, other: &Self) -> Ordering {
        let number = |cell: &Self| cell.number.unwrap_or(-1.0);
        let text = |cell: &Self| (cell.text.is_empty(), cell.text.to_lowercase());
        (number(other).total_cmp(&number(self))).then_with(|| text(self).cmp(&text(other)))
    }
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0}ms", seconds * 1000.0),
        ..100.0 => format!("{seconds:.1}s"),
        ..6000.0 => format!("{:.0}min", seconds / 60.0),
        _ => format!("{:.1}h", seconds / 3600.0),
    }
}

fn width(text: &str) -> usize {
    Span::raw(text).width()
}

/// At most `room` columns of the text, with a mark if there is more.
pub fn cut(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let mut kept = String::new();
    for character in text.chars() {
        kept.push(character);
        if width(&kept) >= room {
            kept.pop();
            break;
        }
    }
    kept + "…"
}

impl Table {
    pub fn sort(&mut self, column: usize) {
        self.rows.sort_by(|a, b| a[column].order(&b[column]));
    }

    pub fn filter(&mut self, wanted: &str) {
        let wanted = wanted.trim().to_lowercase();
        let has_it = |cell: &Cell| cell.text.to_lowercase().contains(&wanted);
        self.rows.retain(|row| row.iter().any(has_it));
    }

    /// The titles and then each row, with the widest text cut until they fit in `room`.
    pub fn lines(&self, room: usize) -> Vec<String> {
        let titles: Vec<_> = self
            .columns
            .iter()
            .map(|it| Cell::text(it.title()))
            .collect();
        let rows = || [&titles].into_iter().chain(&self.rows);
        let widest = |column: usize| rows().map(|row| width(&row[column].text)).max();
        let mut widths: Vec<_> = (0..titles.len()).filter_map(widest).collect();
        let gaps = widths.len() - 1;
        let texts = || (0..titles.len()).filter(|&it| matches!(self.columns[it], Column::Text(_)));
        while widths.iter().sum::<usize>() + gaps > room
            && let Some(column) = texts().max_by_key(|&column| widths[column])
            && widths[column] > 1
        {
            widths[column] -= 1;
        }
        let is_roomy = widths.iter().sum::<usize>() + 2 * gaps <= room;
        let line = |row: &Vec<Cell>| {
            let cells = row.iter().zip(self.columns).zip(&widths);
            let cells = cells.map(|((cell, column), &room)| {
                let text = cut(&cell.text, room);
                let padding = " ".repeat(room.saturating_sub(width(&text)));
                match column {
                    Column::Text(_) => text + &padding,
                    Column::Number(_) => padding + &text,
                }
            });
            let line = cells
                .collect::<Vec<_>>()
                .join(if is_roomy { "  " } else { " " });
            line.trim_end().to_owned()
        };
        rows().map(line).collect()
    }
}
