//! What a stream captures, and how.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Delivery, delivery};
use crate::{
    Problem, Result,
    capture::{Facet, LogPartition},
    connector::FormValues,
    group::{DEFAULT_GROUP, chosen},
    names,
    shards::{self, Matcher, ShardGroup, ShardSet},
    table::TableDefinition,
    words::grouped,
};

pub const MAX_STREAM_TABLES: usize = 2000;
pub const MAX_COPY_READERS: u32 = 16;

/// A table at the source. On PostgreSQL, `database` is a schema.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct SourceTable {
    pub database: String,
    pub table: String,
}

impl fmt::Display for SourceTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.database.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.database, self.table)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableChoice {
    /// Empty for the data source's own, which may differ between the environments.
    pub database: String,
    pub table: String,
    /// Its name in the warehouse. Unless set, made from the source's.
    pub target: Option<String>,
    /// Columns that are left out.
    pub exclude: Vec<String>,
}

/// Every table whose name matches, those created later too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TablePattern {
    /// Empty for the data source's own.
    pub database: String,
    /// `*` stands for any text, and `?` for one character.
    pub pattern: String,
    /// Put before each table's name in the warehouse.
    pub prefix: String,
    /// Tables that are left out.
    pub except: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StreamDefinition {
    /// A MySQL or PostgreSQL data source, or one whose connector can be followed.
    pub source: String,
    /// What that connector asks.
    #[serde(skip_serializing_if = "FormValues::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, crate::connector::FormValue>)]
    pub settings: FormValues,
    /// These come before the patterns.
    pub tables: Vec<TableChoice>,
    pub patterns: Vec<TablePattern>,
    /// Each group becomes one table. No pattern takes its shards.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardGroup>,
    /// Where its changes go besides the warehouse.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deliveries: Vec<Delivery>,
    /// The resource group that it runs in: `default` unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// A table keeps the one that it was created with.
    pub partition_by: LogPartition,
    /// Skips the first snapshot, so that a table holds only the rows that have changed since.
    pub changes_only: bool,
    /// How many connections read a snapshot.
    pub copy_readers: u32,
    pub copy_rows_per_second: Option<u64>,
    /// Stores a value that its type can't hold, such as the date `0000-00-00`, as NULL and counts
    /// it. Otherwise it stops its table.
    pub unfit_as_null: bool,
    /// For ever unless set.
    pub history_days: Option<u32>,
    /// Keeps a workflow that writes each midnight's state into a `dt` partition.
    pub daily_snapshot: bool,
    pub alert_lag_seconds: u64,
    /// How much log the source may hold back for the stream before an alert.
    pub alert_retained_bytes: u64,
}

impl Default for StreamDefinition {
    fn default() -> Self {
        Self {
            source: String::new(),
            settings: FormValues::new(),
            tables: Vec::new(),
            patterns: Vec::new(),
            shards: Vec::new(),
            deliveries: Vec::new(),
            group: None,
            partition_by: LogPartition::default(),
            changes_only: false,
            copy_readers: 4,
            copy_rows_per_second: None,
            unfit_as_null: false,
            history_days: None,
            daily_snapshot: false,
            alert_lag_seconds: 300,
            alert_retained_bytes: 10_000_000_000,
        }
    }
}

/// One table that a definition captures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Selection {
    pub from: SourceTable,
    pub target: String,
    pub exclude: Vec<String>,
    /// If there are any, the table is their merger, and `from` only names it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardSet>,
}

impl TableChoice {
    pub fn target_name(&self) -> String {
        self.target.clone().unwrap_or_else(|| default_target(&self.table))
    }

    /// Also folds its target to lower case.
    pub(crate) fn check(&mut self) -> Result<()> {
        if self.table.is_empty() {
            return Err(Problem::invalid("The table needs a name.").field("table"));
        }
        let target = self.target.take().map(|name| name.trim().to_lowercase());
        self.target = target.filter(|name| !name.is_empty());
        names::check_table(&self.target_name()).map_err(|problem| problem.field("target"))
    }
}

impl TablePattern {
    pub fn matches(&self, table: &str) -> bool {
        !is_working_copy(table)
            && !self.except.iter().any(|left_out| left_out == table)
            && wildcard_matches(&self.pattern, table)
    }

    /// Also folds its prefix to lower case.
    pub(crate) fn check(&mut self) -> Result<()> {
        let most = names::MAX_NAME_CHARS;
        if !(1..=most).contains(&self.pattern.chars().count())
            || self.database.chars().count() > most
        {
            let message = format!("A pattern has 1 to {most} characters.");
            return Err(Problem::invalid(message).field("pattern"));
        }
        self.prefix = self.prefix.trim().to_lowercase();
        if self.prefix.is_empty() {
            return Ok(());
        }
        names::check_table(&self.prefix).map_err(|problem| problem.field("prefix"))
    }
}

impl StreamDefinition {
    /// Checks all that needs no source, and folds the warehouse's names to lower case.
    pub fn checked(mut self) -> Result<Self> {
        let refuse = |field: &str, message: &str| Err(Problem::invalid(message).field(field));
        self.source = self.source.trim().into();
        if self.source.is_empty() {
            return refuse("source", "The stream needs a data source.");
        }
        self.group = Some(chosen(self.group.as_deref())).filter(|name| name != DEFAULT_GROUP);
        let choices = self.tables.len() + self.patterns.len() + self.shards.len();
        if !(1..=MAX_STREAM_TABLES).contains(&choices) {
            let most = grouped(MAX_STREAM_TABLES as u64);
            return refuse("tables", &format!("A stream has 1 to {most} tables or patterns."));
        }
        for (index, choice) in self.tables.iter_mut().enumerate() {
            choice.check().map_err(|problem| problem.within(&format!("tables.{index}")))?;
            names::check_table(&Facet::History.name(&choice.target_name()))
                .map_err(|problem| problem.field(format!("tables.{index}.target")))?;
        }
        for (index, pattern) in self.patterns.iter_mut().enumerate() {
            pattern.check().map_err(|problem| problem.within(&format!("patterns.{index}")))?;
        }
        self.shards = shards::checked_groups(self.shards).map_err(|it| it.within("shards"))?;
        delivery::check_all(&mut self.deliveries)?;
        if !(1..=MAX_COPY_READERS).contains(&self.copy_readers) {
            let message = format!("A snapshot has 1 to {MAX_COPY_READERS} readers.");
            return refuse("copy_readers", &message);
        }
        if self.copy_rows_per_second == Some(0) {
            return refuse("copy_rows_per_second", "The rate is at least 1 row a second.");
        }
        if self.history_days.is_some_and(|days| !(1..=36_500).contains(&days)) {
            return refuse("history_days", "History is kept for 1 to 36,500 days, or for ever.");
        }
        if !(1..=31_536_000).contains(&self.alert_lag_seconds) {
            return refuse("alert_lag_seconds", "The lag for an alert is 1 second to 365 days.");
        }
        if self.changes_only && self.daily_snapshot {
            return Err(Problem::invalid("A daily snapshot needs the whole table.")
                .fix("Capture the existing rows too, or do without the daily snapshot.")
                .field("daily_snapshot"));
        }
        Ok(self)
    }

    pub fn delivers_to(&self, source: &str) -> bool {
        self.deliveries.iter().any(|delivery| delivery.is_to(source))
    }

    /// The tables to capture, each once: all that are named, and those of `known` that a pattern
    /// matches. `own` is the data source's database.
    pub fn select(&self, own: &str, known: &[SourceTable]) -> Vec<Selection> {
        let database = |named: &str| if named.is_empty() { own } else { named }.to_owned();
        let named = self.tables.iter().map(|choice| Selection {
            from: SourceTable { database: database(&choice.database), table: choice.table.clone() },
            target: choice.target_name(),
            exclude: choice.exclude.clone(),
            shards: Vec::new(),
        });
        let merged = self.shards.iter().map(|group| Selection {
            from: group.name(),
            target: group.target.clone(),
            exclude: Vec::new(),
            shards: group.sets.clone(),
        });
        let groups = self.shards.iter().filter_map(|it| Matcher::new(&it.sets, &self.source).ok());
        let groups = Vec::from_iter(groups);
        let is_whole = |it: &&SourceTable| !groups.iter().any(|g| g.matches(&self.source, own, it));
        let known = Vec::from_iter(known.iter().filter(is_whole).cloned());
        let matched = self.patterns.iter().flat_map(|pattern| {
            let within = database(&pattern.database);
            let fits = move |it: &&SourceTable| it.database == within && pattern.matches(&it.table);
            known.iter().filter(fits).map(|from| Selection {
                from: from.clone(),
                target: format!("{}{}", pattern.prefix, default_target(&from.table)),
                exclude: Vec::new(),
                shards: Vec::new(),
            })
        });
        let mut seen = HashSet::new();
        let all = named.chain(merged).chain(matched);
        all.filter(|selection| seen.insert(selection.from.clone())).collect()
    }

    /// If it has shards, the data sources whose logs it follows, its own first.
    pub fn shard_sources(&self) -> Vec<&str> {
        match self.shards.is_empty() {
            true => Vec::new(),
            false => shards::sources(&self.source, self.shards.iter().flat_map(|it| &it.sets)),
        }
    }

    pub fn follows(&self, source: &str) -> bool {
        let mut all = self.shard_sources().into_iter().chain([self.source.as_str()]);
        all.any(|name| name.eq_ignore_ascii_case(source))
    }
}

/// The warehouse's name for a source's table.
pub fn default_target(table: &str) -> String {
    // Dots and slashes would have the name taken for a file's path.
    TableDefinition::from_source(&table.replace(['.', '/', '\\'], "_"), &[]).name
}

/// Whether gh-ost or pt-online-schema-change would give a table of its own this name.
pub fn is_working_copy(table: &str) -> bool {
    const ENDINGS: [&str; 6] = ["_gho", "_ghc", "_ghk", "_del", "_new", "_old"];
    table.starts_with('_') && ENDINGS.iter().any(|ending| table.ends_with(ending))
}

pub(crate) fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    // Whether the pattern so far matches the text's first so many characters.
    let mut matched: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..matched.len()).for_each(|length| matched[length] |= matched[length - 1]);
            continue;
        }
        for (index, &found) in text.iter().enumerate().rev() {
            matched[index + 1] = matched[index] && (wanted == '?' || wanted == found);
        }
        matched[0] = false;
    }
    matched[text.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_and_no_working_copy() {
        for (pattern, table, expected) in [
            ("order*", "orders", true),
            ("order*", "old_orders", false),
            ("t_?", "t_1", true),
            ("t_?", "t_12", false),
            ("*a*b", "xaab", true),
            ("*", "_orders_gho", false),
            ("*", "_orders_new", false),
            ("*", "orders_new", true),
        ] {
            let rule = TablePattern { pattern: pattern.into(), ..TablePattern::default() };
            assert_eq!(rule.matches(table), expected, "{pattern} and {table}");
        }
    }

    #[test]
    fn a_named_table_overrules_a_pattern() {
        let definition = StreamDefinition {
            tables: vec![TableChoice {
                table: "Order.Items".into(),
                exclude: vec!["note".into()],
                ..TableChoice::default()
            }],
            patterns: vec![TablePattern {
                pattern: "*".into(),
                prefix: "ods_".into(),
                except: vec!["audit".into()],
                ..TablePattern::default()
            }],
            ..StreamDefinition::default()
        };
        let known =
            [("shop", "Order.Items"), ("shop", "users"), ("shop", "audit"), ("crm", "a")].map(
                |(database, table)| SourceTable { database: database.into(), table: table.into() },
            );
        let targets = definition.select("shop", &known).into_iter().map(|it| it.target);
        assert_eq!(Vec::from_iter(targets), ["order_items", "ods_users"]);
    }
}
