//! One Parquet file: its columns, and the decoding of its row groups.

use std::{
    io::{BufReader, Read},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, StructArray},
    datatypes::{DataType, TimeUnit},
};
use bytes::Bytes;
use headrace_api::{Problem, Result, source::SourceColumn};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::{ConvertedType, Type},
    errors::ParquetError,
    file::reader::{ChunkReader, Length},
};

use super::{
    columns::describe,
    nested::{Naming, as_json},
    values::widens,
};
use crate::{
    BATCH_ROWS,
    batch::BATCH_BYTES,
    file::{
        Files, Object,
        header::{Feed, Layout, Wanted},
        window::Window,
    },
};

pub struct Opened {
    pub name: Arc<str>,
    pub columns: Vec<SourceColumn>,
    /// The fields that hold any.
    intervals: Vec<usize>,
    window: Window,
    /// With the types that the file has. INT96 is in nanoseconds, which wrap after 2262.
    stored: ArrowReaderMetadata,
    /// With the types that it is decoded to.
    decoded: ArrowReaderMetadata,
}

impl Opened {
    pub fn new(files: &Files, object: &dyn Object) -> Result<Self> {
        let (name, window) = (object.name(), files.seekable(object)?);
        if window.get_bytes(0, 3).is_ok_and(|start| start != "PAR") {
            return Err(Problem::invalid(format!("`{name}` is not a Parquet file."))
                .fix("Check the path, the file type and the compression.")
                .field("format.file_type"));
        }
        let stored = ArrowReaderMetadata::load(&window, ArrowReaderOptions::new());
        let stored = stored.map_err(|_| damaged(&name))?;
        let (schema, columns) = describe(&name, &stored)?;
        let options = ArrowReaderOptions::new().with_schema(schema);
        let decoded = ArrowReaderMetadata::try_new(stored.metadata().clone(), options);
        let decoded = decoded.map_err(|_| damaged(&name))?;
        let leaves = stored.parquet_schema();
        let intervals = (0..leaves.num_columns())
            .filter(|leaf| leaves.column(*leaf).converted_type() == ConvertedType::INTERVAL)
            .map(|leaf| leaves.get_column_root_idx(leaf))
            .collect();
        Ok(Self { name, columns, intervals, window, stored, decoded })
    }

    pub fn layout(&self, wanted: Wanted, first: Option<&Layout>) -> Result<Layout> {
        let names = self.columns.iter().map(|column| column.name.trim().to_owned()).collect();
        let layout = Layout::named(&self.name, names, wanted, first)?;
        for feed in &layout.feeds {
            if let Feed::Field(field) = feed {
                self.check_readable(*field)?;
            }
        }
        Ok(layout)
    }

    /// The decoder would drop either an interval's months or its days.
    pub fn check_readable(&self, field: usize) -> Result<()> {
        if !self.intervals.contains(&field) {
            return Ok(());
        }
        let (column, name) = (&self.columns[field].name, &self.name);
        Err(Problem::invalid(format!(
            "The column `{column}` of `{name}` holds intervals, which can't be read."
        ))
        .fix("List the other columns, or have it written as text.")
        .field("columns"))
    }

    /// A field has to fit the type that its column has `elsewhere`.
    pub fn check_type(&self, field: usize, column: &SourceColumn, elsewhere: &str) -> Result<()> {
        let (own, wanted) = (&self.columns[field].column_type, &column.column_type);
        let holds_only_nulls = self.decoded.schema().field(field).data_type().is_null();
        if own == wanted || widens(own, wanted) || holds_only_nulls {
            return Ok(());
        }
        Err(Problem::invalid(format!(
            "The column `{}` is {own} in `{}`, and {wanted} in {elsewhere}.",
            column.name, self.name
        ))
        .fix("Read the files of each type in a job of their own, or name the widest first.")
        .field("paths"))
    }

    pub fn groups(&self) -> usize {
        self.stored.metadata().num_row_groups()
    }

    pub fn rows_before(&self, group: usize) -> u64 {
        self.stored.metadata().row_groups()[..group].iter().map(|it| it.num_rows() as u64).sum()
    }

    /// Gives each row as a JSON object of just these columns, such as `add.path`.
    pub fn rows_as_json(
        &self,
        columns: &[&str],
        mut each: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let wanted =
            ProjectionMask::columns(self.decoded.parquet_schema(), columns.iter().copied());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.window.clone(),
            self.decoded.clone(),
        );
        for batch in reader.with_projection(wanted).build().map_err(|_| damaged(&self.name))? {
            let rows = batch.and_then(|rows| as_json(&StructArray::from(rows), &Naming::AsStored));
            let rows = rows.map_err(|_| damaged(&self.name))?;
            rows.as_string::<i32>().iter().flatten().try_for_each(&mut each)?;
        }
        Ok(())
    }

    /// Decodes these fields, given in order. Beside each come its nanoseconds if it is INT96.
    pub fn read(
        &self,
        group: usize,
        fields: &[usize],
        limit: usize,
        mut each: impl FnMut(&RecordBatch, &[Option<ArrayRef>]) -> Result<()>,
    ) -> Result<()> {
        let facts = self.stored.metadata().row_group(group);
        let promised = (facts.num_rows() as usize).min(limit);
        let row_bytes = facts.total_byte_size() / facts.num_rows().max(1);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1) as usize).clamp(1, BATCH_ROWS);
        let reader = |types: &ArrowReaderMetadata, fields: &[usize]| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.window.clone(), types.clone())
                .with_row_groups(vec![group])
                .with_projection(ProjectionMask::roots(types.parquet_schema(), fields.to_vec()))
                .with_batch_size(batch_rows)
                .with_limit(promised)
                .build()
                .map_err(|_| damaged(&self.name))
        };
        let roots = self.stored.parquet_schema().root_schema().get_fields();
        let in_nanos = |&field: &usize| {
            let is_int96 =
                roots[field].is_primitive() && roots[field].get_physical_type() == Type::INT96;
            let unit = self.stored.schema().field(field).data_type();
            let is_wanted =
                is_int96 && matches!(unit, DataType::Timestamp(TimeUnit::Nanosecond, _));
            is_wanted.then(|| reader(&self.stored, &[field])).transpose()
        };
        let mut in_nanos = fields.iter().map(in_nanos).collect::<Result<Vec<_>>>()?;
        let mut rows = 0;
        for batch in reader(&self.decoded, fields)? {
            let batch = batch.map_err(|_| damaged(&self.name))?;
            let nanos = in_nanos.iter_mut().map(|reader| reader.as_mut()?.next());
            let nanos = nanos.map(|batch| Ok(batch.transpose()?.map(|it| it.column(0).clone())));
            let nanos = nanos.collect::<Result<Vec<_>, ParquetError>>();
            rows += batch.num_rows();
            each(&batch, &nanos.map_err(|_| damaged(&self.name))?)?;
        }
        if rows == promised { Ok(()) } else { Err(damaged(&self.name)) }
    }
}

/// The decoder's own words may quote values.
pub fn damaged(name: &str) -> Problem {
    Problem::invalid(format!("The Parquet file `{name}` is cut short, damaged or encrypted."))
        .fix("Check that the file is complete, and have it written again.")
        .field("paths")
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.length()
    }
}

impl ChunkReader for Window {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.part(start, u64::MAX)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut part = self.part(start, length as u64);
        if part.length() < length as u64 {
            return Err(ParquetError::EOF("the file ends early".into()));
        }
        let mut bytes = vec![0; length];
        part.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
