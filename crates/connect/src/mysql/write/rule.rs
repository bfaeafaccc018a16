//! Which values a column holds exactly.
//!
//! Even in strict mode, MySQL changes some values without a warning: it rounds fractions of a
//! second, pads bytes, reads `'2'` as an ENUM's second label and 27 as the year 2027.

use std::collections::HashSet;

use headrace_api::table::ColumnType;

use crate::mysql::{sql, table::TableColumn};

/// Why a value doesn't fit, as the end of a sentence.
pub type Misfit = &'static str;

pub const OUT_OF_RANGE: Misfit = "is out of range";
const ROUNDED: Misfit = "has more decimals than there is room for";

pub enum Rule {
    /// The server takes it as it is, or says that it doesn't.
    Server,
    Between(i128, i128),
    Year,
    /// A `FLOAT(m,d)` or a `DOUBLE(m,d)` rounds to `d` decimals.
    Decimals {
        digits: usize,
        single: bool,
    },
    /// A date or a time of day with this many digits of a second.
    Calendar(u32),
    Time(u32),
    Length(usize),
    Labels {
        labels: HashSet<String>,
        several: bool,
    },
    Json,
}

impl Rule {
    /// The narrowest type that holds all of a column's values, and which of its values fit.
    pub fn of(column: &TableColumn) -> (ColumnType, Self) {
        use ColumnType as Type;
        let size = |index| column.size(index).unwrap_or(0);
        let integer = |bits: u32| match column.full_type.contains(" unsigned") {
            true => Self::integer(0, (1 << bits) - 1),
            false => Self::integer(-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        };
        let decimals = |single| {
            let digits = column.size(1).map(|digits| digits as usize);
            digits.map_or(Self::Server, |digits| Self::Decimals { digits, single })
        };
        let labelled = |several| Self::Labels { labels: labels(&column.full_type), several };
        match column.data_type() {
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" => integer(64),
            "bit" => Self::integer(0, (1 << size(0).min(64)) - 1),
            "year" => (Type::SmallInt, Self::Year),
            "float" => (Type::Float, decimals(true)),
            "double" => (Type::Double, decimals(false)),
            "decimal" if (1..=38).contains(&size(0)) => {
                (Type::Decimal { precision: size(0) as u8, scale: size(1) as u8 }, Self::Server)
            }
            "date" => (Type::Date, Self::Calendar(0)),
            "datetime" => (Type::DateTime, Self::Calendar(size(0))),
            "timestamp" => (Type::Timestamp, Self::Calendar(size(0))),
            "time" => (Type::String, Self::Time(size(0))),
            "char" | "varchar" => match u16::try_from(size(0)) {
                Ok(length @ 1..) => (Type::Varchar(length), Self::Server),
                _ => (Type::String, Self::Server),
            },
            "enum" => (Type::String, labelled(false)),
            "set" => (Type::String, labelled(true)),
            "json" => (Type::String, Self::Json),
            "binary" => (Type::Binary, Self::Length(size(0) as usize)),
            "varbinary" | "vector" => (Type::Binary, Self::Server),
            other if BINARY_ENDINGS.iter().any(|end| other.ends_with(end)) => {
                (Type::Binary, Self::Server)
            }
            _ => (Type::String, Self::Server),
        }
    }

    fn integer(least: i128, greatest: i128) -> (ColumnType, Self) {
        let holds =
            |kind: &ColumnType| kind.integer_range().is_some_and(|(_, max)| greatest <= max.into());
        let kinds =
            [ColumnType::TinyInt, ColumnType::SmallInt, ColumnType::Int, ColumnType::BigInt];
        let widest = ColumnType::Decimal { precision: 20, scale: 0 };
        (kinds.into_iter().find(holds).unwrap_or(widest), Self::Between(least, greatest))
    }

    pub fn check_integer(&self, number: i128) -> Result<(), Misfit> {
        let fits = match self {
            Self::Between(least, greatest) => (*least..=*greatest).contains(&number),
            Self::Year => matches!(number, 0 | 1901..=2155),
            _ => true,
        };
        require(fits, OUT_OF_RANGE)
    }

    pub fn check_float(&self, number: f64) -> Result<(), Misfit> {
        require(number.is_finite(), "is not a finite number")?;
        let Self::Decimals { digits, single } = *self else {
            return Ok(());
        };
        let is_same = |back: f64| {
            if single { back as f32 == number as f32 } else { back == number }
        };
        require(format!("{number:.digits$}").parse().is_ok_and(is_same), ROUNDED)
    }

    pub fn check_micros(&self, micros: i64) -> Result<(), Misfit> {
        let Self::Calendar(digits) = *self else {
            return Ok(());
        };
        require(micros % 10_i64.pow(6_u32.saturating_sub(digits)) == 0, ROUNDED)
    }

    pub fn check_bytes(&self, bytes: &[u8]) -> Result<(), Misfit> {
        let Self::Length(length) = *self else {
            return Ok(());
        };
        require(bytes.len() == length, "doesn't have exactly that many bytes")
    }

    pub fn check_text(&self, text: &str) -> Result<(), Misfit> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let has_shape = |text: &str, shapes: &[&str], digits: u32, misfit| {
            let shape = || text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
            let is_known = shapes.iter().any(|known| shape().eq(known.bytes()));
            require(is_known && fraction.bytes().all(|byte| byte.is_ascii_digit()), misfit)?;
            require(fraction.trim_end_matches('0').len() <= digits as usize, ROUNDED)
        };
        match self {
            Self::Calendar(digits) => {
                has_shape(whole, &["0000-00-00", "0000-00-00 00:00:00"], *digits, "is not a date")
            }
            Self::Time(digits) => {
                let shapes = ["0:00:00", "00:00:00", "000:00:00", "0:00", "00:00"];
                let shapes = if fraction.is_empty() { &shapes } else { &shapes[..3] };
                let whole = whole.strip_prefix('-').unwrap_or(whole);
                has_shape(whole, shapes, *digits, "is not a time such as 13:05:00")
            }
            Self::Labels { labels, several } => {
                let is_label = |text: &str| labels.contains(text);
                let fits = if *several {
                    text.is_empty() || text.split(',').all(is_label)
                } else {
                    is_label(text)
                };
                require(fits, "is not one of the labels")
            }
            Self::Json => require(keeps_its_numbers(text), "holds a number that would be rounded"),
            _ => Ok(()),
        }
    }
}

/// Of the blobs and the spatial types.
const BINARY_ENDINGS: [&str; 6] =
    ["blob", "geometry", "point", "linestring", "polygon", "collection"];

/// Whether text is a date that no calendar has but MySQL may, such as `0000-00-00`. The server's
/// `sql_mode` has the last word.
pub fn is_odd_date(column_type: ColumnType, text: &str) -> bool {
    let suits = match column_type {
        ColumnType::Date => !text.contains(' '),
        ColumnType::DateTime => true,
        ColumnType::Timestamp => !text.contains(|c| matches!(c, '1'..='9')),
        _ => false,
    };
    suits && Rule::Calendar(6).check_text(text).is_ok()
}

fn require(holds: bool, misfit: Misfit) -> Result<(), Misfit> {
    if holds { Ok(()) } else { Err(misfit) }
}

/// The labels in a type such as `enum('a','it''s')`.
fn labels(full_type: &str) -> HashSet<String> {
    let unescape = |quoted: &str| {
        let (mut label, mut letters) = (String::new(), quoted.chars());
        while let Some(letter) = letters.next() {
            label.extend(match letter {
                '\'' => letters.next(),
                '\\' => letters.next().map(|escaped| match escaped {
                    'n' => '\n',
                    'r' => '\r',
                    '0' => '\0',
                    other => other,
                }),
                other => Some(other),
            });
        }
        label
    };
    let quoted =
        sql::pieces(full_type).filter_map(|piece| piece.strip_prefix('\'')?.strip_suffix('\''));
    quoted.map(unescape).collect()
}

/// A JSON column keeps integers of 64 bits, and makes any other number a DOUBLE.
fn keeps_its_numbers(json: &str) -> bool {
    let digits = |number: &str| {
        let digits = number.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
        digits.trim_matches('0').to_owned()
    };
    let is_kept = |number: &str| {
        // What is no number is the server's to refuse.
        let Ok(double) = number.parse::<f64>() else { return true };
        let is_integer = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
        is_integer || digits(&format!("{double:e}")) == digits(number)
    };
    let outside_strings: String =
        sql::pieces(json).filter(|piece| !piece.starts_with('"')).collect();
    outside_strings.split(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).all(is_kept)
}
