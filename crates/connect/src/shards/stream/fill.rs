//! The value that a new column gave to a table's existing rows.

use std::{io::Cursor, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    error::ArrowError,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::Cells;

/// One row. A bookmark has it as Arrow, which keeps any type exactly.
#[derive(Clone)]
pub struct Fill(pub Cells);

impl Fill {
    pub fn is(&self, other: &Cells) -> bool {
        *self.0.values == *other.values && self.0.outliers == other.outliers
    }

    fn encoded(&self) -> Result<Vec<u8>, ArrowError> {
        let outliers = self.0.outliers.clone().map(|it| ("outliers", Arc::new(it) as ArrayRef));
        let columns = [("values", self.0.values.clone())].into_iter().chain(outliers);
        let batch = RecordBatch::try_from_iter(columns)?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        writer.into_inner()
    }

    fn decoded(bytes: Vec<u8>) -> Option<Self> {
        let batch = StreamReader::try_new(Cursor::new(bytes), None).ok()?.next()?.ok()?;
        let outliers = batch.columns().get(1).and_then(|it| it.as_string_opt().cloned());
        Some(Self(Cells { values: batch.columns().first()?.clone(), outliers }))
    }
}

impl Serialize for Fill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(self.encoded().map_err(ser::Error::custom)?))
    }
}

impl<'de> Deserialize<'de> for Fill {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(deserializer)?).ok();
        bytes.and_then(Self::decoded).ok_or_else(|| de::Error::custom("a damaged value"))
    }
}
