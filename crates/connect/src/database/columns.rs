//! Columns that a decoder fills value by value, at less cost than Arrow's own builders.

use std::{mem, sync::Arc};

use arrow::{
    array::{
        ArrayBuilder, ArrayRef, BinaryArray, NullBufferBuilder, PrimitiveArray, StringArray,
        StringBuilder,
    },
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::{ArrowPrimitiveType, DataType},
};

use crate::{Cells, batch::BATCH_BYTES};

pub struct FixedColumn<T: ArrowPrimitiveType> {
    data_type: DataType,
    values: Vec<T::Native>,
    /// The rows that are NULL, so that the others cost nothing.
    nulls: Vec<usize>,
    outliers: Option<StringBuilder>,
}

impl<T: ArrowPrimitiveType> FixedColumn<T> {
    pub fn new(data_type: DataType) -> Self {
        Self { data_type, values: Vec::new(), nulls: Vec::new(), outliers: None }
    }

    #[inline(always)]
    pub fn push(&mut self, value: T::Native) {
        self.values.push(value);
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.values.len());
        self.values.push(T::Native::default());
    }

    #[cold]
    pub fn push_outlier(&mut self, text: &str) {
        let outliers = self.outliers.get_or_insert_default();
        outliers.append_nulls(self.values.len() - outliers.len());
        outliers.append_value(text);
        self.push_null();
    }

    pub fn finish(&mut self) -> Cells {
        let rows = self.values.len();
        let outliers = self.outliers.take().map(|mut outliers| {
            outliers.append_nulls(rows - outliers.len());
            outliers.finish()
        });
        // The next batch is likely as large, and then never has to grow.
        let values = mem::replace(&mut self.values, Vec::with_capacity(rows));
        let values = PrimitiveArray::<T>::new(values.into(), take_nulls(&mut self.nulls, rows));
        Cells { values: Arc::new(values.with_data_type(self.data_type.clone())), outliers }
    }
}

/// Text or bytes.
pub struct VariableColumn {
    is_text: bool,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: Vec<usize>,
}

impl VariableColumn {
    pub fn new(is_text: bool) -> Self {
        Self { is_text, bytes: Vec::new(), offsets: vec![0], nulls: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        // The limits on a batch and on a row keep this in range.
        self.offsets.push(self.bytes.len() as i32);
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.offsets.len() - 1);
        self.push(&[]);
    }

    /// `None` if text is not UTF-8, which Arrow checks for the whole column at once.
    pub fn finish(&mut self) -> Option<Cells> {
        let (rows, size) = (self.offsets.len() - 1, self.bytes.len().min(BATCH_BYTES));
        let bytes = mem::replace(&mut self.bytes, Vec::with_capacity(size + size / 8)).into();
        let offsets = mem::replace(&mut self.offsets, Vec::with_capacity(rows + 1));
        self.offsets.push(0);
        let (offsets, nulls) =
            (OffsetBuffer::new(offsets.into()), take_nulls(&mut self.nulls, rows));
        let values: ArrayRef = match self.is_text {
            true => Arc::new(StringArray::try_new(offsets, bytes, nulls).ok()?),
            false => Arc::new(BinaryArray::new(offsets, bytes, nulls)),
        };
        Some(values.into())
    }
}

fn take_nulls(nulls: &mut Vec<usize>, rows: usize) -> Option<NullBuffer> {
    let mut valid = NullBufferBuilder::new(rows);
    valid.append_n_non_nulls(rows);
    nulls.drain(..).for_each(|row| valid.set_bit(row, false));
    valid.finish()
}
