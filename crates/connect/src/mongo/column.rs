//! One column, as it is filled with BSON values.

use std::{mem::take, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanBuilder, StringArray},
    datatypes::{
        DataType, Decimal128Type, Float64Type, Int32Type, Int64Type, TimeUnit,
        TimestampMicrosecondType,
    },
};
use headrace_api::Result;
use mongodb::bson::RawBsonRef;

use super::{
    errors::malformed,
    json,
    kind::{DECIMAL_DIGITS, DECIMAL_SCALE, Kind, Sorts, scaled},
};
use crate::{
    Cells,
    database::columns::{FixedColumn, VariableColumn},
};

pub struct Column {
    kind: Kind,
    values: Values,
    pub rows: usize,
    outliers: Vec<(usize, String)>,
}

enum Values {
    Bool(BooleanBuilder),
    Int(FixedColumn<Int32Type>),
    Long(FixedColumn<Int64Type>),
    Double(FixedColumn<Float64Type>),
    Decimal(FixedColumn<Decimal128Type>),
    Date(FixedColumn<TimestampMicrosecondType>),
    Variable(VariableColumn),
}

impl Column {
    pub fn new(kind: Kind) -> Self {
        let decimal = DataType::Decimal128(DECIMAL_DIGITS, DECIMAL_SCALE as i8);
        let instant = || DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let values = match kind {
            Kind::Bool => Values::Bool(BooleanBuilder::new()),
            Kind::Int => Values::Int(FixedColumn::new(DataType::Int32)),
            Kind::Long => Values::Long(FixedColumn::new(DataType::Int64)),
            Kind::Double => Values::Double(FixedColumn::new(DataType::Float64)),
            Kind::Decimal => Values::Decimal(FixedColumn::new(decimal)),
            Kind::Date => Values::Date(FixedColumn::new(instant())),
            _ => Values::Variable(VariableColumn::new(kind != Kind::Bytes)),
        };
        Self { kind, values, rows: 0, outliers: Vec::new() }
    }

    /// False if the value had to be an outlier. `text` is room to write in.
    #[inline]
    pub fn push(&mut self, value: RawBsonRef, text: &mut Vec<u8>) -> Result<bool> {
        use RawBsonRef as Bson;
        const UNIT: i128 = 10_i128.pow(DECIMAL_SCALE as u32);
        if !self.kind.holds(Sorts::of(value)) {
            return self.push_outlier(value).map(|()| false);
        }
        match (&mut self.values, value) {
            (Values::Bool(to), Bson::Boolean(it)) => to.append_value(it),
            (Values::Int(to), Bson::Int32(it)) => to.push(it),
            (Values::Long(to), Bson::Int32(it)) => to.push(it.into()),
            (Values::Long(to), Bson::Int64(it)) => to.push(it),
            (Values::Double(to), Bson::Double(it)) => to.push(it),
            (Values::Double(to), Bson::Int32(it)) => to.push(it.into()),
            (Values::Double(to), Bson::Int64(it)) => to.push(it as f64),
            (Values::Decimal(to), Bson::Int32(it)) => to.push(i128::from(it) * UNIT),
            (Values::Decimal(to), Bson::Int64(it)) => to.push(i128::from(it) * UNIT),
            (Values::Decimal(to), Bson::Decimal128(it)) => {
                to.push(scaled(it).ok_or_else(|| malformed(()))?);
            }
            (Values::Date(to), Bson::DateTime(it)) => to.push(it.timestamp_millis() * 1000),
            (Values::Variable(to), Bson::String(it)) if self.kind == Kind::String => {
                to.push(it.as_bytes());
            }
            (Values::Variable(to), Bson::Binary(it)) if self.kind == Kind::Bytes => {
                to.push(it.bytes)
            }
            (Values::Variable(to), _) => {
                text.clear();
                let write = if self.kind == Kind::Json { json::write } else { json::write_bare };
                write(text, value)?;
                to.push(text);
            }
            _ => return Err(malformed(())),
        }
        self.rows += 1;
        Ok(true)
    }

    /// For a column of JSON.
    pub fn push_json(&mut self, json: &[u8]) {
        if let Values::Variable(to) = &mut self.values {
            to.push(json);
            self.rows += 1;
        }
    }

    #[cold]
    fn push_outlier(&mut self, value: RawBsonRef) -> Result<()> {
        let mut text = Vec::new();
        match value {
            // Bare, it would pass for NULL in a column of numbers.
            RawBsonRef::String("") => json::write(&mut text, value)?,
            _ => json::write_bare(&mut text, value)?,
        }
        self.outliers.push((self.rows, String::from_utf8(text).map_err(malformed)?));
        self.push_null();
        Ok(())
    }

    pub fn push_null(&mut self) {
        self.rows += 1;
        match &mut self.values {
            Values::Bool(to) => to.append_null(),
            Values::Int(to) => to.push_null(),
            Values::Long(to) => to.push_null(),
            Values::Double(to) => to.push_null(),
            Values::Decimal(to) => to.push_null(),
            Values::Date(to) => to.push_null(),
            Values::Variable(to) => to.push_null(),
        }
    }

    pub fn finish(&mut self) -> Result<Cells> {
        let mut cells = match &mut self.values {
            Values::Bool(it) => (Arc::new(it.finish()) as ArrayRef).into(),
            Values::Int(it) => it.finish(),
            Values::Long(it) => it.finish(),
            Values::Double(it) => it.finish(),
            Values::Decimal(it) => it.finish(),
            Values::Date(it) => it.finish(),
            Values::Variable(it) => it.finish().ok_or_else(|| malformed(()))?,
        };
        let rows = take(&mut self.rows);
        if !self.outliers.is_empty() {
            let mut outliers = take(&mut self.outliers).into_iter().peekable();
            let text = |row| outliers.next_if(|it| it.0 == row).map(|it| it.1);
            cells.outliers = Some((0..rows).map(text).collect::<StringArray>());
        }
        Ok(cells)
    }
}
