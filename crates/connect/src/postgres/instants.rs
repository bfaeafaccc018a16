//! Instants inside arrays and ranges, which the server spells in the session's zone.
//!
//! That zone gives the user's SQL its meaning and has to stay, so the text is moved to UTC here.

use chrono::{NaiveDate, NaiveTime};
use tokio_postgres::types::{Kind, Type};

use super::values::spell_timestamp;

/// Whether a type holds instants and nothing else.
pub fn are_all_in(of: &Type) -> bool {
    match of.kind() {
        Kind::Array(item) | Kind::Range(item) | Kind::Multirange(item) | Kind::Domain(item) => {
            are_all_in(item)
        }
        _ => *of == Type::TIMESTAMPTZ,
    }
}

/// An instant has a space in it, so it always stands between quotes, which may be escaped.
pub fn in_utc(text: &str) -> String {
    const MARKS: [char; 2] = ['"', '\\'];
    let mut moved = String::with_capacity(text.len());
    for piece in text.split_inclusive(MARKS) {
        let inner = piece.trim_end_matches(MARKS);
        match micros(inner) {
            Some(micros) => spell_timestamp(&mut moved, micros, "+00"),
            None => moved += inner,
        }
        moved += &piece[inner.len()..];
    }
    moved
}

/// Since 1970, of text such as `0044-03-15 12:00:00.5+08:05:43 BC`.
fn micros(text: &str) -> Option<i64> {
    let (text, is_bc) = text.strip_suffix(" BC").map_or((text, false), |rest| (rest, true));
    let (date, clock) = text.split_once(' ')?;
    let mut parts = date.split('-');
    let year: i32 = parts.next()?.parse().ok()?;
    let (month, day) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let date = NaiveDate::from_ymd_opt(if is_bc { 1 - year } else { year }, month, day)?;
    let (time, offset) = clock.split_once(['+', '-'])?;
    let mut seconds = 0;
    for (part, unit) in offset.split(':').zip([3600, 60, 1]) {
        seconds += i64::from(part.parse::<u8>().ok()?) * unit;
    }
    let ahead = if clock.contains('-') { -seconds } else { seconds };
    let wall = date.and_time(time.parse::<NaiveTime>().ok()?).and_utc();
    Some(wall.timestamp_micros() - ahead * 1_000_000)
}
