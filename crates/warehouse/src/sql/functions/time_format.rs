//! MaxCompute's date formats, in which `mm` is the month, `mi` the minute and `hh` runs to 23.

use std::iter;

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

/// From the year down.
const FIELDS: [&str; 7] = ["yyyy", "mm", "dd", "hh", "mi", "ss", "ff3"];

enum Piece {
    Field { index: usize, width: usize },
    Copied(char),
}

fn pieces(mut format: &str) -> impl Iterator<Item = Piece> {
    iter::from_fn(move || {
        let first = format.chars().next()?;
        let starts = |field: &&str| {
            format.get(..field.len()).is_some_and(|start| start.eq_ignore_ascii_case(field))
        };
        let (piece, length) = match FIELDS.iter().position(starts) {
            Some(index) => {
                (Piece::Field { index, width: FIELDS[index].len() }, FIELDS[index].len())
            }
            None => (Piece::Copied(first), first.len_utf8()),
        };
        format = &format[length..];
        Some(piece)
    })
}

pub(super) fn format(time: NaiveDateTime, format: &str) -> String {
    let millis = time.nanosecond() / 1_000_000;
    let year = time.year().unsigned_abs();
    let values =
        [year, time.month(), time.day(), time.hour(), time.minute(), time.second(), millis];
    let spell = |piece| match piece {
        Piece::Field { index, width } => format!("{:0width$}", values[index]),
        Piece::Copied(c) => c.to_string(),
    };
    pieces(format).map(spell).collect()
}

/// `None` unless all of the text fits the format, which must have a year and no field twice.
pub(super) fn parse(mut text: &str, format: &str) -> Option<NaiveDateTime> {
    let mut values = [None; FIELDS.len()];
    for piece in pieces(format) {
        text = match piece {
            Piece::Copied(c) => text.strip_prefix(c)?,
            Piece::Field { index, width } => {
                let (digits, rest) = text.split_at_checked(width)?;
                let value = digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+'))?;
                values[index].replace(value).is_none().then_some(rest)?
            }
        };
    }
    let [year, month, day, time @ ..] = values;
    let [hour, minute, second, millis] = time.map(Option::unwrap_or_default);
    let date = NaiveDate::from_ymd_opt(year? as i32, month.unwrap_or(1), day.unwrap_or(1))?;
    date.and_hms_milli_opt(hour, minute, second, millis).filter(|_| text.is_empty())
}
