//! Which type of column holds which BSON values without changing any.

use std::ops::{BitOr, RangeInclusive};

use headrace_api::table::ColumnType;
use mongodb::bson::{Decimal128, RawBsonRef, spec::BinarySubtype};
use serde::{Deserialize, Serialize};

pub const DECIMAL_DIGITS: u8 = 38;
pub const DECIMAL_SCALE: u8 = 18;
/// The milliseconds of the years 1 to 9999.
pub const DATES: RangeInclusive<i64> = -62_135_596_800_000..=253_402_300_799_999;
/// A double has every integer up to this one.
const EXACT_IN_DOUBLE: u64 = 1 << f64::MANTISSA_DIGITS;

/// A set of sorts of values. A null is of no sort.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sorts(u16);

impl Sorts {
    pub const NONE: Self = Self(0);
    const BOOL: Self = Self(1);
    const INT: Self = Self(1 << 1);
    const LONG: Self = Self(1 << 2);
    const HUGE_LONG: Self = Self(1 << 3);
    const DOUBLE: Self = Self(1 << 4);
    const DECIMAL: Self = Self(1 << 5);
    const WIDE_DECIMAL: Self = Self(1 << 6);
    const DATE: Self = Self(1 << 7);
    const STRING: Self = Self(1 << 8);
    const OBJECT_ID: Self = Self(1 << 9);
    const UUID: Self = Self(1 << 10);
    const BYTES: Self = Self(1 << 11);
    /// Documents, arrays, and all else that only JSON holds.
    pub const OTHER: Self = Self(1 << 12);

    pub fn of(value: RawBsonRef) -> Self {
        match value {
            RawBsonRef::Null => Self::NONE,
            RawBsonRef::Boolean(_) => Self::BOOL,
            RawBsonRef::Int32(_) => Self::INT,
            RawBsonRef::Int64(it) if it.unsigned_abs() <= EXACT_IN_DOUBLE => Self::LONG,
            RawBsonRef::Int64(_) => Self::HUGE_LONG,
            RawBsonRef::Double(_) => Self::DOUBLE,
            RawBsonRef::Decimal128(it) if scaled(it).is_some() => Self::DECIMAL,
            RawBsonRef::Decimal128(_) => Self::WIDE_DECIMAL,
            RawBsonRef::DateTime(it) if DATES.contains(&it.timestamp_millis()) => Self::DATE,
            RawBsonRef::String(_) => Self::STRING,
            RawBsonRef::ObjectId(_) => Self::OBJECT_ID,
            RawBsonRef::Binary(it) if it.subtype == BinarySubtype::Generic => Self::BYTES,
            RawBsonRef::Binary(it) if it.subtype == BinarySubtype::Uuid && it.bytes.len() == 16 => {
                Self::UUID
            }
            _ => Self::OTHER,
        }
    }
}

impl BitOr for Sorts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How a field is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    String,
    Bool,
    Int,
    Long,
    Double,
    Decimal,
    /// Decimals as text, with every digit.
    Digits,
    Date,
    ObjectId,
    Uuid,
    Bytes,
    Json,
}

impl Kind {
    /// Narrower ones first.
    const ALL: [Self; 12] = [
        Self::String,
        Self::Bool,
        Self::Int,
        Self::Long,
        Self::Double,
        Self::Decimal,
        Self::Digits,
        Self::Date,
        Self::ObjectId,
        Self::Uuid,
        Self::Bytes,
        Self::Json,
    ];

    pub fn narrowest(sorts: Sorts) -> Self {
        Self::ALL.into_iter().find(|kind| kind.holds(sorts)).unwrap_or(Self::Json)
    }

    /// The narrowest that holds the values and is of just this type.
    pub fn of_type(wanted: &ColumnType, sorts: Sorts) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.holds(sorts) && kind.column_type() == *wanted)
    }

    /// The narrowest that holds all that this one does, and these too.
    pub fn and(self, more: Sorts) -> Self {
        Self::narrowest(self.sorts() | more)
    }

    /// Drivers choose an integer's width by its value, so the next one may be a long.
    pub fn roomy(self) -> Self {
        if self == Self::Int { Self::Long } else { self }
    }

    #[inline]
    pub fn holds(self, sorts: Sorts) -> bool {
        self.sorts() | sorts == self.sorts()
    }

    fn sorts(self) -> Sorts {
        let integers = Sorts::INT | Sorts::LONG | Sorts::HUGE_LONG;
        match self {
            Self::String => Sorts::STRING,
            Self::Bool => Sorts::BOOL,
            Self::Int => Sorts::INT,
            Self::Long => integers,
            Self::Double => Sorts::INT | Sorts::LONG | Sorts::DOUBLE,
            Self::Decimal => integers | Sorts::DECIMAL,
            Self::Digits => integers | Sorts::DECIMAL | Sorts::WIDE_DECIMAL,
            Self::Date => Sorts::DATE,
            Self::ObjectId => Sorts::OBJECT_ID,
            Self::Uuid => Sorts::UUID,
            Self::Bytes => Sorts::BYTES,
            Self::Json => Sorts(u16::MAX),
        }
    }

    pub fn column_type(self) -> ColumnType {
        match self {
            Self::String | Self::Digits | Self::ObjectId | Self::Uuid => ColumnType::String,
            Self::Bool => ColumnType::Boolean,
            Self::Int => ColumnType::Int,
            Self::Long => ColumnType::BigInt,
            Self::Double => ColumnType::Double,
            Self::Decimal => {
                ColumnType::Decimal { precision: DECIMAL_DIGITS, scale: DECIMAL_SCALE }
            }
            Self::Date => ColumnType::Timestamp,
            Self::Bytes => ColumnType::Binary,
            Self::Json => ColumnType::Json,
        }
    }

    /// As MongoDB's `$type` calls it, where it has one name for it.
    pub fn source_type(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Long => "long",
            Self::Double => "double",
            Self::Decimal => "decimal",
            Self::Digits => "wide decimal",
            Self::Date => "date",
            Self::ObjectId => "objectId",
            Self::Uuid => "uuid",
            Self::Bytes => "binData",
            Self::Json => "any",
        }
    }
}

/// The number in units of `DECIMAL_SCALE`, if that is exact. It is an IEEE 754 decimal128, in
/// its binary integer form.
pub fn scaled(number: Decimal128) -> Option<i128> {
    const COEFFICIENT_BITS: u32 = 113;
    const EXPONENT_BIAS: i32 = 6176;
    let bits = u128::from_le_bytes(number.bytes());
    let coefficient = (bits & ((1 << COEFFICIENT_BITS) - 1)) as i128;
    // Infinities and NaN, and coefficients that the standard doesn't allow.
    if (bits >> 125) & 0b11 == 0b11 || coefficient >= 10_i128.pow(34) {
        return None;
    }
    let exponent = ((bits >> COEFFICIENT_BITS) & 0x3fff) as i32 - EXPONENT_BIAS;
    let shift = exponent + i32::from(DECIMAL_SCALE);
    let power = 10_i128.checked_pow(shift.unsigned_abs());
    let units = match shift {
        _ if coefficient == 0 => 0,
        0.. => coefficient.checked_mul(power?)?,
        _ => power.filter(|power| coefficient % power == 0).map(|power| coefficient / power)?,
    };
    (units < 10_i128.pow(DECIMAL_DIGITS.into())).then_some(if bits >> 127 == 1 {
        -units
    } else {
        units
    })
}
