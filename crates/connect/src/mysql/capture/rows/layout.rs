//! How a table map says that each column is stored.

use mysql_common::io::ParseBuf;

use super::values::decimal_size;
use crate::mysql::capture::{
    charset,
    schema::{Field, Kind},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stored {
    Integer(u8),
    Float,
    Double,
    Decimal(u8, u8),
    Bit(u8),
    Year,
    Date,
    DateTime(u8),
    Timestamp(u8),
    Time(u8),
    /// Of at most this many bytes.
    Char(u32),
    Varchar(u32),
    Enum(u8),
    Set(u8),
    /// After a length of this many bytes.
    Lob(u8),
    Json(u8),
    Geometry(u8),
    Other(Size),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Size {
    Fixed(u8),
    Prefixed(u8),
}

/// Reads the part of a table map that follows the names. `None` if a value's size can't be told.
pub fn layout(map: &[u8]) -> Option<Vec<Stored>> {
    let mut map = ParseBuf(map);
    let types = map.checked_eat_lenenc_str()?;
    let mut details = ParseBuf(map.checked_eat_lenenc_str()?);
    let stored = |code: &u8| {
        let mut next = || details.checked_eat_u8();
        Some(match code {
            1 => Stored::Integer(1),
            2 => Stored::Integer(2),
            9 => Stored::Integer(3),
            3 => Stored::Integer(4),
            8 => Stored::Integer(8),
            4 => next().map(|_| Stored::Float)?,
            5 => next().map(|_| Stored::Double)?,
            10 => Stored::Date,
            13 => Stored::Year,
            15 => Stored::Varchar(u16::from_le_bytes([next()?, next()?]).into()),
            16 => Stored::Bit(next()?.checked_add(next()?.checked_mul(8)?)?),
            17 => Stored::Timestamp(next().filter(|digits| *digits <= 6)?),
            18 => Stored::DateTime(next().filter(|digits| *digits <= 6)?),
            19 => Stored::Time(next().filter(|digits| *digits <= 6)?),
            245 => Stored::Json(next()?),
            246 => {
                let precision = next()?;
                Stored::Decimal(precision, next().filter(|scale| *scale <= precision)?)
            }
            252 => Stored::Lob(next()?),
            254 => match (next()?, next()?) {
                (247, bytes) => Stored::Enum(bytes),
                (248, bytes) => Stored::Set(bytes),
                // Two bits of the length are kept in the type's, inverted.
                (high, low) => Stored::Char(u32::from(!high & 0x30) << 4 | u32::from(low)),
            },
            255 => Stored::Geometry(next()?),
            // MariaDB's compressed strings, and MySQL's vectors.
            140 | 242 => Stored::Other(Size::Prefixed(next()?)),
            141 => Stored::Other(Size::Prefixed(next().and(next())?.min(1) + 1)),
            _ => return None,
        })
    };
    types.iter().map(stored).collect()
}

impl Stored {
    pub fn size(self) -> Size {
        match self {
            Self::Integer(bytes) | Self::Enum(bytes) | Self::Set(bytes) => Size::Fixed(bytes),
            Self::Float => Size::Fixed(4),
            Self::Double => Size::Fixed(8),
            Self::Decimal(precision, scale) => Size::Fixed(decimal_size(precision, scale)),
            Self::Bit(width) => Size::Fixed(width.div_ceil(8)),
            Self::Year => Size::Fixed(1),
            Self::Date => Size::Fixed(3),
            Self::DateTime(digits) => Size::Fixed(5 + digits.div_ceil(2)),
            Self::Timestamp(digits) => Size::Fixed(4 + digits.div_ceil(2)),
            Self::Time(digits) => Size::Fixed(3 + digits.div_ceil(2)),
            Self::Char(most) | Self::Varchar(most) => Size::Prefixed(1 + u8::from(most > 255)),
            Self::Lob(bytes) | Self::Json(bytes) | Self::Geometry(bytes) => Size::Prefixed(bytes),
            Self::Other(size) => size,
        }
    }

    /// Whether a column of this definition is stored so.
    pub fn is_of(self, field: &Field) -> bool {
        let width = u32::from(charset::width(&field.charset).unwrap_or(0));
        match (&field.kind, self) {
            _ if field.obstacle().is_some() => field.is_excluded,
            (Kind::Integer { bytes, .. }, _) => self == Self::Integer(*bytes),
            (Kind::Decimal { precision, scale }, _) => self == Self::Decimal(*precision, *scale),
            (Kind::Char(length), Self::Char(bytes))
            | (Kind::Varchar(length), Self::Varchar(bytes)) => {
                length.checked_mul(width) == Some(bytes)
            }
            (Kind::Bit(a), Self::Bit(b))
            | (Kind::DateTime(a), Self::DateTime(b))
            | (Kind::Timestamp(a), Self::Timestamp(b))
            | (Kind::Time(a), Self::Time(b)) => *a == b,
            (Kind::Float(_), Self::Float)
            | (Kind::Double(_), Self::Double)
            | (Kind::Year, Self::Year)
            | (Kind::Date, Self::Date)
            | (Kind::Lob(_), Self::Lob(_))
            | (Kind::Enum(_), Self::Enum(_))
            | (Kind::Set(_), Self::Set(_))
            | (Kind::Json, Self::Json(_))
            | (Kind::Geometry, Self::Geometry(_))
            | (Kind::Uuid, Self::Char(16))
            | (Kind::Inet4, Self::Char(4)) => true,
            _ => false,
        }
    }
}

impl Size {
    /// Takes the next value off a row.
    #[inline(always)]
    pub fn take<'a>(self, row: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = match self {
            Self::Fixed(bytes) => bytes.into(),
            Self::Prefixed(1) => (*row.split_off_first()?).into(),
            Self::Prefixed(bytes) => super::values::little(row.split_off(..bytes.into())?) as usize,
        };
        row.split_off(..length)
    }
}
