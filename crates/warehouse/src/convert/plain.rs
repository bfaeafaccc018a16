//! Short cuts for the spellings that machines write. Whatever these pass over is read the long way.

use chrono::NaiveDate;

use super::number::POWERS_OF_TEN;

/// So many digits can't overflow 64 bits.
const MOST_DIGITS: usize = 18;

#[inline(always)]
pub(super) fn integer(text: &[u8]) -> Option<i64> {
    let (sign, text) = signed(text);
    if text.is_empty() || text.len() > MOST_DIGITS {
        return None;
    }
    Some(sign * digits(text)?)
}

#[inline(always)]
pub(super) fn decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (sign, digits, decimals) = fixed_point(text)?;
    let zeros = usize::from(scale).checked_sub(decimals).filter(|zeros| *zeros <= MOST_DIGITS)?;
    let scaled = i128::from(digits) * POWERS_OF_TEN[zeros];
    (scaled < POWERS_OF_TEN[usize::from(precision)]).then_some(scaled * i128::from(sign))
}

/// Both operands are exact, so the quotient is the nearest double, and it keeps 15 digits.
#[inline(always)]
pub(super) fn double(text: &[u8]) -> Option<f64> {
    let (sign, digits, decimals) = fixed_point(text)?;
    let power = POWERS_OF_TEN[decimals] as i64 as f64;
    (digits < 10_i64.pow(f64::DIGITS)).then(|| digits as f64 / power * sign as f64)
}

/// `2027-01-31`, as days since 1970.
#[inline(always)]
pub(super) fn date(text: &[u8]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return None };
    let (year, month, day) = (digits(&[a, b, c, d])?, digits(&[e, f])?, digits(&[g, h])?);
    NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).map(|day| day.to_epoch_days())
}

/// `2027-01-31 23:59:59` with up to six decimals, as microseconds since 1970.
#[inline(always)]
pub(super) fn datetime(text: &[u8]) -> Option<i64> {
    let (day, time) = text.split_at_checked(10)?;
    let &[b' ' | b'T', a, b, b':', c, d, b':', e, f, ref rest @ ..] = time else { return None };
    let (hour, minute, second) = (digits(&[a, b])?, digits(&[c, d])?, digits(&[e, f])?);
    let micros = match rest {
        [] => 0,
        [b'.', decimals @ ..] if (1..=6).contains(&decimals.len()) => {
            digits(decimals)? * POWERS_OF_TEN[6 - decimals.len()] as i64
        }
        _ => return None,
    };
    let seconds = ((i64::from(date(day)?) * 24 + hour) * 60 + minute) * 60 + second;
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * 1_000_000 + micros)
}

/// The sign, all the digits, and how many of them follow the point.
#[inline(always)]
fn fixed_point(text: &[u8]) -> Option<(i64, i64, usize)> {
    let (sign, text) = signed(text);
    let (whole, decimals) = match text.iter().position(|byte| *byte == b'.') {
        Some(point) => (&text[..point], &text[point + 1..]),
        None => (text, &[][..]),
    };
    if whole.is_empty() || whole.len() + decimals.len() > MOST_DIGITS {
        return None;
    }
    let all = digits(whole)? * POWERS_OF_TEN[decimals.len()] as i64 + digits(decimals)?;
    Some((sign, all, decimals.len()))
}

#[inline(always)]
fn signed(text: &[u8]) -> (i64, &[u8]) {
    text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest))
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<i64> {
    text.iter().try_fold(0, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| number * 10 + i64::from(digit))
    })
}

#[cfg(test)]
mod tests {
    use chrono_tz::UTC;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{
        super::{number, time},
        *,
    };
    use crate::cell::Cell;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_short_cut_gives_the_same_number(
            text in r"-?[0-9]{0,19}(\.[0-9]{0,8})?",
            precision in 1..=38_u8,
            scale in 0..=38_u8,
        ) {
            let (cell, bytes, scale) = (Cell::Text((&text).into()), text.as_bytes(), scale.min(precision));
            if let Some(value) = integer(bytes) {
                prop_assert_eq!(text.parse(), Ok(value));
            }
            if let Some(value) = double(bytes) {
                prop_assert_eq!(number::double(&cell, true).map(f64::to_bits), Ok(value.to_bits()));
            }
            if let Some(value) = decimal(bytes, precision, scale) {
                prop_assert_eq!(number::decimal(&cell, precision, scale, true), Ok(value));
            }
        }

        #[test]
        fn a_short_cut_gives_the_same_time(
            text in r"[0-9]{4}-[01][0-9]-[0-3][0-9][ T][0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{1,6})?",
        ) {
            let long_way = time::datetime(&Cell::Text((&text).into()), UTC, true);
            prop_assert_eq!(datetime(text.as_bytes()), long_way.ok());
        }
    }
}
