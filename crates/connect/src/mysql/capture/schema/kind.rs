//! MySQL's column types.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use headrace_api::table::ColumnType;
use serde::{Deserialize, Serialize};

use crate::mysql::read::bit_type;

/// A string's kind holds bytes if its character set is `binary`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Integer {
        bytes: u8,
        unsigned: bool,
        is_padded: bool,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// With the precision and the scale that it is rounded to.
    Float(Option<(u8, u8)>),
    Double(Option<(u8, u8)>),
    Bit(u8),
    Year,
    Date,
    /// With this many digits of a second.
    DateTime(u8),
    Timestamp(u8),
    Time(u8),
    Char(u32),
    Varchar(u32),
    /// A TEXT or a BLOB, whose length takes this many bytes.
    Lob(u8),
    Enum(Vec<String>),
    Set(Vec<String>),
    Json,
    Geometry,
    Uuid,
    Inet4,
    /// It can only be left out.
    Other(String),
}

impl Kind {
    /// The smallest that holds this many bytes.
    pub fn lob(bytes: u64) -> Self {
        Self::Lob((1..4).find(|prefix| bytes < 1 << (8 * prefix)).unwrap_or(4))
    }

    pub fn has_charset(&self) -> bool {
        self.capacity().is_some() || matches!(self, Self::Enum(_) | Self::Set(_))
    }

    /// The most characters, or bytes for a TEXT or a BLOB.
    pub fn capacity(&self) -> Option<u64> {
        match *self {
            Self::Char(length) | Self::Varchar(length) => Some(length.into()),
            Self::Lob(prefix) => Some((1 << (8 * prefix)) - 1),
            _ => None,
        }
    }

    /// The one that a batch read gives it.
    pub fn column_type(&self, is_binary: bool) -> ColumnType {
        match *self {
            Self::Integer { bytes, unsigned, .. } => match bytes + u8::from(unsigned) {
                1 => ColumnType::TinyInt,
                2 => ColumnType::SmallInt,
                3 | 4 => ColumnType::Int,
                5..=8 => ColumnType::BigInt,
                _ => ColumnType::Decimal { precision: 20, scale: 0 },
            },
            Self::Decimal { precision: precision @ ..=DECIMAL128_MAX_PRECISION, scale } => {
                ColumnType::Decimal { precision, scale }
            }
            Self::Float(_) => ColumnType::Float,
            Self::Double(_) => ColumnType::Double,
            Self::Bit(width) => bit_type(width.into()),
            Self::Year => ColumnType::SmallInt,
            Self::Date => ColumnType::Date,
            Self::DateTime(_) => ColumnType::DateTime,
            Self::Timestamp(_) => ColumnType::Timestamp,
            Self::Geometry => ColumnType::Binary,
            _ if is_binary => ColumnType::Binary,
            _ => ColumnType::String,
        }
    }

    /// Such as `varchar(32)`.
    pub fn sql(&self, is_binary: bool) -> String {
        let either = |text, bytes| if is_binary { bytes } else { text };
        let fine = |name: &str, digits: u8| match digits {
            0 => name.into(),
            _ => format!("{name}({digits})"),
        };
        let listed = |name: &str, labels: &[String]| {
            let labels = labels.iter().map(|label| format!("'{}'", label.replace('\'', "''")));
            format!("{name}({})", labels.collect::<Vec<_>>().join(","))
        };
        let size = |bytes: u8| ["tiny", "", "medium", "long"][usize::from(bytes - 1) % 4];
        match self {
            Self::Integer { bytes, unsigned, .. } => {
                let size = ["tiny", "small", "medium", ""].get(usize::from(bytes - 1));
                format!("{}int{}", size.unwrap_or(&"big"), if *unsigned { " unsigned" } else { "" })
            }
            Self::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
            Self::Float(_) => "float".into(),
            Self::Double(_) => "double".into(),
            Self::Bit(width) => format!("bit({width})"),
            Self::Year => "year".into(),
            Self::Date => "date".into(),
            Self::DateTime(digits) => fine("datetime", *digits),
            Self::Timestamp(digits) => fine("timestamp", *digits),
            Self::Time(digits) => fine("time", *digits),
            Self::Char(length) => format!("{}({length})", either("char", "binary")),
            Self::Varchar(length) => format!("{}({length})", either("varchar", "varbinary")),
            Self::Lob(prefix) => format!("{}{}", size(*prefix), either("text", "blob")),
            Self::Enum(labels) => listed("enum", labels),
            Self::Set(labels) => listed("set", labels),
            Self::Json => "json".into(),
            Self::Geometry => "geometry".into(),
            Self::Uuid => "uuid".into(),
            Self::Inet4 => "inet4".into(),
            Self::Other(name) => name.clone(),
        }
    }
}
