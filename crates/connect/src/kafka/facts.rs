//! The columns for what Kafka knows of a message besides its value.

use std::{borrow::Cow, fmt::Write};

use headrace_api::{source::SourceColumn, table::ColumnType};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fact {
    Partition,
    Offset,
    Time,
    Key,
}

impl Fact {
    pub const ALL: [Self; 4] = [Self::Partition, Self::Offset, Self::Time, Self::Key];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|fact| fact.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Partition => "kafka_partition",
            Self::Offset => "kafka_offset",
            Self::Time => "kafka_timestamp",
            Self::Key => "kafka_key",
        }
    }

    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Partition => ColumnType::Int,
            Self::Offset => ColumnType::BigInt,
            Self::Time => ColumnType::Timestamp,
            Self::Key => ColumnType::String,
        }
    }

    pub fn column(self) -> SourceColumn {
        let source_type = self.name().trim_start_matches("kafka_");
        SourceColumn::new(self.name(), source_type, self.column_type())
    }
}

/// A key that is not text is written as `0x` and its bytes in hexadecimal.
pub fn key_text(key: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(key) {
        Ok(text) => text.into(),
        Err(_) => Cow::Owned(key.iter().fold(String::from("0x"), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })),
    }
}
