//! A Delta table's columns, as the warehouse's.

use headrace_api::{Problem, Result, source::SourceColumn, table::ColumnType};
use serde::Deserialize;

use super::{
    actions::{Metadata, Protocol},
    damaged,
};
use crate::file::{
    lake::LakeColumn,
    parquet::{Member, Naming},
};

#[derive(Deserialize)]
#[serde(untagged)]
enum Type {
    Plain(String),
    Nested(Box<Nested>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Nested {
    Struct { fields: Vec<Field> },
    Array { element_type: Type },
    Map { key_type: Type, value_type: Type },
}

#[derive(Deserialize)]
struct Field {
    name: String,
    #[serde(rename = "type")]
    kind: Type,
    #[serde(default)]
    metadata: Remarks,
}

#[derive(Default, Deserialize)]
struct Remarks {
    comment: Option<String>,
    #[serde(rename = "delta.columnMapping.physicalName")]
    physical_name: Option<String>,
}

pub fn columns(table: &str, protocol: &Protocol, metadata: &Metadata) -> Result<Vec<LakeColumn>> {
    let Ok(Nested::Struct { fields }) = serde_json::from_str(&metadata.schema_string) else {
        return Err(damaged(table));
    };
    let is_mapped = is_mapped(table, protocol, metadata)?;
    let column = |field: &Field| {
        let (own_name, column_type) = match &field.kind {
            Type::Plain(name) => (name.as_str(), plain(name).unwrap_or_default()),
            Type::Nested(nested) => (nested.name(), ColumnType::String),
        };
        // Writers disagree on how the log spells such a partition's value.
        let is_binary_partition =
            own_name == "binary" && metadata.partition_columns.contains(&field.name);
        let unreadable = field.kind.unknown().or(is_binary_partition.then_some("binary"));
        let refusal = unreadable.map(|kind| {
            let name = &field.name;
            Problem::invalid(format!("The column `{name}` of `{table}` holds the type `{kind:.64}`, which can't be read there."))
                .fix("List the other columns, or have it written as text.")
                .field("columns")
        });
        let comment = field.metadata.comment.clone().unwrap_or_default();
        LakeColumn {
            described: SourceColumn {
                comment,
                ..SourceColumn::new(&field.name, own_name, column_type)
            },
            stored: field.stored(is_mapped),
            naming: field.kind.naming(is_mapped),
            refusal,
        }
    };
    Ok(fields.iter().map(column).collect())
}

/// Whether the files have other names for the columns, which lets those be renamed and dropped.
fn is_mapped(table: &str, protocol: &Protocol, metadata: &Metadata) -> Result<bool> {
    let settings = metadata.configuration.as_ref().filter(|_| protocol.allows_column_mapping());
    let mode = settings.and_then(|all| all.get("delta.columnMapping.mode")?.as_deref());
    match mode.map(str::to_lowercase).as_deref() {
        None | Some("none") => Ok(false),
        Some("name") => Ok(true),
        Some(mode) => Err(Problem::invalid(format!(
            "The Delta table `{table}` uses column mapping by `{mode:.64}`, which is not supported."
        ))
        .fix("Read a copy that maps its columns by `name`, or not at all.")
        .field("paths")),
    }
}

fn plain(name: &str) -> Option<ColumnType> {
    Some(match name {
        "string" | "void" => ColumnType::String,
        "long" => ColumnType::BigInt,
        "integer" => ColumnType::Int,
        "short" => ColumnType::SmallInt,
        "byte" => ColumnType::TinyInt,
        "float" => ColumnType::Float,
        "double" => ColumnType::Double,
        "boolean" => ColumnType::Boolean,
        "binary" => ColumnType::Binary,
        "date" => ColumnType::Date,
        "timestamp" => ColumnType::Timestamp,
        "timestamp_ntz" => ColumnType::DateTime,
        _ => {
            let (precision, scale) =
                name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            let is_valid = (1..=38).contains(&precision) && scale <= precision;
            is_valid.then_some(ColumnType::Decimal { precision, scale })?
        }
    })
}

impl Field {
    fn stored(&self, is_mapped: bool) -> String {
        self.metadata.physical_name.as_ref().filter(|_| is_mapped).unwrap_or(&self.name).clone()
    }
}

impl Nested {
    fn name(&self) -> &'static str {
        match self {
            Self::Struct { .. } => "struct",
            Self::Array { .. } => "array",
            Self::Map { .. } => "map",
        }
    }
}

impl Type {
    /// The first type within it that has no counterpart.
    fn unknown(&self) -> Option<&str> {
        match self {
            Self::Plain(name) => plain(name).is_none().then_some(name.as_str()),
            Self::Nested(nested) => match &**nested {
                Nested::Struct { fields } => fields.iter().find_map(|field| field.kind.unknown()),
                Nested::Array { element_type } => element_type.unknown(),
                Nested::Map { key_type, value_type } => key_type.unknown().or(value_type.unknown()),
            },
        }
    }

    fn naming(&self, is_mapped: bool) -> Naming {
        let Self::Nested(nested) = self else { return Naming::AsStored };
        match &**nested {
            Nested::Struct { fields } => {
                let member = |field: &Field| Member {
                    name: field.name.clone(),
                    stored: field.stored(is_mapped),
                    naming: field.kind.naming(is_mapped),
                };
                Naming::Struct(fields.iter().map(member).collect())
            }
            Nested::Array { element_type } => element_type.naming(is_mapped),
            Nested::Map { key_type, value_type } => {
                Naming::Map([key_type.naming(is_mapped), value_type.naming(is_mapped)].into())
            }
        }
    }
}
