//! The parts of a Delta log's entries that a reader needs.

use std::collections::BTreeMap;

use headrace_api::{Problem, Result};
use serde::Deserialize;

/// Those of a checkpoint that make up an [`Action`].
pub const CHECKPOINT_COLUMNS: [&str; 10] = [
    "add.path",
    "add.size",
    "add.partitionValues",
    "add.deletionVector",
    "metaData.schemaString",
    "metaData.partitionColumns",
    "metaData.configuration",
    "protocol",
    "sidecar.path",
    "sidecar.sizeInBytes",
];

/// A column of the type `variant` is refused only when it is read.
const KNOWN_FEATURES: [&str; 8] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantType",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub add: Option<Add>,
    pub remove: Option<Remove>,
    pub meta_data: Option<Box<Metadata>>,
    pub protocol: Option<Protocol>,
    pub sidecar: Option<Sidecar>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    pub path: String,
    pub size: u64,
    pub partition_values: Option<BTreeMap<String, Option<String>>>,
    pub deletion_vector: Option<Box<DeletionVector>>,
}

#[derive(Deserialize)]
pub struct Remove {
    pub path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    pub path: String,
    pub size_in_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    pub offset: Option<u32>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    pub configuration: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    min_reader_version: u32,
    reader_features: Option<Vec<String>>,
}

impl Protocol {
    /// A reader that doesn't know a feature would give wrong rows.
    pub fn check(&self, table: &str) -> Result<()> {
        let is_known = |name: &str| KNOWN_FEATURES.contains(&name.trim_end_matches("-preview"));
        let needs = match self.reader_features.iter().flatten().find(|name| !is_known(name)) {
            Some(feature) => format!("the feature `{feature:.64}`"),
            None if self.min_reader_version > 3 => {
                format!("version {} of the protocol", self.min_reader_version)
            }
            None => return Ok(()),
        };
        Err(Problem::invalid(format!(
            "The Delta table `{table}` needs {needs}, which is not supported."
        ))
        .fix("Have it dropped from the table, or read a copy that was written without it.")
        .field("paths"))
    }

    pub fn allows_column_mapping(&self) -> bool {
        self.min_reader_version == 2
            || self.reader_features.iter().flatten().any(|name| name == "columnMapping")
    }
}
