//! Which row is the header.

use std::collections::HashSet;

use headrace_api::{Problem, Result, sync::FileType};

use super::{Row, Wanted, commonest, excerpt, extent, filled, is_blank, key};

const MOST_TITLE_ROWS: usize = 30;

/// The header's index. `known` are the names in an earlier file's. Some row must hold something.
pub(super) fn header(
    name: &str,
    rows: &[Row],
    wanted: Wanted,
    known: &[String],
) -> Result<Option<usize>> {
    let is_announced = wanted.announces_header();
    let top = rows.iter().position(|row| filled(row) > 0).unwrap_or(0);
    if wanted.reader.format.file_type == FileType::Lines {
        return Ok(is_announced.then_some(top));
    }
    let keys = |names: &mut dyn Iterator<Item = &str>| -> HashSet<String> {
        names.filter(|name| !is_blank(name)).map(key).collect()
    };
    let lists = [
        keys(&mut wanted.names()),
        keys(&mut wanted.expected.iter().map(|column| column.name.as_str())),
        keys(&mut known.iter().map(String::as_str)),
    ];
    let hits = |row: &Row, list: &HashSet<String>| {
        keys(&mut row.iter().map(String::as_str)).intersection(list).count()
    };
    let names_most = |row: &Row| {
        lists.iter().any(|list| hits(row, list) * 2 > list.len().min(filled(row)).max(1))
    };
    let names_any = |row: &Row| lists.iter().any(|list| hits(row, list) > 0);

    let candidates = || {
        (top..rows.len().min(top + MOST_TITLE_ROWS))
            .filter(|at| are_titles(&rows[..*at], &rows[*at]))
    };
    let mut named = candidates().filter(|at| names_most(&rows[*at]));
    // A title may be the name of a column, so the fullest row wins.
    let named = named.next().map(|first| {
        named.fold(first, |best, at| {
            if filled(&rows[at]) > filled(&rows[best]) && is_labels(&rows[at]) { at } else { best }
        })
    });
    if !is_announced {
        return Ok(named.filter(|at| is_labels(&rows[*at])));
    }
    let at = named.or_else(|| below_titles(rows).filter(|_| !names_any(&rows[top]))).unwrap_or(top);
    let below: Vec<&Row> = rows[at + 1..].iter().collect();
    let is_data = |field: usize| {
        is_value(&rows[at][field]) && (below.is_empty() || holds_values(&below, field))
    };
    if !names_any(&rows[at]) && !has_periods(&rows[at]) && (0..rows[at].len()).any(is_data) {
        return Err(Problem::invalid(format!(
            "`{name}` should start with a header, but its first row holds numbers or dates like the rest."
        ))
        .fix("If it has no header, turn the header off (in JSON `skipHeader`) and choose fields by index. To drop that row anyway, also skip 1 line.")
        .field("format.header")
        .row_data(excerpt(&rows[at])));
    }
    // The line on top may be the one that the job means to skip, and this row the first of the data.
    let stands_out = names_any(&rows[at])
        || has_periods(&rows[at])
        || (0..rows[at].len()).any(|field| contrasts(&rows[at], &below, field));
    if at > top && !stands_out {
        return Err(Problem::invalid(format!(
            "`{name}` starts with a title, and the first full row below it could be the header or data."
        ))
        .fix("Set the lines to skip above that row (in JSON `skipLines`). If it is data, also turn the header off.")
        .field("format.skip_lines")
        .row_data(excerpt(&rows[at])));
    }
    Ok(Some(at))
}

/// The row that seems to be the header, for a person to confirm.
pub fn propose(rows: &[Row]) -> Option<usize> {
    let at = below_titles(rows).or_else(|| rows.iter().position(|row| filled(row) > 0))?;
    let (labels, below) = (&rows[at], rows[at + 1..].iter().collect::<Vec<_>>());
    let is_own = |field: usize| {
        let label = &labels[field];
        !label.contains(['@', '/', ':'])
            && !below.iter().any(|row| row != &labels && row.get(field) == Some(label))
    };
    let stands_out = (0..labels.len()).any(|field| contrasts(labels, &below, field))
        || (filled(labels) > 1 && (0..extent(labels)).all(is_own));
    (is_labels(labels) && stands_out).then_some(at)
}

/// The first row of labels that is as wide as the table, if only titles are above it.
fn below_titles(rows: &[Row]) -> Option<usize> {
    let width = commonest(rows.iter().map(|row| extent(row)).filter(|extent| *extent > 1))?;
    let at = rows.iter().take(MOST_TITLE_ROWS).position(|row| {
        extent(row) >= width && filled(row) + 1 >= extent(row) && filled(row) > 1
    })?;
    let (above, labels) = (&rows[..at], &rows[at]);
    let below: Vec<&Row> = rows[at + 1..].iter().collect();
    // Above two columns of words, `name,` may be a header as well as a title.
    let is_clear = width > 2
        || above.iter().any(|row| row.len() != labels.len() || filled(row) == 0)
        || (0..width).any(|field| contrasts(labels, &below, field));
    (is_clear && is_labels(labels) && are_titles(above, labels)).then_some(at)
}

fn are_titles(above: &[Row], header: &Row) -> bool {
    let width = filled(header);
    let is_comment = |row: &Row| row.first().is_some_and(|first| first.starts_with('#'));
    above.iter().all(|row| is_comment(row) || filled(row) < width.min((width / 2).max(2) + 1))
}

/// Whether it holds no number and no date, other than as periods.
pub(super) fn is_labels(row: &Row) -> bool {
    !row.iter().any(|text| is_value(text)) || has_periods(row)
}

/// As in `country, 2025, 2026`.
fn has_periods(row: &Row) -> bool {
    let year = |text: &String| text.trim().parse::<u16>().ok().filter(|y| (1900..2100).contains(y));
    let years: Option<Vec<u16>> = row.iter().filter(|text| is_value(text)).map(year).collect();
    years.is_some_and(|years| years.len() > 1 && years.windows(2).all(|two| two[0] + 1 == two[1]))
}

/// Whether the field is a word in `top`, and a number or a date below.
pub(super) fn contrasts(top: &Row, below: &[&Row], field: usize) -> bool {
    let is_word = |text: &String| {
        text.trim().starts_with(char::is_alphabetic)
            && !["nan", "null", "inf", "infinity"].contains(&key(text).as_str())
    };
    top.get(field).is_some_and(is_word) && holds_values(below, field)
}

/// Whether nearly all that the field holds are numbers or dates.
pub(super) fn holds_values(rows: &[&Row], field: usize) -> bool {
    let texts = || rows.iter().filter_map(|row| row.get(field)).filter(|text| !is_blank(text));
    texts().filter(|text| is_value(text)).count() * 4 > texts().count() * 3
}

/// Whether it looks like a number or a date.
pub(super) fn is_value(text: &str) -> bool {
    let text = text.trim().trim_start_matches(['-', '+', '(', '.', '−']);
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.chars().all(|c| !c.is_alphabetic() || "TZEe年月日".contains(c))
        && !text.ends_with(['月', '年'])
}
