//! Single values in PostgreSQL's binary format, and dates in its text format.

use std::{fmt::Write, ops::RangeInclusive};

use chrono::{Datelike, NaiveDate};

pub const DAY_MICROS: i64 = 86_400_000_000;
/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i64 = 10_957;
/// The years 1 to 9999, counted from 1970.
const USUAL_DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
/// The calendar repeats every 400 years.
const CYCLE_DAYS: i64 = 146_097;

/// Why a value is not one of its column's Arrow type.
pub enum Unusual {
    /// As PostgreSQL spells it.
    Outlier(String),
    Malformed,
}

pub fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Unusual> {
    bytes.try_into().map_err(|_| Unusual::Malformed)
}

/// Days from 1970.
pub fn date(bytes: &[u8]) -> Result<i32, Unusual> {
    let stored = i32::from_be_bytes(exactly(bytes)?);
    match (stored, i64::from(stored) + EPOCH_DAYS) {
        (_, days) if USUAL_DAYS.contains(&days) => Ok(days as i32),
        (i32::MAX | i32::MIN, _) => Err(infinity(stored < 0)),
        (_, days) => Err(far_off(days, None, "")),
    }
}

/// Microseconds from 1970. `zone` ends an outlier's time of day.
pub fn timestamp(bytes: &[u8], zone: &str) -> Result<i64, Unusual> {
    const USUAL: std::ops::Range<i64> = (*USUAL_DAYS.start() - EPOCH_DAYS) * DAY_MICROS
        ..(*USUAL_DAYS.end() + 1 - EPOCH_DAYS) * DAY_MICROS;
    match i64::from_be_bytes(exactly(bytes)?) {
        stored if USUAL.contains(&stored) => Ok(stored + EPOCH_DAYS * DAY_MICROS),
        stored @ (i64::MAX | i64::MIN) => Err(infinity(stored < 0)),
        stored => {
            let days = stored.div_euclid(DAY_MICROS) + EPOCH_DAYS;
            Err(far_off(days, Some(stored.rem_euclid(DAY_MICROS)), zone))
        }
    }
}

/// A `numeric` times ten to the `scale`. It comes as digits to the base 10,000, after their
/// count, the first one's power, a sign and a scale for display.
pub fn decimal(bytes: &[u8], scale: u8) -> Result<i128, Unusual> {
    const POWERS: [u64; 4] = [1, 10, 100, 1000];
    let ([_, weight, sign, _, digits @ ..], []) = bytes.as_chunks::<2>() else {
        return Err(Unusual::Malformed);
    };
    let is_negative = match u16::from_be_bytes(*sign) {
        0 => false,
        0x4000 => true,
        0xC000 => return Err(Unusual::Outlier("NaN".into())),
        _ => return Err(Unusual::Malformed),
    };
    // How many decimal places of the result are yet to be filled.
    let mut places = 4 * (i32::from(i16::from_be_bytes(*weight)) + 1) + i32::from(scale);
    let mut value = 0_u128;
    if places > 41 && !digits.is_empty() {
        return Err(Unusual::Malformed);
    }
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        let (shift, kept) = match places {
            4.. => (10_000, digit),
            1..4 if digit % POWERS[4 - places as usize] as u16 == 0 => {
                (POWERS[places as usize], digit / POWERS[4 - places as usize] as u16)
            }
            _ => return Err(Unusual::Malformed),
        };
        value = value.saturating_mul(shift.into()).saturating_add(kept.into());
        places -= 4;
    }
    if places > 0 {
        value = value.saturating_mul(10_u128.saturating_pow(places as u32));
    }
    let value = i128::try_from(value).map_err(|_| Unusual::Malformed)?;
    Ok(if is_negative { -value } else { value })
}

pub fn uuid(bytes: &[u8]) -> Option<[u8; 36]> {
    let mut text = [b'-'; 36];
    let starts = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    for (start, byte) in starts.into_iter().zip(exactly::<16>(bytes).ok()?) {
        text[start..start + 2].copy_from_slice(&hex(byte));
    }
    Some(text)
}

pub fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[usize::from(half)])
}

pub fn spell_date(text: &mut String, days: i64) {
    spell(text, days, None, "");
}

pub fn spell_timestamp(text: &mut String, micros: i64, zone: &str) {
    spell(text, micros.div_euclid(DAY_MICROS), Some(micros.rem_euclid(DAY_MICROS)), zone);
}

#[cold]
fn infinity(is_negative: bool) -> Unusual {
    Unusual::Outlier(if is_negative { "-infinity" } else { "infinity" }.into())
}

#[cold]
fn far_off(days: i64, time: Option<i64>, zone: &str) -> Unusual {
    let mut text = String::new();
    spell(&mut text, days, time, zone);
    Unusual::Outlier(text)
}

/// PostgreSQL's years go further than chrono's, so whole cycles are counted apart.
fn spell(text: &mut String, days: i64, time: Option<i64>, zone: &str) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS) as i32).unwrap_or_default();
    let year = i64::from(date.year()) + 400 * days.div_euclid(CYCLE_DAYS);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    let pair = |text: &mut String, before: char, number: i64| {
        text.extend([before, (b'0' + number as u8 / 10).into(), (b'0' + number as u8 % 10).into()]);
    };
    // Writing to a string can't fail.
    let _ = write!(text, "{year:04}");
    pair(text, '-', date.month().into());
    pair(text, '-', date.day().into());
    if let Some(micros) = time {
        let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
        pair(text, ' ', seconds / 3600);
        pair(text, ':', seconds / 60 % 60);
        pair(text, ':', seconds % 60);
        if fraction > 0 {
            let _ = write!(text, ".{fraction:06}");
            text.truncate(text.trim_end_matches('0').len());
        }
        text.push_str(zone);
    }
    text.push_str(era);
}
