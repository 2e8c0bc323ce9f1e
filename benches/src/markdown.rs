//! Tables and numbers as the manual has them.

use comfy_table::{CellAlignment, Table, presets};

/// Prints a table without its empty columns, or nothing if it has no rows.
pub fn show(header: &[impl ToString], rows: impl Iterator<Item = Vec<String>>) {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return;
    }
    let filled: Vec<_> = (0..header.len())
        .filter(|&column| rows.iter().any(|row| !row[column].is_empty()))
        .collect();
    let is_text = |column: usize| {
        rows.iter()
            .any(|row| row[column].starts_with(|first: char| first.is_alphabetic() || first == '`'))
    };
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(filled.iter().map(|&column| header[column].to_string()));
    table.add_rows(
        rows.iter()
            .map(|row| filled.iter().map(|&column| &row[column])),
    );
    for (column, &index) in table.column_iter_mut().zip(&filled) {
        if !is_text(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    // The preset's rule does not carry the alignment.
    let widths = table.column_max_content_widths();
    let rule = filled.iter().zip(widths).map(|(&column, width)| {
        let end = if is_text(column) { '-' } else { ':' };
        format!("|{}{end}", "-".repeat(usize::from(width) + 1))
    });
    let mut lines: Vec<_> = table.lines().collect();
    lines[1] = rule.collect::<String>() + "|";
    println!("{}\n", lines.join("\n"));
}

/// At least three significant digits, or two for a fraction.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        1_000.0.. => return with_commas(value.round() as i64),
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        0.1.. => 2,
        _ => 5,
    };
    format!("{value:.decimals$}")
}

pub fn optional(value: Option<f64>) -> String {
    value.map(figure).unwrap_or_default()
}

pub fn with_commas(number: i64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), (number % 1_000).abs()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_leading_digits() {
        assert_eq!(
            [0.00006, 0.943, 21.94, 776.2, 2_004.6, 1_000_050.0].map(figure),
            ["0.00006", "0.94", "21.9", "776", "2,005", "1,000,050"]
        );
    }
}
