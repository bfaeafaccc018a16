//! Shards: tables of one shape, in any number of databases and data sources, that are read as one.

mod names;
mod positions;
mod propose;
mod resolve;

use std::{collections::HashSet, fmt};

pub use names::Names;
pub use positions::Positions;
pub use propose::propose;
pub use resolve::{Catalogs, Matcher, Resolved};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Result,
    access::{Access::ByEnv, Activity::WriteData},
    capture::Facet,
    source::SourceColumn,
    stream::SourceTable,
    table::ColumnType,
    words::grouped,
};

/// In one group.
pub const MAX_SHARDS: usize = 10_000;
pub const MAX_SHARD_SETS: usize = 1024;
/// Of one job or stream.
pub const MAX_SHARD_SOURCES: usize = 256;
/// In the lists and ranges of all the groups of one job or stream.
const MAX_LISTED: usize = 200_000;

/// They tell each row's data source, database and table. They come first, and lead the key.
pub const ORIGIN_COLUMNS: [&str; 3] = ["shard_source", "shard_database", "shard_table"];

/// Some tables of one data source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShardSet {
    /// Empty for the data source of the job or the stream.
    pub source: String,
    /// Written like `tables`. Empty for the data source's own. On PostgreSQL, schemas.
    pub databases: String,
    /// With commas between them: names, ranges such as `orders_[00-99]`, `orders_[*]` for any
    /// number, and patterns with `*` and `?`.
    pub tables: String,
}

/// Shards that become one table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShardGroup {
    /// Its name in the warehouse.
    pub target: String,
    pub sets: Vec<ShardSet>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Shard {
    pub source: String,
    pub database: String,
    pub table: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FoundShard {
    pub shard: Shard,
    /// The source's estimate.
    pub rows: Option<u64>,
    /// How its shape differs from that of most, or why it can't be read.
    pub misfit: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FoundGroup {
    pub group: ShardGroup,
    pub shards: Vec<FoundShard>,
    /// Those of the merged table, the origin columns first. Empty if no shard can be read.
    pub columns: Vec<SourceColumn>,
    /// Tables and databases that it names and that don't exist.
    pub missing: Vec<String>,
}

impl Shard {
    /// Its values of the origin columns.
    pub fn origin(&self) -> [&str; 3] {
        [&self.source, &self.database, &self.table]
    }

    /// Those values as one text.
    pub fn key(&self) -> String {
        self.origin().join("/")
    }

    pub fn name(&self) -> SourceTable {
        SourceTable { database: self.database.clone(), table: self.table.clone() }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}.{}", self.source, self.database, self.table)
    }
}

impl ShardSet {
    /// Reads `[SOURCE:][DATABASES.]TABLES`, as it is displayed.
    pub fn parse(text: &str) -> Self {
        fn split(text: &str, mark: char) -> (&str, &str) {
            let is_free = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
            let at = text.match_indices(mark).map(|(at, _)| at).take(64).find(is_free);
            at.map_or(("", text), |at| (&text[..at], &text[at + 1..]))
        }
        let (source, rest) = split(text, ':');
        let (databases, tables) = split(rest, '.');
        let [source, databases, tables] = [source, databases, tables].map(|it| it.trim().into());
        Self { source, databases, tables }
    }

    /// Its data source, where `own` is that of the job or the stream.
    pub fn source_or<'a>(&'a self, own: &'a str) -> &'a str {
        if self.source.is_empty() { own } else { &self.source }
    }
}

impl fmt::Display for ShardSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (part, mark) in [(&self.source, ':'), (&self.databases, '.')] {
            if !part.is_empty() {
                write!(f, "{part}{mark}")?;
            }
        }
        f.write_str(&self.tables)
    }
}

impl ShardGroup {
    /// Checks all that needs no source, and folds its name to lower case.
    pub fn checked(mut self) -> Result<Self> {
        self.target = self.target.trim().to_lowercase();
        crate::names::check_table(&self.target)
            .and(crate::names::check_table(&Facet::History.name(&self.target)))
            .map_err(|problem| problem.field("target"))?;
        check_sets(&self.sets).map_err(|problem| problem.within("sets"))?;
        Ok(self)
    }

    /// What stands for it where a table's name at the source is expected.
    pub fn name(&self) -> SourceTable {
        SourceTable { database: String::new(), table: self.target.clone() }
    }
}

/// A problem's field is a path inside the list, such as `0.tables`.
pub fn check_sets(sets: &[ShardSet]) -> Result<()> {
    Matcher::new(sets, "").map(drop)
}

/// Checks each group, and that no two have one name. A problem's field is such as `0.target`.
pub fn checked_groups(groups: Vec<ShardGroup>) -> Result<Vec<ShardGroup>> {
    if sources("", groups.iter().flat_map(|group| &group.sets)).len() > MAX_SHARD_SOURCES {
        let message = format!("Shards come from at most {MAX_SHARD_SOURCES} data sources.");
        return Err(Problem::invalid(message));
    }
    let (mut targets, mut listed) = (HashSet::new(), 0);
    let check = |(index, group): (usize, ShardGroup)| {
        let group = group.checked().map_err(|problem| problem.within(&index.to_string()))?;
        listed += Matcher::new(&group.sets, "")?.listed();
        if listed > MAX_LISTED {
            let message =
                format!("The groups name more than {} tables.", grouped(MAX_LISTED as u64));
            return Err(Problem::invalid(message).fix("Write [*] in place of the ranges."));
        }
        if targets.insert(group.target.clone()) {
            return Ok(group);
        }
        Err(Problem::invalid(format!("Two groups of shards are named `{}`.", group.target))
            .fix("Join them, or rename one.")
            .field(format!("{index}.target")))
    };
    groups.into_iter().enumerate().map(check).collect()
}

/// `own`, and then each other data source that the sets name, once.
pub fn sources<'a>(own: &'a str, sets: impl IntoIterator<Item = &'a ShardSet>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    let all = [own].into_iter().chain(sets.into_iter().map(|set| set.source_or(own)));
    all.filter(|name| seen.insert(name.to_ascii_lowercase())).collect()
}

/// The origin columns of shards that have `columns`. Without a key there, they are none either.
pub fn origin_columns(columns: &[SourceColumn]) -> [SourceColumn; 3] {
    let primary_key = columns.iter().any(|column| column.primary_key);
    ORIGIN_COLUMNS.map(|name| SourceColumn {
        primary_key,
        comment: format!("The {} that the row is from", name.trim_start_matches("shard_")),
        ..SourceColumn::new(name, "origin", ColumnType::String)
    })
}

endpoints! {
    /// Asks databases for their shards, and compares the shards' shapes. Changes nothing.
    Post "/workspaces/{workspace}/envs/{env}/sources/{source}/shards" for ByEnv(WriteData);
    FindShards {
        workspace: String,
        env: Env,
        source: String,
        /// More data sources to search, when groups are proposed.
        #[serde(default)]
        others: Vec<String>,
        /// The groups to look at. Without any, groups are proposed from the tables' names.
        #[serde(default)]
        groups: Vec<ShardGroup>,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Vec<FoundGroup>;
}
