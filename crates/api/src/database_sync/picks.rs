//! From a source's list of tables to those that a sync copies, and their names in the warehouse.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DatabaseSync, MAX_DATABASE_TABLES};
use crate::{
    Problem, ProblemKind, Result,
    shards::{Matcher, ShardSet},
    stream::{
        SourceCatalog, SourceTable, TableChoice, TablePattern, default_target, is_working_copy,
        wildcard_matches,
    },
    words::{grouped, joined},
};

/// Where a warehouse table's rows come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CopyOrigin {
    /// Its database is empty if it is the data source's own.
    Table(SourceTable),
    Shards(Vec<ShardSet>),
}

/// One table to copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Pick {
    pub origin: CopyOrigin,
    pub target: String,
    pub exclude: Vec<String>,
    /// The source's estimate.
    pub rows: Option<u64>,
    /// Why it can't have that name, whatever the warehouse holds.
    pub refusal: Option<Problem>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Picks {
    pub tables: Vec<Pick>,
    /// One for each pattern or exception that matches no table.
    pub unmatched: Vec<Problem>,
    /// The tables that a pattern has passed over, since they are named like working copies.
    pub working_copies: Vec<SourceTable>,
}

impl Pick {
    /// For people, such as `orders` or `crm.leads`.
    pub fn label(&self) -> String {
        match &self.origin {
            CopyOrigin::Table(name) if name.database.is_empty() => name.table.clone(),
            CopyOrigin::Table(name) => name.to_string(),
            CopyOrigin::Shards(sets) => match &sets[..] {
                [first, _, _, ..] => format!("{first} and {} more sets", sets.len() - 1),
                few => joined(few, "and"),
            },
        }
    }

    /// The refusal of a table whose name in the warehouse is also that of `other`.
    pub fn clash_with(&self, other: &Self) -> Problem {
        shared_target(&format!("`{}`", self.label()), &format!("`{}`", other.label()), &self.target)
    }
}

pub(super) fn shared_target(one: &str, other: &str, target: &str) -> Problem {
    Problem::conflict(format!("{one} would share the warehouse table `{target}` with {other}."))
        .fix("Give one of them a name of its own, leave one out, or put {database} in the naming rule.")
}

impl DatabaseSync {
    /// Each table once: the groups, the tables that are named, and those that a pattern matches.
    /// Two of them may still want one name, which only the warehouse can settle.
    pub fn pick(&self, catalog: &SourceCatalog) -> Result<Picks> {
        let own = &catalog.own;
        let rows: HashMap<_, _> = catalog.tables.iter().map(|it| (&it.name, it.rows)).collect();
        let mut picks = Picks::default();
        let mut groups = Vec::new();
        for (index, group) in self.shards.iter().enumerate() {
            let matcher = Matcher::new(&group.sets, &self.source);
            groups.push(matcher.map_err(|it| it.within(&format!("shards.{index}.sets")))?);
            let (origin, target) = (CopyOrigin::Shards(group.sets.clone()), group.target.clone());
            picks.tables.push(Pick { origin, target, exclude: vec![], rows: None, refusal: None });
        }
        let is_shard =
            |name: &&SourceTable| groups.iter().any(|it| it.matches(&self.source, own, name));
        let mut seen: HashSet<_> = rows.keys().copied().filter(is_shard).cloned().collect();
        let table = |name: &SourceTable, given: Option<&String>, prefix: &str| {
            let database = if name.database == *own { "" } else { &name.database };
            let made = || self.target(&name.database, &name.table, prefix);
            Pick {
                origin: CopyOrigin::Table(SourceTable {
                    database: database.into(),
                    ..name.clone()
                }),
                target: given.cloned().unwrap_or_else(made),
                exclude: Vec::new(),
                rows: rows.get(name).copied().flatten(),
                refusal: unspellable(&name.table).filter(|_| given.is_none()),
            }
        };
        let mut named = HashSet::new();
        for (index, choice) in self.tables.iter().enumerate() {
            let database = if choice.database.is_empty() { own } else { &choice.database };
            let name = SourceTable { database: database.clone(), table: choice.table.clone() };
            if !named.insert(name.clone()) {
                let problem = Problem::invalid(format!("`{name}` is listed twice."));
                return Err(problem.fix("List it once.").field(format!("tables.{index}.table")));
            }
            let exclude = choice.exclude.clone();
            picks.tables.push(Pick { exclude, ..table(&name, choice.target.as_ref(), "") });
        }
        seen.extend(named);
        for (index, pattern) in self.patterns.iter().enumerate() {
            let names = catalog.tables.iter().map(|listed| &listed.name);
            let mut names = names.filter(|name| pattern_takes(pattern, own, name)).peekable();
            if names.peek().is_none() {
                picks.unmatched.push(unmatched(pattern, catalog, index));
            }
            picks.unmatched.extend(idle_exceptions(pattern, catalog, index));
            let new = names.filter(|&name| !seen.contains(name) && seen.insert(name.clone()));
            picks.tables.extend(new.map(|name| table(name, None, &pattern.prefix)));
        }
        let is_wanted = |name: &_| self.patterns.iter().any(|it| pattern_covers(it, own, name));
        let left = catalog.tables.iter().map(|it| &it.name).filter(|&name| !seen.contains(name));
        picks.working_copies =
            left.filter(|&it| is_working_copy(&it.table) && is_wanted(it)).cloned().collect();
        if picks.tables.len() > MAX_DATABASE_TABLES {
            let most = grouped(MAX_DATABASE_TABLES as u64);
            let message = format!("The patterns match more than {most} tables.");
            return Err(Problem::new(ProblemKind::TooLarge, message)
                .fix("Share them out among several syncs, or merge shards into groups.")
                .field("patterns"));
        }
        Ok(picks)
    }

    /// The names that its patterns may give to warehouse tables.
    pub fn open_targets(&self) -> Vec<TablePattern> {
        let of_pattern = |TablePattern { pattern, prefix, .. }: &TablePattern| {
            let loose = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '*' };
            let table = pattern.rsplit('.').next().unwrap_or_default();
            let name = format!("{prefix}{}", self.spelled("*", table)).to_lowercase();
            TablePattern { pattern: name.chars().map(loose).collect(), ..TablePattern::default() }
        };
        self.patterns.iter().map(of_pattern).collect()
    }

    /// Absent if it depends on which database is the data source's own.
    pub fn named_target(&self, choice: &TableChoice) -> Option<String> {
        let is_known = !choice.database.is_empty() || !self.naming.contains("{database}");
        let made = || is_known.then(|| self.target(&choice.database, &choice.table, ""));
        choice.target.as_ref().map(|name| name.trim().to_lowercase()).or_else(made)
    }

    fn target(&self, database: &str, table: &str, prefix: &str) -> String {
        default_target(&format!("{prefix}{}", self.spelled(database, table)))
    }

    /// The naming rule, filled in. A name that itself holds `{source}` stays as it is.
    pub(super) fn spelled(&self, database: &str, table: &str) -> String {
        let around =
            |part: &str| part.replace("{source}", &self.source).replace("{database}", database);
        Vec::from_iter(self.naming.split("{table}").map(around)).join(table)
    }
}

/// No wildcard takes the working copy of a schema change.
pub fn pattern_takes(pattern: &TablePattern, own: &str, name: &SourceTable) -> bool {
    !(is_working_copy(&name.table) && has_wildcard(&pattern.pattern))
        && pattern_covers(pattern, own, name)
}

/// A pattern or an exception with a dot is tried on `database.table` too.
fn pattern_covers(pattern: &TablePattern, own: &str, name: &SourceTable) -> bool {
    let is_within = match pattern.database.as_str() {
        "" => name.database == own,
        databases => wildcard_matches(databases, &name.database),
    };
    let full = name.to_string();
    let names_it = |text: &String| match has_wildcard(text) {
        true => {
            wildcard_matches(text, &name.table)
                || (text.contains('.') && wildcard_matches(text, &full))
        }
        false => *text == name.table || *text == full,
    };
    is_within && names_it(&pattern.pattern) && !pattern.except.iter().any(names_it)
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

fn unmatched(pattern: &TablePattern, catalog: &SourceCatalog, index: usize) -> Problem {
    let text = &pattern.pattern;
    let others = catalog.tables.iter().map(|it| it.name.table.as_str()).filter(|it| it != text);
    let problem = Problem::new(ProblemKind::NotFound, format!("No table matches `{text}`."))
        .fix("Check its spelling and its case, and that the account may see the tables. `*` stands for any text.")
        .suggest(text, others)
        .field(format!("patterns.{index}.pattern"));
    let views = "A view has to be listed by name (--rename VIEW=NAME).";
    Problem { fix: problem.fix.as_ref().map(|fix| format!("{fix} {views}")), ..problem }
}

/// An exception that leaves nothing out is likely misspelt, and then its table is copied after all.
fn idle_exceptions(pattern: &TablePattern, catalog: &SourceCatalog, index: usize) -> Vec<Problem> {
    let names = || catalog.tables.iter().map(|listed| &listed.name);
    let is_idle = |text: &&String| {
        !has_wildcard(text) && !names().any(|it| it.table == **text || it.to_string() == **text)
    };
    let problem = |text: &String| {
        Problem::new(ProblemKind::NotFound, format!("There is no table `{text}` to leave out."))
            .fix("Check its spelling and its case, or take it off the exceptions.")
            .suggest(text, names().map(|name| name.table.as_str()))
            .field(format!("patterns.{index}.except"))
    };
    pattern.except.iter().filter(is_idle).map(problem).collect()
}

fn unspellable(table: &str) -> Option<Problem> {
    (!table.contains(|c: char| c.is_ascii_alphanumeric())).then(|| {
        Problem::invalid(format!("`{table}` gives no name for a warehouse table."))
            .fix("List it with a name of its own, of ASCII letters, digits and _, or leave it out.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::ListedTable;

    #[test]
    fn each_table_is_picked_once_under_its_rule() {
        let sync = DatabaseSync::from_json(
            r#"{"source": "Shop-1", "naming": "{source}_{table}",
                "tables": [{"table": "users", "target": "People"}],
                "shards": [{"target": "orders", "sets": [{"tables": "orders_[*]"}]}],
                "patterns": [{"pattern": "*", "except": ["audit", "audits"]},
                             {"database": "*", "pattern": "crm.l*", "prefix": "x_"},
                             {"pattern": "user"}]}"#,
        );
        let sync = sync.unwrap().checked().unwrap();
        assert_eq!(DatabaseSync::from_json(&sync.to_json()).unwrap(), sync);
        let listed = |name: &str| {
            let (database, table) = name.split_once('.').unwrap();
            let name = SourceTable { database: database.into(), table: table.into() };
            ListedTable { name, rows: None }
        };
        let names =
            "shop.users shop.orders_0 shop.audit shop.Order.Items shop.订单 crm.leads crm.a";
        let tables = names.split(' ').map(listed).collect();
        let picks = sync.pick(&SourceCatalog { own: "shop".into(), tables }).unwrap();
        let described = |pick: &Pick| match &pick.refusal {
            Some(_) => format!("{} refused", pick.label()),
            None => format!("{} > {}", pick.label(), pick.target),
        };
        assert_eq!(
            Vec::from_iter(picks.tables.iter().map(described)),
            [
                "orders_[*] > orders",
                "users > people",
                "Order.Items > shop_1_order_items",
                "订单 refused",
                "crm.leads > x_shop_1_leads"
            ]
        );
        let fixes = Vec::from_iter(picks.unmatched.iter().flat_map(|problem| &problem.fix));
        assert!(fixes[0].starts_with("Did you mean `audit`?"), "{fixes:?}");
        assert!(fixes[1].starts_with("Did you mean `users`?"), "{fixes:?}");
    }

    #[test]
    fn a_bad_definition_is_refused_by_its_field() {
        for (rest, field) in [
            (r#""naming": "ods""#, "naming"),
            (r#""naming": "{schema}_{table}""#, "naming"),
            (r#""connections": 0"#, "connections"),
            (r#""partition": [{"column": "a b", "value": "1"}]"#, "partition"),
            (r#""partition": [{"column": "dt", "value": ""}]"#, "partition"),
            (r#""lifecycle_days": 0"#, "lifecycle_days"),
            (r#""increment": {}"#, "increment.columns"),
            (r#""tables": [{"table": "a b"}, {"table": "A_b"}]"#, "tables.1.target"),
        ] {
            let json = format!(r#"{{"source": "s", "patterns": [{{"pattern": "*"}}], {rest}}}"#);
            let problem = DatabaseSync::from_json(&json).unwrap().checked().unwrap_err();
            assert_eq!(problem.field.as_deref(), Some(field), "{rest}");
        }
    }
}
