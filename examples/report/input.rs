//! Reads one series per line: a name, then numbers, split by commas or blanks.
//!
//! What a spreadsheet saves works too: a header row, quoted cells, and semicolons with decimal commas.

use crate::forecast::Series;

/// Each line's number and its series, or what is wrong with it. Blank lines, `#` comments and a header are skipped.
pub fn read(text: &str) -> impl Iterator<Item = (usize, Result<Series, String>)> {
    let mut rows = text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| line.trim_start().trim_end_matches(is_separator))
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !is_comment(line))
        .peekable();
    rows.next_if(|(line, _)| is_header(line));
    rows.map(|(line, number)| (number, series(line)))
}

/// A header has no number in it. Neither has a line of UTF-16, which is known by its zero bytes and is reported.
fn is_header(line: &str) -> bool {
    let is_number = |cell: &str| cell.contains(char::is_numeric) && parse(unquote(cell)).is_some();
    !line.contains('\0') && !split_unquoted(line, is_separator).any(is_number)
}

/// `#1` begins a name.
fn is_comment(line: &str) -> bool {
    line.strip_prefix('#')
        .is_some_and(|rest| !rest.starts_with(char::is_numeric))
}

fn is_separator(c: char) -> bool {
    c == ',' || c == ';' || c.is_whitespace()
}

fn series(line: &str) -> Result<Series, String> {
    if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err("this is not UTF-8 text; save the file as UTF-8".into());
    }
    let mut cells: Vec<_> = split_unquoted(line, |c| c == ';').collect();
    if cells.len() == 1 {
        cells = split_at_commas_and_blanks(line)?;
    }
    let values = cells[1..].iter().map(|cell| number(unquote(cell)));
    Series::new(
        unquote(cells[0]).replace("\"\"", "\""),
        values.collect::<Result<_, _>>()?,
    )
}

fn split_at_commas_and_blanks(line: &str) -> Result<Vec<&str>, String> {
    let name = leading_name(line);
    let rest = line[name.len()..].trim_start();
    let rest = rest.strip_prefix(',').unwrap_or(rest);
    refuse_commas_within_numbers(rest)?;
    let mut cells = vec![name];
    for cell in split_unquoted(rest, |c| c == ',') {
        // Two commas in a row leave an empty cell, which must not shift the later steps unnoticed.
        if cell.trim().is_empty() && !rest.is_empty() {
            cells.push("");
        }
        cells.extend(words(cell));
    }
    Ok(cells)
}

/// All before the first comma or tab, as in `North America, 1, 2`, unless the numbers begin sooner.
fn leading_name(line: &str) -> &str {
    let cell = split_unquoted(line, |c| c == ',' || c == '\t')
        .next()
        .unwrap_or(line);
    let is_numeric = |word: &str| {
        word.trim_start_matches(['-', '−', '+', '.'])
            .starts_with(char::is_numeric)
    };
    if words(cell).skip(1).any(is_numeric) {
        words(cell).next().unwrap_or(cell)
    } else {
        cell
    }
}

/// `1,5 2,5` and `980 1,020` can each be read in two ways.
fn refuse_commas_within_numbers(numbers: &str) -> Result<(), String> {
    let has_inner_comma = |word: &&str| !word.contains('"') && word.trim_matches(',').contains(',');
    let suspects: Vec<_> = words(numbers).filter(has_inner_comma).collect();
    match suspects[..] {
        [word] if word != numbers.trim() && may_group_thousands(word) => Err(ambiguous(word)),
        [word, _, ..] => Err(ambiguous(word)),
        _ => Ok(()),
    }
}

fn number(cell: &str) -> Result<f64, String> {
    if cell.is_empty() {
        return Err("a value is missing between two separators".into());
    }
    if may_group_thousands(cell) {
        return Err(ambiguous(cell));
    }
    parse(cell).ok_or_else(|| format!("{cell:?} is not a number"))
}

fn parse(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('−', "-").parse().ok()
}

fn may_group_thousands(text: &str) -> bool {
    let group = text
        .split_once(',')
        .filter(|(whole, _)| whole.trim_start_matches('-') != "0");
    group.is_some_and(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count() == 3)
}

fn ambiguous(text: &str) -> String {
    format!(
        "the comma in {text:?} is ambiguous; write numbers like 1234.5, with one kind of separator between them"
    )
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    split_unquoted(text, char::is_whitespace).filter(|word| !word.is_empty())
}

fn split_unquoted(text: &str, splits: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        !quoted && splits(c)
    })
}

fn unquote(cell: &str) -> &str {
    let cell = cell.trim();
    let inner = cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(cell, str::trim)
}
