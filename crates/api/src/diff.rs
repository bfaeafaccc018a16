//! A table's rows in development beside its rows in production.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env,
    access::{Access::Member, Permission::Develop},
    job::TableName,
    table::{Change, ChangeKind, ColumnType},
    words::{count, grouped, keywords},
};

/// How many rows of each kind a diff shows, unless it is asked for another number.
pub const DEFAULT_SAMPLES: u32 = 20;
pub const MAX_SAMPLES: u32 = 1000;

/// What differs, seen from production: an added row is one that only development has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DataDiff {
    pub dev: DiffSide,
    pub prod: DiffSide,
    /// What leads from production's definition to development's.
    pub schema: Vec<Change>,
    /// The key's come first.
    pub columns: Vec<DiffColumn>,
    pub left_out: Vec<LeftOut>,
    pub same: u64,
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
    /// The first rows of each kind, in the key's order.
    pub samples: Vec<DiffRow>,
}

impl DataDiff {
    pub fn rows_differ(&self) -> bool {
        self.added + self.removed + self.changed > 0
    }

    pub fn key(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|column| column.is_key).map(|column| column.name.as_str())
    }

    pub fn rows_of(&self, kind: ChangeKind) -> u64 {
        match kind {
            ChangeKind::Added => self.added,
            ChangeKind::Removed => self.removed,
            ChangeKind::Changed => self.changed,
        }
    }

    pub fn summary(&self) -> String {
        let [added, removed, changed, same] =
            [self.added, self.removed, self.changed, self.same].map(grouped);
        format!("{added} added, {removed} removed, {changed} changed, {same} the same")
    }

    /// What a reader has to know to take the counts rightly.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        for (env, side) in [(Env::Dev, &self.dev), (Env::Prod, &self.prod)] {
            if side.is_filtered {
                caveats.push(format!("You see only some rows in {}.", env.label()));
            }
            if side.repeated_keys > 0 {
                let (keys, env) = (count(side.repeated_keys, "key"), env.label());
                caveats.push(format!(
                    "The key is not unique in {env}: several rows share {keys}. \
                     Those that can't be paired count as added or removed."
                ));
            }
        }
        if self.dev.has_masked_input || self.prod.has_masked_input {
            caveats
                .push("What the view computes from masked columns can't be compared truly.".into());
        }
        let withheld = self.left_out.iter().filter(|it| it.why == Omission::Withheld);
        caveats.extend(withheld.map(|LeftOut { name, .. }| {
            format!("`{name}` is masked or hidden for you, so it was not compared.")
        }));
        caveats
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffSide {
    pub version: u64,
    pub rows: u64,
    /// How many keys have more than one row.
    pub repeated_keys: u64,
    /// Whether a grant's row filter applied.
    pub is_filtered: bool,
    /// Whether it is a view of a table with columns that are masked for the caller.
    pub has_masked_input: bool,
}

/// A column that was compared, under its name and type in development.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    pub is_key: bool,
    /// In how many of the changed rows it differs.
    pub changed: u64,
}

keywords! {
    /// Why a column was not compared.
    Omission as "a reason" {
        OnlyInDev = "only_in_dev",
        OnlyInProd = "only_in_prod",
        /// Hidden or masked for the caller.
        Withheld = "withheld",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub name: String,
    pub why: Omission,
}

/// Values are text, one for each compared column, and are cut to 200 characters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffRow {
    pub kind: ChangeKind,
    pub dev: Option<Vec<Option<String>>>,
    pub prod: Option<Vec<Option<String>>>,
    /// The indexes of the columns that differ.
    pub changed: Vec<usize>,
    /// How many equal rows it stands for.
    pub times: u64,
}

/// What a runner compares.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffWork {
    pub dev: DiffInput,
    pub prod: DiffInput,
    pub key: Vec<String>,
    /// The key is the table's own, and is done without if the user can't see it.
    pub key_is_optional: bool,
    pub samples: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DiffInput {
    pub table: TableName,
    /// Each partition column with its checked value. Empty for all rows.
    #[schema(value_type = Vec<Vec<String>>)]
    pub partition: Vec<(String, String)>,
}

endpoints! {
    /// Compares a table in development with the one in production, which the caller must be
    /// allowed to read.
    Post "/workspaces/{workspace}/tables/{table}/diff" for Member(Develop);
    DiffTable {
        workspace: String,
        table: String,
        /// Only the partition with these values.
        partition: Option<Vec<String>>,
        /// Production's partition, if it is another one.
        prod_partition: Option<Vec<String>>,
        /// The columns that identify a row, as development names them. If absent, the table's own
        /// key. If empty, whole rows are compared.
        key: Option<Vec<String>>,
        /// How many added, removed and changed rows to show: 20 of each, or up to 1,000.
        samples: Option<u32>,
    } -> DataDiff;
}
