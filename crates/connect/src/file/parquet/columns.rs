//! What a Parquet file's footer says about its columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use headrace_api::{Result, source::SourceColumn, table::ColumnType};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::{ConvertedType, LogicalType, Type},
    file::metadata::ParquetMetaDataReader,
    schema::types::{ColumnDescPtr, TypePtr},
};

use super::{
    open::{Opened, damaged},
    values::column_type,
};
use crate::file::{Files, Object};

/// Enough for most footers.
const TAIL_BYTES: u64 = 32 << 10;
/// The footer's length, and `PAR1`.
const END_BYTES: usize = 8;

/// Fetches just the file's end, unless it is compressed as a whole or its footer is long.
pub fn stored_columns(files: &Files, object: &dyn Object) -> Result<Vec<SourceColumn>> {
    let size = object.size().filter(|size| *size > 0);
    let tail = size.map(|size| object.range(size.saturating_sub(TAIL_BYTES)..size)).transpose()?;
    match tail.as_deref().and_then(footer) {
        Some(stored) => Ok(describe(&object.name(), &stored)?.1),
        None => Ok(Opened::new(files, object)?.columns),
    }
}

fn footer(tail: &[u8]) -> Option<ArrowReaderMetadata> {
    let (_, length) = tail.strip_suffix(b"PAR1")?.split_last_chunk::<4>()?;
    let end = tail.len() - END_BYTES;
    let start = end.checked_sub(u32::from_le_bytes(*length) as usize)?;
    let metadata = ParquetMetaDataReader::decode_metadata(&tail[start..end]).ok()?;
    ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new()).ok()
}

/// The types that the file is decoded to, and its columns.
pub fn describe(
    name: &str,
    stored: &ArrowReaderMetadata,
) -> Result<(SchemaRef, Vec<SourceColumn>)> {
    let mut leaves = stored.parquet_schema().columns().iter();
    let fields = stored.schema().fields().iter().map(|field| decoded(field, &mut leaves, true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let roots = stored.parquet_schema().root_schema().get_fields();
    if roots.len() != schema.fields().len() {
        return Err(damaged(name));
    }
    let describe = |(field, root): (&FieldRef, &TypePtr)| {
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
    Ok((schema, columns))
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
