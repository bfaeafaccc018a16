//! Signs, thousands separators and decimal commas.

use std::borrow::Cow;

use arrow::array::StringArray;
use headrace_api::{
    sync::{
        DecimalMark::{self, Comma, Point},
        FileType,
    },
    table::ColumnType,
};

use super::{Doubt, Unread, narrow};

const GLANCE_ROWS: usize = 100;
/// Spreadsheets turn to an exponent from twelve digits on.
const SPREADSHEET_EXPONENT: usize = 11;

#[derive(Debug, Clone, Copy)]
pub(super) struct Numbers {
    mark: Option<DecimalMark>,
    /// Whether the head suggests that `1.234` may be a thousand and more.
    doubts_points: bool,
    /// How many decimals the column holds, unless it is a float.
    scale: Option<u8>,
    /// What the head shows, unless the mark is set.
    has_commas: bool,
    has_padding: bool,
    /// Whether some values may be numbers by their format, and so have a point whatever the others do.
    has_true_numbers: bool,
}

/// A number taken apart under one decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Parts<'a> {
    is_negative: bool,
    /// With its thousands separators.
    pub whole: &'a str,
    pub decimals: &'a str,
    /// With its `e`, or empty.
    pub exponent: &'a str,
}

impl Numbers {
    pub fn learn<'a>(
        head: impl Iterator<Item = Cow<'a, str>>,
        column_type: ColumnType,
        mark: Option<DecimalMark>,
    ) -> Self {
        let scale = match column_type {
            ColumnType::Float | ColumnType::Double => None,
            ColumnType::Decimal { scale, .. } => Some(scale),
            _ => Some(0),
        };
        let (doubts_points, has_commas, has_padding, has_true_numbers) = Default::default();
        let told = Self { mark, doubts_points, scale, has_commas, has_padding, has_true_numbers };
        if mark.is_some() {
            return told;
        }
        let (mut points, mut commas) = (false, false);
        let (mut bare, mut dotted, mut padded) = (false, false, false);
        for text in head {
            match (Parts::of(&text, Point), Parts::of(&text, Comma)) {
                (Some(_), None) => points = true,
                (None, Some(_)) => commas = true,
                (Some(one), Some(other)) if one == other => bare = true,
                (Some(_), Some(_)) if text.contains('.') => {
                    dotted = true;
                    padded |= text.ends_with('0');
                }
                _ => {}
            }
        }
        let mark = (points != commas).then_some(if points { Point } else { Comma });
        // A program that writes three decimals in `12.500` would not leave them out of `950`.
        let are_odd_decimals = scale.is_some_and(|scale| scale < 3) || (bare && padded);
        let doubts_points = mark.is_none() && dotted && (commas || are_odd_decimals);
        Self { mark, doubts_points, has_commas: commas, has_padding: padded, ..told }
    }

    pub fn expect_true_numbers(&mut self, file_type: FileType) {
        // A workbook's numbers end in no zero, so `12.500` is text there.
        let is_text = self.has_commas || (file_type == FileType::Xlsx && self.has_padding);
        self.doubts_points &= is_text;
        self.has_true_numbers = true;
    }

    pub fn doubt_points(&mut self) {
        self.doubts_points = self.mark.is_none();
    }

    pub fn trusts_plain(&self) -> bool {
        self.mark != Some(Comma) && !self.doubts_points
    }

    /// Whether a plain-looking value may have lost digits.
    pub fn suspects(&self, texts: &StringArray) -> bool {
        self.scale.is_some() && texts.value_data().contains(&b'E')
    }

    pub fn parts<'a>(&self, text: &'a str) -> Result<Parts<'a>, Unread> {
        let may_be_true_number =
            || text.contains('.') && !text.contains(',') && Parts::of(text, Point).is_some();
        if self.has_true_numbers && self.has_commas && self.mark.is_some() && may_be_true_number() {
            return Err(Unread::Ambiguous(Doubt::DecimalMark));
        }
        let parts = match (self.mark, Parts::of(text, self.mark.unwrap_or(Point))) {
            (Some(_), Some(parts)) => parts,
            (Some(Comma), None) if Parts::of(text, Point).is_some() => {
                return Err(Unread::Wrong("has a decimal point, and the column has commas"));
            }
            (Some(Point), None) if Parts::of(text, Comma).is_some() => {
                return Err(Unread::Wrong("has a decimal comma, and the column has points"));
            }
            (Some(_), None) => return Err(Unread::Unknown),
            (None, as_point) => match (as_point, Parts::of(text, Comma)) {
                (Some(parts), None) => parts,
                (Some(one), Some(other)) if one == other => one,
                (Some(parts), Some(_)) if text.contains('.') && !self.doubts_points => parts,
                // No setting would make this a whole number.
                (None, Some(parts)) if self.scale == Some(0) && parts.has_fraction() => parts,
                (_, Some(_)) => return Err(Unread::Ambiguous(Doubt::DecimalMark)),
                (None, None) => return Err(Unread::Unknown),
            },
        };
        if self.scale.is_some() && parts.has_lost_digits() {
            return Err(Unread::Ambiguous(Doubt::LostDigits));
        }
        Ok(parts)
    }

    pub fn respell(&self, text: &str, plain: &mut String) -> Result<(), Unread> {
        let Parts { is_negative, whole, decimals, exponent } = self.parts(text)?;
        plain.extend(is_negative.then_some('-'));
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend((!decimals.is_empty()).then_some('.'));
        plain.extend([decimals, exponent]);
        Ok(())
    }
}

/// Whether a column starts with nothing but numbers, some of which can only have a decimal comma.
pub fn has_decimal_commas(head: &StringArray) -> bool {
    let texts =
        || head.iter().flatten().take(GLANCE_ROWS).map(narrow).filter(|text| !text.is_empty());
    texts().any(|text| text.contains(',') && Parts::of(&text, Point).is_none())
        && texts().all(|text| Parts::of(&text, Comma).is_some())
}

impl<'a> Parts<'a> {
    fn of(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let negative = (text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')))
            .or_else(|| text.strip_prefix('-'))
            .or_else(|| text.strip_suffix('-'));
        let unsigned = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let (mantissa, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (mark, thousands) = if mark == Point { ('.', ',') } else { (',', '.') };
        let (whole, decimals) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let is_number = !(whole.is_empty() && decimals.is_empty())
            && (is_digits(whole) || (exponent.is_empty() && is_grouped(whole, thousands)))
            && is_digits(decimals)
            && (exponent.is_empty() || exponent[1..].parse::<i32>().is_ok());
        is_number.then_some(Self { is_negative: negative.is_some(), whole, decimals, exponent })
    }

    fn has_fraction(&self) -> bool {
        self.exponent.is_empty() && self.decimals.bytes().any(|digit| digit != b'0')
    }

    fn has_lost_digits(&self) -> bool {
        let power = self.exponent.strip_prefix("E+").and_then(|power| power.parse::<usize>().ok());
        power.is_some_and(|power| power >= SPREADSHEET_EXPONENT && power > self.decimals.len())
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// As in `1,234,567`, `1 234`, `1'234` or India's `12,34,567`.
fn is_grouped(whole: &str, thousands: char) -> bool {
    let Some(separator) = whole.chars().find(|c| [thousands, ' ', '\''].contains(c)) else {
        return false;
    };
    let mut groups = whole.split(separator);
    let is_group =
        |group: &str, fewest: usize| (fewest..=3).contains(&group.len()) && is_digits(group);
    groups.next().is_some_and(|first| is_group(first, 1) && !first.starts_with('0'))
        && groups.next_back().is_some_and(|last| is_group(last, 3))
        && groups.all(|group| is_group(group, if separator == ',' { 2 } else { 3 }))
}
