//! What a job's user sees of a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Secret, Uuid, mask::MaskMethod};

/// The server decides it, and the scan applies it: the row filter first, then the masks, and then
/// the hidden columns go. Columns have the names of the definition that travels with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Sight {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub masks: BTreeMap<String, MaskMethod>,
    /// A SQL condition on the clear values of any of the columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_filter: Option<String>,
    /// The zone of the row filter's times: that of the table's workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// For hashes. Only a runner gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Secret>,
}

/// A piece of a row filter, which is kept cut at its columns so that it follows their renames.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FilterPart {
    Text(String),
    Column(Uuid),
}

impl Sight {
    /// Whether it shows every row and every column as stored.
    pub fn is_clear(&self) -> bool {
        self.hidden.is_empty() && self.masks.is_empty() && self.row_filter.is_none()
    }

    /// Whether it keeps a column's stored values from the user.
    pub fn withholds(&self, column: &str) -> bool {
        self.hidden.contains(column) || self.masks.contains_key(column)
    }
}
