//! The timestamps that a batch read takes.

use std::ops::Range;

use chrono::{DateTime, NaiveDateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    params::{Params, expand_text, parse_bizdate},
};

use crate::kafka::settings::Reading;

const WALL_CLOCKS: [&str; 3] = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y%m%d%H%M%S"];

/// Checks all but the times that hold parameters.
pub fn check(reading: &Reading) -> Result<()> {
    let unless_open = |time: &str| if time.contains('$') { String::new() } else { time.into() };
    let (from, until) = (unless_open(&reading.from), unless_open(&reading.until));
    times(&Reading { from, until, ..reading.clone() }, &Params::new()).map(drop)
}

/// In milliseconds since 1970.
pub fn times(reading: &Reading, params: &Params) -> Result<Range<i64>> {
    let zone = (!reading.timezone.is_empty()).then(|| reading.timezone.parse::<Tz>());
    let zone = zone.transpose().map_err(|_| {
        Problem::invalid(format!("There is no time zone `{:.64}`.", reading.timezone))
            .fix("Give one such as `UTC` or `Asia/Shanghai`.")
            .field("timezone")
    })?;
    let bound = |text: &str, open, field| match text {
        "" => Ok(open),
        _ => {
            expand_text(text, params).and_then(|it| millis(&it, zone)).map_err(|it| it.field(field))
        }
    };
    let times = bound(&reading.from, i64::MIN, "from")?..bound(&reading.until, i64::MAX, "until")?;
    if times.is_empty() {
        return Err(Problem::invalid("`until` is not later than `from`.")
            .fix("Give the first moment that is left out.")
            .field("until"));
    }
    Ok(times)
}

fn millis(text: &str, zone: Option<Tz>) -> Result<i64> {
    if let Ok(instant) = DateTime::parse_from_rfc3339(text) {
        return Ok(instant.timestamp_millis());
    }
    let midnight = parse_bizdate(text).ok().map(|date| date.and_time(NaiveTime::MIN));
    let read = |format: &&str| NaiveDateTime::parse_from_str(text, format).ok();
    let time = midnight.or_else(|| WALL_CLOCKS.iter().find_map(read)).ok_or_else(|| {
        Problem::invalid(format!("`{text:.64}` is not a time."))
            .fix("Write 20270131, 20270131080000, 2027-01-31 08:00:00 or 2027-01-31T08:00:00Z.")
    })?;
    let zone = zone.ok_or_else(|| {
        Problem::invalid(format!("`{text}` is in no time zone."))
            .fix("Fill in `timezone`, or write a time such as 2027-01-31T08:00:00Z.")
    })?;
    // A time that the clocks skip means the moment at which they would have shown it.
    let hour = chrono::TimeDelta::hours(1);
    let instant = zone.from_local_datetime(&time).earliest();
    let instant = instant.or_else(|| zone.from_local_datetime(&(time + hour)).earliest());
    instant.map(|it| it.timestamp_millis()).ok_or_else(|| {
        Problem::invalid(format!("The clocks of {zone} skip `{text}`.")).fix("Give another time.")
    })
}
