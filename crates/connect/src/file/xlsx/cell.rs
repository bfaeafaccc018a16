//! A cell as the text that a clean CSV file would have.

use calamine::{DataRef, ExcelDateTime};
use chrono::{Days, NaiveDate};

const MILLIS_PER_DAY: i64 = 86_400_000;
/// From here on, a float doesn't hold every whole number.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;

pub struct Style {
    pub counts_from_1904: bool,
    pub decimal_comma: bool,
}

impl Style {
    /// `None` for an empty cell. The error says what the cell holds in place of a value.
    pub fn text(&self, value: DataRef, has_formula: bool) -> Result<Option<String>, String> {
        Ok(Some(match value {
            DataRef::Empty if has_formula => {
                return Err("a formula whose result is not saved".into());
            }
            DataRef::Empty => return Ok(None),
            DataRef::Error(error) => return Err(format!("the error {error}")),
            DataRef::String(text) | DataRef::DurationIso(text) => text,
            DataRef::DateTimeIso(text) => text.replacen('T', " ", 1),
            DataRef::SharedString(text) => text.into(),
            DataRef::Bool(truth) => truth.to_string(),
            DataRef::Int(whole) => whole.to_string(),
            DataRef::Float(value) if self.decimal_comma => number(value).replace('.', ","),
            DataRef::Float(value) => number(value),
            DataRef::DateTime(time) => self.time(time).ok_or("a date that no calendar has")?,
        }))
    }

    fn time(&self, time: ExcelDateTime) -> Option<String> {
        let millis = (time.as_f64() * MILLIS_PER_DAY as f64).round() as i64;
        let (days, of_day) = (millis.div_euclid(MILLIS_PER_DAY), millis.rem_euclid(MILLIS_PER_DAY));
        if time.is_duration() || days == 0 {
            return Some(clock(millis));
        }
        let (year, month, day) = match days {
            _ if self.counts_from_1904 => (1904, 1, 1),
            // Excel counts a 29 February 1900.
            60 => return None,
            1..60 => (1899, 12, 31),
            _ => (1899, 12, 30),
        };
        let days = Days::new(days.try_into().ok().filter(|days| *days < 3_000_000)?);
        let date = NaiveDate::from_ymd_opt(year, month, day)?.checked_add_days(days)?;
        Some(if of_day == 0 { date.to_string() } else { format!("{date} {}", clock(of_day)) })
    }
}

fn clock(millis: i64) -> String {
    let (sign, millis) = (if millis < 0 { "-" } else { "" }, millis.unsigned_abs());
    let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    let fraction =
        if millis % 1000 == 0 { String::new() } else { format!(".{:03}", millis % 1000) };
    format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}")
}

/// To 15 digits as Excel shows it, so that 0.1 + 0.2 is 0.3.
fn number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < EXACT_BELOW {
        return (value as i64).to_string();
    }
    let shown: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    match shown.abs() {
        // The exponent shows that the last digits are not known.
        EXACT_BELOW.. => format!("{shown:E}").replace('E', "E+"),
        ..1e-20 => format!("{shown:E}"),
        _ => shown.to_string(),
    }
}
