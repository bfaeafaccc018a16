//! One value to a day, a wall clock or an instant.

use arrow::datatypes::Date32Type;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

use super::Fault;
use crate::cell::Cell;

/// Days since 1970.
pub(super) fn date(cell: &Cell, zone: Tz, exact: bool) -> Result<i32, Fault> {
    let time = Time::of(cell)?.on_clock_of(zone);
    if exact && time.time() != NaiveTime::MIN {
        return Err(Fault::TooPrecise);
    }
    Ok(Date32Type::from_naive_date(time.date()))
}

/// Microseconds since 1970 on the wall clock.
pub(super) fn datetime(cell: &Cell, zone: Tz, exact: bool) -> Result<i64, Fault> {
    micros(Time::of(cell)?.on_clock_of(zone), exact)
}

/// Microseconds since 1970 in UTC.
pub(super) fn timestamp(cell: &Cell, zone: Tz, exact: bool) -> Result<i64, Fault> {
    let utc = match Time::of(cell)? {
        Time::Instant(utc) => utc,
        Time::WallClock(time) => {
            zone.from_local_datetime(&time).earliest().ok_or(Fault::SkippedByClocks)?.naive_utc()
        }
    };
    micros(utc, exact)
}

fn micros(time: NaiveDateTime, exact: bool) -> Result<i64, Fault> {
    if exact && !time.nanosecond().is_multiple_of(1000) {
        return Err(Fault::TooPrecise);
    }
    Ok(time.and_utc().timestamp_micros())
}

enum Time {
    WallClock(NaiveDateTime),
    Instant(NaiveDateTime),
}

impl Time {
    fn of(cell: &Cell) -> Result<Self, Fault> {
        match *cell {
            Cell::Text(ref text) => {
                Scanner(text.trim_ascii().as_bytes()).time().ok_or(Fault::Malformed)
            }
            Cell::Date(date) => Ok(Self::WallClock(date.into())),
            Cell::WallClock(time) => Ok(Self::WallClock(time)),
            Cell::Instant(utc) => Ok(Self::Instant(utc)),
            _ => Err(Fault::Malformed),
        }
    }

    fn on_clock_of(self, zone: Tz) -> NaiveDateTime {
        match self {
            Self::WallClock(time) => time,
            Self::Instant(utc) => zone.from_utc_datetime(&utc).naive_local(),
        }
    }
}

/// Reads `2027-01-31`, `2027/1/31` or `20270131`, then perhaps `08:00[:00[.5]]` and `Z` or `+08:00`.
///
/// Arrow's parser would not do: it drops excess decimals and a date's time of day in silence.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    fn time(mut self) -> Option<Time> {
        let date = self.date()?;
        if self.0.is_empty() {
            return Some(Time::WallClock(date.into()));
        }
        self.one_of(b" T")?;
        let time = date.and_time(self.time_of_day()?);
        if self.0.is_empty() {
            return Some(Time::WallClock(time));
        }
        let offset = self.offset()?;
        self.0.is_empty().then(|| Time::Instant(time - offset))
    }

    fn date(&mut self) -> Option<NaiveDate> {
        let year = self.number(4, 4)?;
        let (month, day) = match self.one_of(b"-/") {
            Some(separator) => {
                (self.number(1, 2)?, self.one_of(&[separator]).and_then(|_| self.number(1, 2))?)
            }
            None => (self.number(2, 2)?, self.number(2, 2)?),
        };
        NaiveDate::from_ymd_opt(year as i32, month, day)
    }

    fn time_of_day(&mut self) -> Option<NaiveTime> {
        let hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos) = (0, 0);
        if self.one_of(b":").is_some() {
            second = self.number(2, 2)?;
            if self.one_of(b".").is_some() {
                let before = self.0.len();
                nanos = self.number(1, 9)? * 10_u32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
    }

    fn offset(&mut self) -> Option<TimeDelta> {
        self.one_of(b" ");
        let sign = match self.one_of(b"Z+-")? {
            b'Z' => return Some(TimeDelta::zero()),
            b'+' => 1,
            _ => -1,
        };
        let hours = self.number(2, 2)?;
        let has_minutes = self.one_of(b":").is_some() || !self.0.is_empty();
        let minutes = if has_minutes { self.number(2, 2)? } else { 0 };
        (hours < 24 && minutes < 60)
            .then(|| TimeDelta::minutes(sign * i64::from(hours * 60 + minutes)))
    }

    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    #[inline]
    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<u32> {
        let length = self.0.iter().take(most_digits).take_while(|b| b.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        (length >= fewest_digits)
            .then(|| digits.iter().fold(0, |n, d| n * 10 + u32::from(d - b'0')))
    }
}
