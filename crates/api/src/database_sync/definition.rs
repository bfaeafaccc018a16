//! Which tables a whole-database sync copies, and by which rules.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result, names,
    params::{Params, expand_text},
    shards::{self, ShardGroup},
    stream::{TableChoice, TablePattern},
    sync::DEFAULT_OVERLAP_SECONDS,
    table::{Column, ColumnType, PartitionPart, TableDefinition},
    words::grouped,
};

pub const MAX_DATABASE_TABLES: usize = 10_000;
pub const MAX_CONNECTIONS: u32 = 32;
pub const DEFAULT_NAMING: &str = "{table}";
/// That of the cursor which an increment keeps on each table.
pub const CURSOR_NAME: &str = "database-sync";
const MAX_PATTERNS: usize = 1000;
const MAX_CURSOR_COLUMNS: usize = 32;
const MAX_OVERLAP_SECONDS: u64 = 365 * 24 * 60 * 60;

/// It may be saved half filled in; it is checked when it runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseSync {
    /// A MySQL or PostgreSQL data source, or one whose connector lists tables.
    pub source: String,
    /// These come before the patterns, and may be views.
    pub tables: Vec<TableChoice>,
    /// A pattern's database may have wildcards too. No pattern takes a view or a group's shard.
    pub patterns: Vec<TablePattern>,
    pub shards: Vec<ShardGroup>,
    /// A table's name in the warehouse, from `{table}`, `{database}` and `{source}`.
    pub naming: String,
    /// Every table gets these partition columns, and a run writes this partition.
    pub partition: Vec<PartitionPart>,
    /// For the tables that it creates.
    pub lifecycle_days: Option<u32>,
    /// Unless set, each run replaces all rows.
    pub increment: Option<IncrementRule>,
    /// The most that are open to a data source at once.
    pub connections: u32,
    /// Takes over a warehouse table that holds rows from elsewhere. Otherwise that is refused.
    pub replace_existing: bool,
    /// Reads MySQL's `0000-00-00` as NULL.
    pub zero_dates_as_null: bool,
}

/// Later runs read the rows that have changed, and merge them by each table's key. A table without
/// a key or without one of the columns is loaded whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IncrementRule {
    /// Such as `updated_at`. A table's cursor is the first of these that it has.
    pub columns: Vec<String>,
    /// How far behind a time cursor a run starts, for transactions that commit late.
    pub overlap_seconds: u64,
    /// The first run only sets the cursors, and loads none of the rows that are there.
    pub changes_only: bool,
}

impl Default for IncrementRule {
    fn default() -> Self {
        Self { columns: Vec::new(), overlap_seconds: DEFAULT_OVERLAP_SECONDS, changes_only: false }
    }
}

impl Default for DatabaseSync {
    fn default() -> Self {
        Self {
            source: String::new(),
            tables: Vec::new(),
            patterns: Vec::new(),
            shards: Vec::new(),
            naming: DEFAULT_NAMING.into(),
            partition: Vec::new(),
            lifecycle_days: None,
            increment: None,
            connections: 4,
            replace_existing: false,
            zero_dates_as_null: false,
        }
    }
}

impl DatabaseSync {
    /// Checks all that needs no source, and folds the warehouse's names to lower case.
    pub fn checked(mut self) -> Result<Self> {
        self.source = self.source.trim().into();
        if self.source.is_empty() {
            return refuse("source", "The sync needs a data source.".into());
        }
        if !(1..=MAX_CONNECTIONS).contains(&self.connections) {
            return refuse(
                "connections",
                format!("A sync has 1 to {MAX_CONNECTIONS} connections."),
            );
        }
        self.check_choices()?;
        self.shards = shards::checked_groups(self.shards).map_err(|it| it.within("shards"))?;
        self.check_naming()?;
        self.check_storage()?;
        if let Some(rule) = &mut self.increment {
            rule.check().map_err(|problem| problem.within("increment"))?;
        }
        self.check_distinct()?;
        Ok(self)
    }

    /// The sync with its `${name}` parameters filled in.
    pub fn expand(mut self, params: &Params) -> Result<Self> {
        for part in &mut self.partition {
            part.value = expand_text(&part.value, params).map_err(|it| it.field("partition"))?;
        }
        Ok(self)
    }

    /// Its own data source, and then those of its shards.
    pub fn sources(&self) -> Vec<&str> {
        shards::sources(&self.source, self.shards.iter().flat_map(|group| &group.sets))
    }

    /// The warehouse tables that are known without asking the source.
    pub fn named_targets(&self) -> impl Iterator<Item = String> {
        let tables = self.tables.iter().filter_map(|choice| self.named_target(choice));
        tables.chain(self.shards.iter().map(|group| group.target.trim().to_lowercase()))
    }

    /// As a node's code: only what differs from the defaults.
    pub fn to_json(&self) -> String {
        let (mut own, usual) = (serde_json::json!(self), serde_json::json!(Self::default()));
        if let Some(fields) = own.as_object_mut() {
            fields.retain(|name, value| usual.get(name) != Some(value));
        }
        format!("{own:#}")
    }

    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| {
            Problem::invalid(format!("The JSON is not a whole-database sync: {error}."))
                .fix(r#"The smallest is {"source": "shop", "patterns": [{"pattern": "*"}]}."#)
        })
    }

    pub(super) fn partition_columns(&self) -> Vec<Column> {
        let level = |part: &PartitionPart| Column::new(&part.column, ColumnType::String);
        self.partition.iter().map(level).collect()
    }

    fn check_choices(&mut self) -> Result<()> {
        let chosen = self.tables.len() + self.patterns.len() + self.shards.len();
        if !(1..=MAX_DATABASE_TABLES).contains(&chosen) {
            let most = grouped(MAX_DATABASE_TABLES as u64);
            return refuse("tables", format!("A sync has 1 to {most} tables, patterns or groups."));
        }
        if self.patterns.len().max(self.shards.len()) > MAX_PATTERNS {
            let most = grouped(MAX_PATTERNS as u64);
            return refuse("patterns", format!("A sync has at most {most} patterns or groups."));
        }
        for (index, choice) in self.tables.iter_mut().enumerate() {
            choice.check().map_err(|problem| problem.within(&format!("tables.{index}")))?;
        }
        for (index, pattern) in self.patterns.iter_mut().enumerate() {
            pattern.check().map_err(|problem| problem.within(&format!("patterns.{index}")))?;
        }
        Ok(())
    }

    fn check_naming(&mut self) -> Result<()> {
        self.naming = self.naming.trim().to_lowercase();
        let example = self.spelled("a", "b").replace('-', "_");
        if self.naming.contains(DEFAULT_NAMING)
            && self.naming.len() <= names::MAX_NAME_CHARS
            && names::check_table(&example).is_ok()
        {
            return Ok(());
        }
        Err(Problem::invalid("The naming rule gives no table's name.")
            .fix("Write {table}, with any letters, digits, _, {database} and {source} around it.")
            .field("naming"))
    }

    /// A table with one column of its own shows whether the others could be made.
    fn check_storage(&mut self) -> Result<()> {
        let example = TableDefinition {
            name: "example".into(),
            columns: vec![Column::new("_", ColumnType::String)],
            partition_columns: self.partition_columns(),
            lifecycle_days: self.lifecycle_days,
            ..TableDefinition::default()
        };
        let example = example.checked().map_err(|problem| match problem.field.as_deref() {
            Some("lifecycle_days") => problem,
            _ => problem.field("partition"),
        })?;
        for (part, level) in self.partition.iter_mut().zip(example.partition_columns) {
            level.partition_value(&part.value).map_err(|problem| problem.field("partition"))?;
            part.column = level.name;
        }
        Ok(())
    }

    fn check_distinct(&self) -> Result<()> {
        let groups = self.shards.iter().map(|it| (it.target.clone(), "a group of shards".into()));
        let mut taken: HashMap<String, String> = groups.collect();
        for (index, choice) in self.tables.iter().enumerate() {
            let name = format!("`{}`", choice.table);
            let Some(target) = self.named_target(choice) else { continue };
            if let Some(other) = taken.insert(target.clone(), name.clone()) {
                return Err(super::picks::shared_target(&name, &other, &target)
                    .field(format!("tables.{index}.target")));
            }
        }
        Ok(())
    }
}

impl IncrementRule {
    fn check(&mut self) -> Result<()> {
        self.columns.iter_mut().for_each(|name| *name = name.trim().into());
        self.columns.retain(|name| !name.is_empty());
        if !(1..=MAX_CURSOR_COLUMNS).contains(&self.columns.len()) {
            return Err(Problem::invalid(format!(
                "An increment names 1 to {MAX_CURSOR_COLUMNS} cursor columns."
            ))
            .fix("Name those that tell when a row last changed, such as updated_at.")
            .field("columns"));
        }
        if self.overlap_seconds > MAX_OVERLAP_SECONDS {
            return refuse("overlap_seconds", "The overlap is at most 365 days.".into());
        }
        Ok(())
    }
}

fn refuse<T>(field: &str, message: String) -> Result<T> {
    Err(Problem::invalid(message).field(field))
}
