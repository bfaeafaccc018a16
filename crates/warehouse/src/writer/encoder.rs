//! Chooses who encodes a file.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use headrace_api::job::ColumnSketch;
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    errors::Result,
    file::properties::WriterProperties,
};

use crate::{depot::NewFile, encode::FileEncoder};

/// Our own pages are faster to make, but hold no nested values.
pub(super) enum Encoder {
    Flat(Box<FileEncoder>),
    Nested(Box<ArrowWriter<NewFile>>),
}

impl Encoder {
    pub fn new(file: NewFile, schema: &SchemaRef) -> Result<Self> {
        if !schema.fields().iter().any(|field| field.data_type().is_nested()) {
            return Ok(Self::Flat(FileEncoder::new(file, schema)?.into()));
        }
        // Coercing gives the parts of lists and maps the names that Parquet prescribes.
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_coerce_types(true);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        Ok(Self::Nested(ArrowWriter::try_new_with_options(file, schema.clone(), options)?.into()))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Flat(encoder) => encoder.write(batch),
            Self::Nested(writer) => writer.write(batch),
        }
    }

    pub fn group_rows(&self) -> usize {
        match self {
            Self::Flat(encoder) => encoder.group_rows(),
            Self::Nested(writer) => writer.in_progress_rows(),
        }
    }

    pub fn group_bytes(&self) -> usize {
        match self {
            Self::Flat(encoder) => encoder.group_bytes(),
            Self::Nested(writer) => writer.in_progress_size(),
        }
    }

    pub fn end_group(&mut self) -> Result<()> {
        match self {
            Self::Flat(encoder) => encoder.end_group(),
            Self::Nested(writer) => writer.flush(),
        }
    }

    /// Ends the file, and tells how many rows it has.
    pub fn finish(&mut self) -> Result<u64> {
        match self {
            Self::Flat(encoder) => encoder.finish(),
            Self::Nested(writer) => {
                let rows = writer.finish()?.file_metadata().num_rows();
                writer.sync()?;
                Ok(rows as u64)
            }
        }
    }

    pub fn sketches(&self) -> Vec<ColumnSketch> {
        match self {
            Self::Flat(encoder) => encoder.sketches(),
            Self::Nested(_) => Vec::new(),
        }
    }

    pub fn bytes_written(&self) -> usize {
        match self {
            Self::Flat(encoder) => encoder.bytes_written(),
            Self::Nested(writer) => writer.bytes_written(),
        }
    }

    pub fn file(&mut self) -> &mut NewFile {
        match self {
            Self::Flat(encoder) => encoder.file(),
            Self::Nested(writer) => writer.inner_mut(),
        }
    }
}
