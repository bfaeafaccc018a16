//! One value to a number or a truth value.

use std::{fmt::LowerExp, str::FromStr};

use chrono_tz::UTC;

use super::Fault;
use crate::{cell::Cell, text::Shown};

#[inline]
pub(super) fn integer<T: TryFrom<i128>>(cell: &Cell, exact: bool) -> Result<T, Fault> {
    let whole = match cell {
        // A large double's shortest spelling ends in zeros that its value does not have.
        Cell::Double(value) if value.fract() == 0.0 => *value as i128,
        Cell::Float(value) if value.fract() == 0.0 => *value as i128,
        _ => match scaled(cell, 0)? {
            Scaled { inexact: true, .. } if exact => return Err(Fault::TooPrecise),
            Scaled { digits, .. } => digits,
        },
    };
    whole.try_into().map_err(|_| Fault::OutOfRange)
}

pub(super) fn decimal(cell: &Cell, precision: u8, scale: u8, exact: bool) -> Result<i128, Fault> {
    let Scaled { digits, inexact, rounding } = scaled(cell, scale)?;
    if inexact && exact {
        return Err(Fault::TooPrecise);
    }
    let rounded = digits.saturating_add(rounding.into());
    let fits = rounded.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
    if fits { Ok(rounded) } else { Err(Fault::OutOfRange) }
}

pub(super) fn boolean(cell: &Cell, exact: bool) -> Result<bool, Fault> {
    if let Cell::Text(text) = cell {
        let is = |words: [&str; 3]| words.iter().any(|w| text.trim_ascii().eq_ignore_ascii_case(w));
        let (yes, no) = (is(["true", "t", "1"]), is(["false", "f", "0"]));
        return if yes || no { Ok(yes) } else { Err(Fault::Malformed) };
    }
    match scaled(cell, 0)? {
        Scaled { digits: digits @ (0 | 1), inexact: false, .. } => Ok(digits == 1),
        _ if exact => Err(Fault::Malformed),
        _ => Ok(true),
    }
}

pub(super) fn double(cell: &Cell, exact: bool) -> Result<f64, Fault> {
    match *cell {
        Cell::Double(value) => Ok(value),
        // Both operands are exact, so the quotient is the nearest double.
        Cell::Exact { digits, scale: scale @ ..=22 } if digits.unsigned_abs() < 10_u128.pow(15) => {
            Ok(digits as i64 as f64 / POWERS_OF_TEN[usize::from(scale)] as f64)
        }
        _ => nearest(cell, f64::DIGITS, exact),
    }
}

pub(super) fn float(cell: &Cell, exact: bool) -> Result<f32, Fault> {
    nearest(cell, f32::DIGITS, exact)
}

/// The nearest float. It is exact if it gives back the digits that the value is written with.
fn nearest<F>(cell: &Cell, sure_digits: u32, exact: bool) -> Result<F, Fault>
where
    F: FromStr + LowerExp + Into<f64> + Copy,
{
    let spelling;
    let text = match cell {
        Cell::Text(text) => text.trim_ascii(),
        Cell::Boolean(value) => ["0", "1"][usize::from(*value)],
        _ => {
            spelling = Shown(cell, UTC).to_string();
            &spelling
        }
    };
    let value: F = text.parse().map_err(|_| Fault::Malformed)?;
    if value.into().is_normal() && (!exact || text.len() <= sure_digits as usize) {
        return Ok(value);
    }
    let digits = significant_digits(text);
    // Zero, NaN and Infinity have none.
    let Some(decimals) = digits.len().checked_sub(1) else { return Ok(value) };
    if value.into().is_infinite() {
        return Err(Fault::OutOfRange);
    }
    let reads_back = || {
        significant_digits(&format!("{value:e}")) == digits
            || (decimals < 800 && significant_digits(&format!("{value:.decimals$e}")) == digits)
    };
    if !exact || reads_back() { Ok(value) } else { Err(Fault::TooPrecise) }
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
}

pub(super) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A number cut off after some decimal place.
struct Scaled {
    digits: i128,
    /// Whether what was cut off is not zero.
    inexact: bool,
    /// What to add to `digits` to round half away from zero.
    rounding: i8,
}

fn scaled(cell: &Cell, to: u8) -> Result<Scaled, Fault> {
    let whole = |digits: i128, zeros: u8| {
        let digits = digits.checked_mul(POWERS_OF_TEN[usize::from(zeros)]);
        Ok(Scaled { digits: digits.ok_or(Fault::OutOfRange)?, inexact: false, rounding: 0 })
    };
    match *cell {
        Cell::Text(ref text) => parse_scaled(text.trim_ascii(), to),
        Cell::Boolean(value) => whole(value.into(), to),
        Cell::Exact { digits, scale } if scale <= to => whole(digits, to - scale),
        Cell::Exact { .. } | Cell::Float(_) | Cell::Double(_) => {
            parse_scaled(&Shown(cell, UTC).to_string(), to)
        }
        _ => Err(Fault::Malformed),
    }
}

/// Reads `-12.50` or `1.25e1`, never by way of a float.
fn parse_scaled(text: &str, scale: u8) -> Result<Scaled, Fault> {
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let (whole, rest) = leading_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
    let (decimals, rest) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
    let exponent = match rest.strip_prefix(['e', 'E']) {
        Some(exponent) => exponent.parse::<i32>().map_err(|_| Fault::Malformed)?,
        None if rest.is_empty() => 0,
        None => return Err(Fault::Malformed),
    };
    if whole.is_empty() && decimals.is_empty() {
        return Err(Fault::Malformed);
    }
    let mut places_left = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut number = Scaled { digits: 0, inexact: false, rounding: 0 };
    for digit in whole.bytes().chain(decimals.bytes()).map(|byte| byte - b'0') {
        if places_left > 0 {
            if number.digits >= POWERS_OF_TEN[37] {
                return Err(Fault::OutOfRange);
            }
            number.digits = number.digits * 10 + i128::from(digit);
        } else {
            number.inexact |= digit != 0;
            if places_left == 0 && digit >= 5 {
                number.rounding = sign;
            }
        }
        places_left -= 1;
    }
    if places_left > 0 && number.digits != 0 {
        let power = POWERS_OF_TEN.get(places_left as usize).ok_or(Fault::OutOfRange)?;
        number.digits = number.digits.checked_mul(*power).ok_or(Fault::OutOfRange)?;
    }
    number.digits *= i128::from(sign);
    Ok(number)
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
