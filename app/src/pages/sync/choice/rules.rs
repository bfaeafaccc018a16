//! Changing which tables are chosen. `own` is the data source's database.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    database_sync::DatabaseSync,
    shards::{Matcher, ShardGroup},
    stream::{SourceCatalog, SourceTable, StreamDefinition, TableChoice, TablePattern},
};

/// Whether a pattern takes a table.
pub type Takes = fn(&TablePattern, &str, &SourceTable) -> bool;

/// The part of a stream or of a whole-database sync that names its tables.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    pub tables: Vec<TableChoice>,
    pub patterns: Vec<TablePattern>,
    pub shards: Vec<ShardGroup>,
}

/// Why a table is chosen.
#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    Named,
    Matched,
    /// With its group's name.
    Shard(String),
}

fn is_in(database: &str, own: &str, table: &SourceTable) -> bool {
    table.database == if database.is_empty() { own } else { database }
}

/// For a stream, whose patterns each keep to one database.
pub fn takes_within(pattern: &TablePattern, own: &str, table: &SourceTable) -> bool {
    is_in(&pattern.database, own, table) && pattern.matches(&table.table)
}

/// The data source's own database goes unnamed, since production's may have another name.
pub fn database_name(database: &str, own: &str) -> String {
    if database == own { String::new() } else { database.into() }
}

fn entry_for(own: &str, table: &SourceTable) -> TableChoice {
    let database = database_name(&table.database, own);
    TableChoice { database, table: table.table.clone(), ..TableChoice::default() }
}

impl Choice {
    pub fn of_stream(StreamDefinition { tables, patterns, shards, .. }: &StreamDefinition) -> Self {
        Self { tables: tables.clone(), patterns: patterns.clone(), shards: shards.clone() }
    }

    pub fn of_sync(DatabaseSync { tables, patterns, shards, .. }: &DatabaseSync) -> Self {
        Self { tables: tables.clone(), patterns: patterns.clone(), shards: shards.clone() }
    }

    pub fn put_in_stream(self, to: &mut StreamDefinition) {
        (to.tables, to.patterns, to.shards) = (self.tables, self.patterns, self.shards);
    }

    pub fn put_in_sync(self, to: &mut DatabaseSync) {
        (to.tables, to.patterns, to.shards) = (self.tables, self.patterns, self.shards);
    }

    /// Every table of the data source's own database, those to come too.
    pub fn everything() -> Self {
        let patterns = vec![TablePattern { pattern: "*".into(), ..TablePattern::default() }];
        Self { patterns, ..Self::default() }
    }

    pub fn reasons(
        &self,
        source: &str,
        SourceCatalog { own, tables }: &SourceCatalog,
        takes: Takes,
    ) -> HashMap<SourceTable, Reason> {
        let full_name = |it: &TableChoice| SourceTable {
            database: if it.database.is_empty() { own } else { &it.database }.clone(),
            table: it.table.clone(),
        };
        let named: HashSet<_> = self.tables.iter().map(full_name).collect();
        let matcher =
            |it: &ShardGroup| Some((Matcher::new(&it.sets, source).ok()?, it.target.clone()));
        let groups: Vec<_> = self.shards.iter().filter_map(matcher).collect();
        let reason = |name: &SourceTable| {
            if named.contains(name) {
                return Some(Reason::Named);
            }
            let group = groups.iter().find(|(group, _)| group.matches(source, own, name));
            let is_matched = || self.patterns.iter().any(|it| takes(it, own, name));
            let shard = group.map(|(_, target)| Reason::Shard(target.clone()));
            shard.or_else(|| is_matched().then_some(Reason::Matched))
        };
        tables.iter().filter_map(|it| Some((it.name.clone(), reason(&it.name)?))).collect()
    }

    pub fn position(&self, own: &str, table: &SourceTable) -> Option<usize> {
        self.tables.iter().position(|it| it.table == table.table && is_in(&it.database, own, table))
    }

    /// Adds a table that is not chosen yet.
    pub fn take_in(&mut self, own: &str, table: &SourceTable, takes: Takes) {
        let full = table.to_string();
        for pattern in &mut self.patterns {
            let is_its_own = is_in(&pattern.database, own, table);
            pattern.except.retain(|name| *name != full && !(is_its_own && *name == table.table));
        }
        if !self.patterns.iter().any(|pattern| takes(pattern, own, table)) {
            self.tables.push(entry_for(own, table));
        }
    }

    /// `table` may also stand for a group of shards.
    pub fn leave_out(&mut self, own: &str, table: &SourceTable, takes: Takes) {
        self.shards.retain(|group| group.name() != *table);
        self.tables.retain(|it| it.table != table.table || !is_in(&it.database, own, table));
        for pattern in self.patterns.iter_mut().filter(|it| takes(it, own, table)) {
            // A pattern over several databases keeps the table's namesakes.
            let is_its_own = is_in(&pattern.database, own, table);
            pattern.except.push(if is_its_own { table.table.clone() } else { table.to_string() });
        }
    }

    /// A table's own entry. One that a pattern has matched is given one, and keeps its `target`.
    pub fn entry(&mut self, own: &str, table: &SourceTable, target: &str) -> &mut TableChoice {
        let at = self.position(own, table).unwrap_or_else(|| {
            self.tables.push(TableChoice { target: Some(target.into()), ..entry_for(own, table) });
            self.tables.len() - 1
        });
        &mut self.tables[at]
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::{database_sync::pattern_takes, shards::ShardSet, stream::ListedTable};

    use super::*;

    fn known() -> [SourceTable; 3] {
        [("shop", "orders"), ("shop", "order_items"), ("crm", "orders")]
            .map(|(database, table)| SourceTable { database: database.into(), table: table.into() })
    }

    #[test]
    fn a_tick_changes_one_table_whatever_rule_has_it() {
        let known = known();
        let pattern =
            TablePattern { pattern: "order*".into(), prefix: "ods_".into(), ..Default::default() };
        let mut choice = Choice { patterns: vec![pattern], ..Default::default() };
        let targets = |choice: &Choice| {
            let mut definition = StreamDefinition::default();
            choice.clone().put_in_stream(&mut definition);
            Vec::from_iter(definition.select("shop", &known).into_iter().map(|it| it.target))
        };

        choice.take_in("shop", &known[2], takes_within);
        choice.leave_out("shop", &known[0], takes_within);
        assert_eq!(targets(&choice), ["orders", "ods_order_items"]);

        choice.take_in("shop", &known[0], takes_within);
        choice.leave_out("shop", &known[2], takes_within);
        assert_eq!(targets(&choice), ["ods_orders", "ods_order_items"]);

        choice.entry("shop", &known[1], "ods_order_items").exclude.push("note".into());
        assert_eq!(targets(&choice), ["ods_order_items", "ods_orders"]);
    }

    #[test]
    fn a_table_is_left_out_without_its_namesakes_and_a_shard_goes_to_its_group() {
        let known = known();
        let tables = known.iter().map(|name| ListedTable { name: name.clone(), rows: None });
        let catalog = SourceCatalog { own: "shop".into(), tables: tables.collect() };
        let mut choice = Choice::everything();
        choice.patterns[0].database = "*".into();
        choice
            .shards
            .push(ShardGroup { target: "items".into(), sets: vec![ShardSet::parse("*_items")] });
        choice.leave_out("shop", &known[2], pattern_takes);
        let reasons = choice.reasons("db", &catalog, pattern_takes);
        assert_eq!(
            known.each_ref().map(|name| reasons.get(name).cloned()),
            [Some(Reason::Matched), Some(Reason::Shard("items".into())), None]
        );
    }
}
