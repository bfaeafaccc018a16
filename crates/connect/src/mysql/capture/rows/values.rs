//! Values as the storage layer packs them. Each function is given as many bytes as its type takes.

use std::fmt::Write;

const GROUP_DIGITS: u8 = 9;
const GROUP_BYTES: [u8; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
const POWERS: [u32; 10] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

#[inline(always)]
pub fn little(value: &[u8]) -> u64 {
    match *value {
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => value.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)),
    }
}

#[inline(always)]
pub fn big(value: &[u8]) -> u64 {
    value.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[inline(always)]
pub fn signed(value: &[u8]) -> i64 {
    let spare = 64 - 8 * value.len();
    (little(value) << spare) as i64 >> spare
}

pub fn decimal_size(precision: u8, scale: u8) -> u8 {
    let size =
        |digits: u8| digits / GROUP_DIGITS * 4 + GROUP_BYTES[usize::from(digits % GROUP_DIGITS)];
    size(precision - scale) + size(scale)
}

/// Gives each group of a DECIMAL's digits, how many they are, and whether they follow the point.
#[inline(always)]
fn groups(mut value: &[u8], precision: u8, scale: u8, mut each: impl FnMut(u32, u8, bool)) {
    // The first bit is flipped, and in a negative number all of them are.
    let (mut flipped, mask) = (0x80, if is_negative(value) { 0xff } else { 0 });
    let mut take = |digits: u8, is_fraction| {
        let bytes = value.split_off(..GROUP_BYTES[usize::from(digits)].into()).unwrap_or_default();
        let byte = |byte: &u8| u32::from(byte ^ mask ^ std::mem::take(&mut flipped));
        if digits > 0 {
            each(bytes.iter().map(byte).fold(0, |group, it| group << 8 | it), digits, is_fraction);
        }
    };
    let whole = precision - scale;
    take(whole % GROUP_DIGITS, false);
    (0..whole / GROUP_DIGITS).for_each(|_| take(GROUP_DIGITS, false));
    (0..scale / GROUP_DIGITS).for_each(|_| take(GROUP_DIGITS, true));
    take(scale % GROUP_DIGITS, true);
}

fn is_negative(decimal: &[u8]) -> bool {
    decimal.first().is_some_and(|first| first & 0x80 == 0)
}

/// For at most 38 digits.
#[inline(always)]
pub fn unscaled(value: &[u8], precision: u8, scale: u8) -> i128 {
    let mut number = 0_u128;
    groups(value, precision, scale, |group, digits, _| {
        number = number.wrapping_mul(POWERS[usize::from(digits)].into()).wrapping_add(group.into());
    });
    if is_negative(value) { (number as i128).wrapping_neg() } else { number as i128 }
}

pub fn write_decimal(value: &[u8], precision: u8, scale: u8, text: &mut String) -> Option<()> {
    text.extend(is_negative(value).then_some('-'));
    let (start, mut has_point) = (text.len(), false);
    groups(value, precision, scale, |group, digits, is_fraction| {
        if is_fraction && !has_point {
            text.push_str(if text.len() == start { "0." } else { "." });
            has_point = true;
        }
        let _ = match (text.len() == start, usize::from(digits)) {
            (true, _) if group == 0 => Ok(()),
            (true, _) => write!(text, "{group}"),
            (false, digits) => write!(text, "{group:0digits$}"),
        };
    });
    text.write_str(if text.len() == start { "0" } else { "" }).ok()
}

/// The microseconds in the up to three bytes that follow a time's seconds.
#[inline(always)]
pub fn micros(fraction: &[u8]) -> u32 {
    big(fraction) as u32 * [0, 10_000, 100, 1][fraction.len()]
}

/// A DATE as the binary protocol has it, so that a batch read's rules apply.
#[inline(always)]
pub fn date(value: &[u8]) -> [u8; 4] {
    let packed = little(value);
    let [low, high] = ((packed >> 9) as u16).to_le_bytes();
    [low, high, (packed >> 5 & 15) as u8, (packed & 31) as u8]
}

/// And a DATETIME.
#[inline(always)]
pub fn date_time(value: &[u8]) -> [u8; 11] {
    let (seconds, fraction) = value.split_at(5);
    unpack(big(seconds) & !(1 << 39), micros(fraction))
}

#[inline(always)]
pub fn unpack(packed: u64, micros: u32) -> [u8; 11] {
    let (months, part) = (packed >> 22, |shift: u8, mask: u64| (packed >> shift & mask) as u8);
    let ([low, high], month) = (((months / 13) as u16).to_le_bytes(), (months % 13) as u8);
    let [a, b, c, d] = micros.to_le_bytes();
    [low, high, month, part(17, 31), part(12, 31), part(6, 63), part(0, 63), a, b, c, d]
}

pub fn write_time(value: &[u8], digits: u8, text: &mut String) -> Option<()> {
    // With its fraction it is one number, offset by half its range.
    let number = big(value) as i64 - (1 << (8 * value.len() - 1));
    let (magnitude, fraction) = (number.unsigned_abs(), value.len() - 3);
    let micros = micros(&magnitude.to_be_bytes()[8 - fraction..]);
    write_clock(number < 0, magnitude >> (8 * fraction), micros, digits, text)
}

pub fn write_clock(
    is_negative: bool,
    packed: u64,
    micros: u32,
    digits: u8,
    text: &mut String,
) -> Option<()> {
    let (sign, hours) = (if is_negative { "-" } else { "" }, packed >> 12 & 1023);
    write!(text, "{sign}{hours:02}:{:02}:{:02}", packed >> 6 & 63, packed & 63).ok()?;
    if let digits @ 1.. = usize::from(digits) {
        write!(text, ".{:0digits$}", micros / POWERS[6 - digits]).ok()?;
    }
    Some(())
}

/// The log leaves out the zeros at the end of a BINARY.
pub fn padded<const N: usize>(value: &[u8]) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    bytes.get_mut(..value.len())?.copy_from_slice(value);
    Some(bytes)
}
