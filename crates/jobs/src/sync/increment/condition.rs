//! Asks MySQL or PostgreSQL for a span of a column's values, in a form that an index serves.

use chrono::{DateTime, Datelike};
use headrace_api::{
    cursor::Scale,
    sync::{DatabaseReader, Reader},
};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;
/// More than clocks are ever put back, in seconds.
const CLOCK_SHIFT: i64 = 7200;

/// From one value up to, and without, another. An absent end is open.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub from: Option<i64>,
    pub to: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Wanted {
    pub spans: Vec<Span>,
    pub nulls: bool,
}

impl Wanted {
    pub fn holds(&self, value: Option<i64>) -> bool {
        let Some(value) = value else { return self.nulls };
        let has = |span: &Span| span.from <= Some(value) && span.to.is_none_or(|to| value < to);
        self.spans.iter().any(has)
    }
}

/// A database reader's column.
pub struct Asker<'a> {
    reader: &'a mut DatabaseReader,
    is_mysql: bool,
    /// Quoted.
    column: String,
    scale: Scale,
}

impl<'a> Asker<'a> {
    /// Absent for other readers, and for text, which a database compares by other rules.
    pub fn new(reader: &'a mut Reader, column: &str, scale: Scale) -> Option<Self> {
        let (reader, mark) = match reader {
            _ if scale == Scale::Text => return None,
            Reader::Mysql(reader) => (reader, "`"),
            Reader::Postgres(reader) => (reader, "\""),
            _ => return None,
        };
        let column = format!("{mark}{}{mark}", column.replace(mark, &mark.repeat(2)));
        Some(Self { reader, is_mysql: mark == "`", column, scale })
    }

    /// Narrows the reader, or just one of its shards, to at least the wanted rows.
    pub fn ask(&mut self, shard: Option<&str>, wanted: &Wanted) {
        let spans = wanted.spans.iter().map(|span| self.within(span));
        let nulls = wanted.nulls.then(|| format!("{} IS NULL", self.column));
        let ours = spans.chain(nulls).reduce(|a, b| format!("{a} OR {b}"));
        let (ours, reader) = (ours.unwrap_or("1 = 0".into()), &mut *self.reader);
        if reader.has_query() {
            let query = reader.query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
            reader.query = format!("SELECT * FROM ({query}\n) new_rows WHERE {ours}");
            return;
        }
        let filter = match reader.filter.trim() {
            "" => ours,
            own => format!("({own}\n) AND ({ours})"),
        };
        match shard {
            Some(shard) => _ = reader.shard_filters.insert(shard.into(), filter),
            None => reader.filter = filter,
        }
    }

    fn within(&self, span: &Span) -> String {
        let column = &self.column;
        let from =
            span.from.and_then(|from| Some(format!("{column} >= {}", self.bound(from, false)?)));
        let to = span.to.and_then(|to| Some(format!("{column} < {}", self.bound(to, true)?)));
        let ends = from.into_iter().chain(to).reduce(|a, b| format!("{a} AND {b}"));
        ends.unwrap_or_else(|| format!("{column} IS NOT NULL"))
    }

    /// The value, rounded outwards. Absent if the database might not take it.
    fn bound(&self, value: i64, is_upper: bool) -> Option<String> {
        if self.scale == Scale::Number {
            return Some(value.to_string());
        }
        let unit = if self.scale == Scale::Date { DAY } else { SECOND };
        let outer = value.checked_add(if is_upper { unit - 1 } else { 0 })?;
        let moment = DateTime::from_timestamp_micros(outer.div_euclid(unit).checked_mul(unit)?);
        let moment = moment.filter(|moment| (1000..=9999).contains(&moment.year()))?;
        Some(match (self.scale, self.is_mysql) {
            (Scale::Date, _) => format!("'{}'", moment.date_naive()),
            (Scale::Instant, true) => mysql_instant(moment.timestamp(), is_upper)?,
            (Scale::Instant, false) => format!("'{}+00'", moment.naive_utc()),
            _ => format!("'{}'", moment.naive_utc()),
        })
    }
}

/// MySQL compares a TIMESTAMP on the session's wall clock. Near a time when that is put back, the
/// bound moves out of the hour that is repeated.
fn mysql_instant(seconds: i64, is_upper: bool) -> Option<String> {
    let (outer, shift) = if is_upper { ("GREATEST", -CLOCK_SHIFT) } else { ("LEAST", CLOCK_SHIFT) };
    (2 * CLOCK_SHIFT..i64::from(i32::MAX) - 2 * CLOCK_SHIFT).contains(&seconds).then(|| {
        let shifted = format!("FROM_UNIXTIME({}) - INTERVAL {shift} SECOND", seconds + shift);
        format!("{outer}(FROM_UNIXTIME({seconds}), {shifted})")
    })
}
