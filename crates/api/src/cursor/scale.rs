//! A cursor column's values as whole numbers, and as people write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};

use crate::{Problem, Result, params::parse_bizdate, table::ColumnType, words::keywords};

const CLOCK: &str = "%Y-%m-%d %H:%M:%S%.f";

keywords! {
    /// All but numbers count microseconds since 1970.
    Scale as "a scale" {
        Number = "number",
        Date = "date",
        WallClock = "wall-clock",
        Instant = "instant",
        /// Instants that the source holds as ISO 8601 text.
        Text = "text",
    }
}

impl Scale {
    /// That of a column which can be a cursor.
    pub fn of(kind: &ColumnType) -> Option<Self> {
        use ColumnType::*;
        match kind {
            TinyInt | SmallInt | Int | BigInt | Decimal { scale: 0, .. } => Some(Self::Number),
            Date => Some(Self::Date),
            DateTime => Some(Self::WallClock),
            Timestamp => Some(Self::Instant),
            String | Varchar(_) | Char(_) => Some(Self::Text),
            _ => None,
        }
    }

    /// Reads what a user has typed. An instant without an offset is one in `zone`.
    pub fn parse(self, text: &str, zone: &impl TimeZone) -> Result<i64> {
        let text = text.trim();
        let shown: String = text.chars().take(40).collect();
        if self == Self::Number {
            return text.parse().map_err(|_| {
                Problem::invalid(format!("`{shown}` is not a whole number, as the column's are."))
                    .fix("Write it in digits.")
            });
        }
        let with_offset = DateTime::parse_from_rfc3339(text).ok().filter(|_| self.is_instant());
        let value = match with_offset {
            Some(instant) => Some(instant.timestamp_micros()),
            None => wall_clock(text).and_then(|clock| self.at(clock, zone)),
        };
        value.ok_or_else(|| {
            Problem::invalid(format!("`{shown}` is not a date or a time."))
                .fix("Write it as 20270131, 2027-01-31 or 2027-01-31 23:59:59.")
        })
    }

    /// The same time on the next day, which is not always 24 hours later.
    pub fn day_after(self, value: i64, zone: &impl TimeZone) -> Option<i64> {
        let moment = DateTime::from_timestamp_micros(value).filter(|_| self != Self::Number)?;
        let clock = match self.is_instant() {
            true => moment.with_timezone(zone).naive_local(),
            false => moment.naive_utc(),
        };
        self.at(clock.checked_add_signed(TimeDelta::days(1))?, zone)
    }

    /// As `parse` reads it back. Instants are in UTC.
    pub fn format(self, value: i64) -> String {
        match (self, DateTime::from_timestamp_micros(value)) {
            (Self::Number, _) | (_, None) => value.to_string(),
            (Self::Date, Some(day)) if day.time() == NaiveTime::MIN => day.date_naive().to_string(),
            (Self::Date | Self::WallClock, Some(clock)) => clock.format(CLOCK).to_string(),
            (_, Some(instant)) => format!("{}Z", instant.format(CLOCK)),
        }
    }

    fn is_instant(self) -> bool {
        matches!(self, Self::Instant | Self::Text)
    }

    fn at(self, clock: NaiveDateTime, zone: &impl TimeZone) -> Option<i64> {
        if !self.is_instant() {
            return Some(clock.and_utc().timestamp_micros());
        }
        // A time that the zone skips stands for the first that it has after it.
        let later =
            (0..=96).map(|quarters| clock.checked_add_signed(TimeDelta::minutes(15 * quarters)));
        let found = later.flatten().find_map(|clock| zone.from_local_datetime(&clock).earliest());
        found.map(|instant| instant.timestamp_micros())
    }
}

fn wall_clock(text: &str) -> Option<NaiveDateTime> {
    let formats = [CLOCK, "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    let is_compact = text.len() == 14 && text.bytes().all(|byte| byte.is_ascii_digit());
    let formats = if is_compact { &["%Y%m%d%H%M%S"][..] } else { &formats };
    let clock = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    clock.or_else(|| parse_bizdate(text).ok().map(NaiveDate::into))
}

#[cfg(test)]
mod tests {
    use chrono::FixedOffset;

    use super::*;

    #[test]
    fn a_value_reads_back_and_only_an_instant_heeds_the_zone() {
        let zone = FixedOffset::east_opt(8 * 3600).unwrap();
        for (scale, typed, shown) in [
            (Scale::Number, " -12 ", "-12"),
            (Scale::Date, "20270131", "2027-01-31"),
            (Scale::WallClock, "20270131100005", "2027-01-31 10:00:05"),
            (Scale::WallClock, "2027-01-31T10:00:05.25", "2027-01-31 10:00:05.250"),
            (Scale::Instant, "2027-01-31", "2027-01-30 16:00:00Z"),
            (Scale::Text, "2027-01-31T10:00:00+01:00", "2027-01-31 09:00:00Z"),
        ] {
            let value = scale.parse(typed, &zone).unwrap();
            assert_eq!(scale.format(value), shown);
            assert_eq!(scale.parse(shown, &zone), Ok(value));
        }
        assert!(Scale::Date.parse("20271345", &zone).is_err());
    }
}
