//! Which tables are a group's shards.

use std::collections::{BTreeMap, HashSet};

use super::{
    MAX_SHARD_SETS, MAX_SHARD_SOURCES, MAX_SHARDS, Names, Shard, ShardSet, names::too_many,
};
use crate::{
    Problem, Result,
    stream::{SourceCatalog, SourceTable},
};

/// Each data source's name and tables.
pub type Catalogs = [(String, SourceCatalog)];

/// Sets of shards, parsed.
pub struct Matcher(Vec<Set>);

struct Set {
    source: String,
    /// Absent for the data source's own.
    databases: Option<Names>,
    tables: Names,
}

#[derive(Debug, Default, PartialEq)]
pub struct Resolved {
    /// Each with the source's estimate of its rows.
    pub shards: BTreeMap<Shard, Option<u64>>,
    /// A listed table that none of its set's databases has, or a listed database that has none of
    /// the tables.
    pub missing: Vec<String>,
}

impl Set {
    fn matches(&self, own: &str, table: &SourceTable) -> bool {
        let databases = self.databases.as_ref();
        databases.map_or(table.database == own, |names| names.matches(&table.database))
            && self.tables.matches(&table.table)
    }
}

impl Matcher {
    /// `own` is the data source of the job or the stream. A problem's field is such as `0.tables`.
    pub fn new(sets: &[ShardSet], own: &str) -> Result<Self> {
        if !(1..=MAX_SHARD_SETS).contains(&sets.len()) {
            return Err(Problem::invalid(format!("Shards come in 1 to {MAX_SHARD_SETS} sets.")));
        }
        if super::sources(own, sets).len() > MAX_SHARD_SOURCES {
            let message = format!("Shards come from at most {MAX_SHARD_SOURCES} data sources.");
            return Err(Problem::invalid(message));
        }
        let mut listed = 0;
        let parse = |(index, set): (usize, &ShardSet)| {
            let names = |text: &str, field| {
                Names::parse(text).map_err(|problem| problem.field(format!("{index}.{field}")))
            };
            let tables = names(&set.tables, "tables")?;
            let databases = Some(set.databases.trim()).filter(|text| !text.is_empty());
            let databases = databases.map(|text| names(text, "databases")).transpose()?;
            listed +=
                tables.listed().len().max(databases.as_ref().map_or(0, |it| it.listed().len()));
            if listed > MAX_SHARDS {
                return Err(too_many().field(format!("{index}.tables")));
            }
            Ok(Set { source: set.source_or(own).into(), databases, tables })
        };
        sets.iter().enumerate().map(parse).collect::<Result<_>>().map(Self)
    }

    /// How many names its lists and ranges come to.
    pub(super) fn listed(&self) -> usize {
        let lists = self.0.iter().flat_map(|set| set.databases.iter().chain([&set.tables]));
        lists.map(|names| names.listed().len()).sum()
    }

    /// Whether a table of `source`, whose own database is `own`, is a shard.
    pub fn matches(&self, source: &str, own: &str, table: &SourceTable) -> bool {
        self.0.iter().any(|set| set.source.eq_ignore_ascii_case(source) && set.matches(own, table))
    }

    /// A table that several sets match is one shard.
    pub fn resolve(&self, catalogs: &Catalogs) -> Result<Resolved> {
        let mut resolved = Resolved::default();
        for set in &self.0 {
            let found = catalogs.iter().find(|(name, _)| name.eq_ignore_ascii_case(&set.source));
            let (source, catalog) =
                found.ok_or_else(|| Problem::not_found("data source", &set.source))?;
            let (mut databases, mut tables) = (HashSet::new(), HashSet::new());
            for listed in catalog.tables.iter().filter(|it| set.matches(&catalog.own, &it.name)) {
                databases.insert(&listed.name.database);
                tables.insert(&listed.name.table);
                let SourceTable { database, table } = listed.name.clone();
                resolved
                    .shards
                    .insert(Shard { source: source.clone(), database, table }, listed.rows);
            }
            let listed = set.databases.iter().flat_map(Names::listed);
            let empty =
                listed.filter(|it| !databases.contains(it)).map(|it| format!("{source}:{it}.*"));
            let absent = set.tables.listed().iter().filter(|it| !tables.contains(it));
            resolved.missing.extend(absent.map(|it| format!("{source}:{it}")).chain(empty));
            if resolved.shards.len() > MAX_SHARDS {
                return Err(too_many());
            }
        }
        Ok(resolved)
    }
}
