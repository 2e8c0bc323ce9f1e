//! Reads one series per line: a name, then numbers, split by commas or blanks.
//!
//! What a spreadsheet saves works too: a title, a header row, a total row, quoted cells, and semicolons with decimal commas.

use crate::forecast::Series;
use crate::totals::Totals;

const IF_HEADING: &str = "if this line is a title or belongs to the header, begin it with \"# \"";

/// A line and its number.
type Row<'a> = (&'a str, usize);

/// Each line's number and its series, or what is wrong with it. Blank lines, `#` comments, the heading and totals are skipped.
pub fn read(text: &str) -> impl Iterator<Item = (usize, Result<Series, String>)> {
    let mut rows: Vec<Row<'_>> = text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| line.trim_start().trim_end_matches(is_separator))
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !is_comment(line))
        .collect();
    // Excel's hint of the separator. Each row shows its own.
    if rows
        .first()
        .is_some_and(|(line, _)| line.trim_matches('"').starts_with("sep="))
    {
        rows.remove(0);
    }
    let has_header = rows.drain(..heading_length(&rows)).count() > 0;
    let points_may_group = points_may_group_thousands(&rows);
    let (mut totals, mut is_at_top) = (Totals::default(), true);
    rows.into_iter().filter_map(move |(line, number)| {
        let series = match series(line, points_may_group) {
            Ok(series) if is_at_top && !has_header && are_years(series.values()) => Err(format!(
                "these look like the years of a header; {IF_HEADING}, and if it is a series, put a header above it"
            )),
            Err(mistake) if is_at_top && (is_header(line) || is_one_cell(line)) => {
                Err(format!("{mistake}; {IF_HEADING}"))
            }
            series => series,
        };
        is_at_top &= series.is_err();
        let series = series.and_then(|series| totals.check(series));
        Some((number, series.transpose()?))
    })
}

/// How many rows the header and the titles above it take.
fn heading_length(rows: &[Row<'_>]) -> usize {
    let is_title = |(line, _): &&Row<'_>| is_one_cell(line) && series(line, false).is_err();
    let titles = rows.iter().take_while(is_title).count();
    let is_header_at = |index| {
        rows.get(index)
            .is_some_and(|(line, _): &Row<'_>| is_header(line))
    };
    if is_header_at(titles) {
        titles + 1
    } else {
        usize::from(is_header_at(0))
    }
}

fn is_one_cell(line: &str) -> bool {
    split_unquoted(line, |c| matches!(c, ',' | ';' | '\t')).count() == 1
}

fn are_years(values: &[f64]) -> bool {
    let is_year = |value: &f64| value.fract() == 0.0 && (1900.0..2100.0).contains(value);
    values.iter().all(is_year)
        && values
            .windows(2)
            .all(|pair| (pair[1] - pair[0]).abs() == 1.0)
}

/// Where decimals are written with a comma, `1.200` may mean 1200. Semicolons suggest that, unless a number like `2.5` shows otherwise.
fn points_may_group_thousands(rows: &[Row<'_>]) -> bool {
    let (mut has_semicolons, mut has_decimal_point) = (false, false);
    for (line, _) in rows {
        // Only a comma within a number keeps a row from being split.
        let Ok(cells) = cells(line) else { return true };
        for cell in cells[1..]
            .iter()
            .map(|cell| unquote(cell))
            .filter(|cell| parse(cell).is_some())
        {
            if cell.contains(',') && !may_group_thousands(cell, ',') {
                return true;
            }
            has_decimal_point |= cell.contains('.') && !may_group_thousands(cell, '.');
        }
        has_semicolons |= split_unquoted(line, |c| c == ';').count() > 1;
    }
    has_semicolons && !has_decimal_point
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

fn cells(line: &str) -> Result<Vec<&str>, String> {
    let cells: Vec<_> = split_unquoted(line, |c| c == ';').collect();
    if cells.len() == 1 {
        return split_at_commas_and_blanks(line);
    }
    Ok(cells)
}

fn series(line: &str, points_may_group: bool) -> Result<Series, String> {
    if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err("this is not UTF-8 text; save the file as UTF-8".into());
    }
    let cells = cells(line)?;
    let values = cells[1..]
        .iter()
        .map(|cell| number(unquote(cell), points_may_group));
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

/// `1,5 2,5` and `980 1,020` can each be read in two ways, and so can `1,5` between tabs.
fn refuse_commas_within_numbers(numbers: &str) -> Result<(), String> {
    let has_inner_comma = |word: &&str| !word.contains('"') && word.trim_matches(',').contains(',');
    let suspects: Vec<_> = words(numbers).filter(has_inner_comma).collect();
    match suspects[..] {
        [word] if word == numbers.trim() => Ok(()),
        [word] if numbers.contains('\t') || may_group_thousands(word, ',') => Err(ambiguous(word)),
        [word, _, ..] => Err(ambiguous(word)),
        _ => Ok(()),
    }
}

fn number(cell: &str, points_may_group: bool) -> Result<f64, String> {
    if cell.is_empty() {
        return Err("a value is missing between two separators".into());
    }
    if may_group_thousands(cell, ',') {
        return Err(ambiguous(cell));
    }
    if points_may_group && may_group_thousands(cell, '.') {
        return Err(format!(
            "the point in {cell:?} is ambiguous in a file with decimal commas or semicolons: it may separate thousands; save the numbers without thousands separators, and with one kind of decimal mark"
        ));
    }
    parse(cell).ok_or_else(|| {
        let digits = cell.replace(|c: char| c.is_whitespace() || ".,'’".contains(c), "");
        let cure = match parse(&digits) {
            Some(_) if !cell.starts_with(',') => "write it without thousands separators",
            _ => "a row is a name and then only numbers, like -1234.5",
        };
        format!("{cell:?} is not a number; {cure}")
    })
}

fn parse(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('−', "-").parse().ok()
}

fn may_group_thousands(text: &str, mark: char) -> bool {
    let group = text
        .split_once(mark)
        .filter(|(whole, _)| !matches!(whole.trim_start_matches(['-', '−', '+']), "" | "0"));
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
