//! One Parquet file: its columns, and the decoding of its row groups.

use std::{
    io::{BufReader, Read},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, RecordBatch},
    datatypes::{DataType, FieldRef, Schema, TimeUnit},
};
use bytes::Bytes;
use headrace_api::{Problem, Result, source::SourceColumn, table::ColumnType};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::{ConvertedType, LogicalType, Type},
    errors::ParquetError,
    file::reader::{ChunkReader, Length},
    schema::types::ColumnDescPtr,
};

use super::values::column_type;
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
        let mut leaves = stored.parquet_schema().columns().iter();
        let fields = stored.schema().fields().iter().map(|field| decoded(field, &mut leaves, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let options = ArrowReaderOptions::new().with_schema(schema.clone());
        let decoded = ArrowReaderMetadata::try_new(stored.metadata().clone(), options);
        let decoded = decoded.map_err(|_| damaged(&name))?;
        let roots = stored.parquet_schema().root_schema().get_fields();
        if roots.len() != schema.fields().len() {
            return Err(damaged(&name));
        }
        let describe = |(field, root): (&FieldRef, &parquet::schema::types::TypePtr)| {
            let is_uuid = root.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid);
            let kind = if is_uuid { ColumnType::String } else { column_type(field.data_type()) };
            let own_name = match field.data_type() {
                _ if is_uuid => "uuid".into(),
                DataType::Utf8View => "string".into(),
                DataType::BinaryView => "binary".into(),
                DataType::Struct(_) => "struct".into(),
                DataType::Map(..) => "map".into(),
                DataType::List(_) => "list".into(),
                other => other.to_string().to_lowercase(),
            };
            SourceColumn::new(field.name(), own_name, kind)
        };
        let columns = schema.fields().iter().zip(roots).map(describe).collect();
        Ok(Self { name, columns, window, stored, decoded })
    }

    pub fn layout(&self, wanted: Wanted, first: Option<&Layout>) -> Result<Layout> {
        let names = self.columns.iter().map(|column| column.name.trim().to_owned()).collect();
        let layout = Layout::named(&self.name, names, wanted, first)?;
        // The decoder would drop either an interval's months or its days.
        let leaves = self.stored.parquet_schema();
        let interval = (0..leaves.num_columns())
            .filter(|leaf| leaves.column(*leaf).converted_type() == ConvertedType::INTERVAL)
            .map(|leaf| leaves.get_column_root_idx(leaf))
            .find(|field| layout.feeds.contains(&Feed::Field(*field)));
        match interval.map(|field| &self.columns[field].name) {
            None => Ok(layout),
            Some(column) => Err(Problem::invalid(format!(
                "The column `{column}` of `{}` holds intervals, which can't be read.",
                self.name
            ))
            .fix("List the other columns, or have it written as text.")
            .field("columns")),
        }
    }

    pub fn groups(&self) -> usize {
        self.stored.metadata().num_row_groups()
    }

    pub fn rows_before(&self, group: usize) -> u64 {
        self.stored.metadata().row_groups()[..group].iter().map(|it| it.num_rows() as u64).sum()
    }

    pub fn holds_only_nulls(&self, field: usize) -> bool {
        self.decoded.schema().field(field).data_type().is_null()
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

/// The field in the type that it is decoded to: no dictionary, and one kind of list.
fn decoded(
    field: &FieldRef,
    leaves: &mut std::slice::Iter<ColumnDescPtr>,
    is_top: bool,
) -> FieldRef {
    use DataType::*;
    let stored = match field.data_type() {
        Dictionary(_, values) => values,
        other => other,
    };
    let data_type = match stored {
        Struct(members) => Struct(members.iter().map(|it| decoded(it, leaves, false)).collect()),
        Map(entries, sorted) => Map(decoded(entries, leaves, false), *sorted),
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item) => List(decoded(item, leaves, false)),
        _ => {
            match (stored, leaves.next().map(|leaf| (leaf.physical_type(), leaf.converted_type())))
            {
                (_, Some((Type::INT96, _))) => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                (Utf8 | LargeUtf8, _) | (Binary, Some((_, ConvertedType::ENUM))) => Utf8View,
                (Binary | LargeBinary, _) if is_top => BinaryView,
                (other, _) => other.clone(),
            }
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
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
