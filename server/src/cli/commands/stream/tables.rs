//! Choosing a definition's tables, their names and their columns.

use std::str::FromStr;

use clap::Args;
use headrace_api::{
    Problem, Result,
    stream::{Selection, SourceTable, StreamDefinition, TableChoice, TablePattern, default_target},
    words::either,
};

use crate::cli::{
    commands::shards::{self, ShardOptions},
    input::pair,
};

/// An argument such as `a, b,`.
#[derive(Clone)]
pub struct List(Vec<String>);

impl FromStr for List {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<_> = items.map(String::from).collect();
        if items.is_empty() { Err("the list is empty") } else { Ok(Self(items)) }
    }
}

impl List {
    pub fn join(lists: Vec<Self>) -> Vec<String> {
        lists.into_iter().flat_map(|list| list.0).collect()
    }
}

/// The database, which may be empty, and the table or pattern.
fn parts(name: &str) -> (&str, &str) {
    name.split_once('.').unwrap_or(("", name))
}

fn spelled(database: &str, table: &str) -> String {
    let is_bare = database.is_empty() && !table.contains('.');
    if is_bare { table.into() } else { format!("{database}.{table}") }
}

/// A definition's tables and patterns, as `--tables` takes them, and then its shards.
pub fn spell(definition: &StreamDefinition) -> Vec<String> {
    let tables = definition.tables.iter().map(|it| spelled(&it.database, &it.table));
    let patterns = definition.patterns.iter().map(|it| spelled(&it.database, &it.pattern));
    tables.chain(patterns).chain(definition.shards.iter().flat_map(shards::spell)).collect()
}

#[derive(Args)]
pub struct Additions {
    /// Each is TABLE or DATABASE.TABLE. One with * or ? is a pattern, which takes later tables too
    #[arg(long, value_name = "A,B", required_unless_present = "shards", num_args = 1..)]
    tables: Vec<List>,
    #[command(flatten)]
    groups: ShardOptions,
    /// Put this before their names in the warehouse
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    prefix: String,
    /// Tables that the patterns leave out
    #[arg(long, value_name = "A,B", num_args = 1..)]
    except: Vec<List>,
}

impl Additions {
    /// What the definition has already stays as it is.
    pub fn apply(self, definition: &mut StreamDefinition) -> Result<()> {
        let Self { tables, groups, prefix, except } = self;
        groups.add_to(&mut definition.shards);
        let StreamDefinition { tables: named, patterns, .. } = definition;
        let first_new = patterns.len();
        for name in List::join(tables) {
            let (database, table) = parts(&name);
            let (database, table) = (database.to_owned(), table.to_owned());
            if table.contains(['*', '?']) {
                if !patterns.iter().any(|it| it.database == database && it.pattern == table) {
                    let (prefix, except) = (prefix.clone(), Vec::new());
                    patterns.push(TablePattern { database, pattern: table, prefix, except });
                }
            } else if !(named.iter().any(|it| it.database == database && it.table == table)
                || prefix.is_empty() && take_back(&mut patterns[..first_new], &database, &table))
            {
                let target = (!prefix.is_empty()).then(|| prefix.clone() + &default_target(&table));
                named.push(TableChoice { database, table, target, exclude: Vec::new() });
            }
        }
        for name in List::join(except) {
            let (database, table) = parts(&name);
            let takes = |it: &&mut TablePattern| {
                (database.is_empty() || it.database == database) && it.matches(table)
            };
            let taking = patterns[first_new..].iter_mut().filter(takes);
            if taking.map(|pattern| pattern.except.push(table.into())).count() == 0 {
                return Err(Problem::invalid(format!("No new pattern matches `{name}`."))
                    .fix("Check its name, or leave it out of --except."));
            }
        }
        Ok(())
    }
}

/// Ends a table's exceptions, and tells whether a pattern has it. That keeps its prefixed name.
fn take_back(patterns: &mut [TablePattern], database: &str, table: &str) -> bool {
    patterns.iter_mut().filter(|it| it.database == database).any(|pattern| {
        pattern.except.retain(|left_out| left_out != table);
        pattern.matches(table)
    })
}

#[derive(Args)]
pub struct Mappings {
    /// Give tables other names in the warehouse
    #[arg(long, value_name = "TABLE=NAME,…", num_args = 1..)]
    rename: Vec<List>,
    /// Leave out columns
    #[arg(long, value_name = "TABLE.COLUMN,…", num_args = 1..)]
    exclude: Vec<List>,
}

impl Mappings {
    pub fn is_empty(&self) -> bool {
        self.rename.is_empty() && self.exclude.is_empty()
    }
}

/// A definition, beside the tables that its source has.
pub struct Editor<'a> {
    pub definition: &'a mut StreamDefinition,
    /// The data source's database.
    pub own: String,
    pub known: Vec<SourceTable>,
}

impl Editor<'_> {
    pub fn map(&mut self, Mappings { rename, exclude }: Mappings) -> Result<()> {
        for item in List::join(rename) {
            let (table, target) = pair(&item).map_err(|_| misspelt(&item, "TABLE=NAME"))?;
            self.choice(table.trim())?.target = Some(target);
        }
        for item in List::join(exclude) {
            let (choice, column) = self.column(&item)?;
            if !choice.exclude.contains(&column) {
                choice.exclude.push(column);
            }
        }
        Ok(())
    }

    /// Captures a column that was left out.
    pub fn include(&mut self, item: &str) -> Result<()> {
        let (choice, column) = self.column(item)?;
        match choice.exclude.extract_if(.., |it| it.eq_ignore_ascii_case(&column)).count() {
            0 => Err(Problem::invalid(format!("`{item}` is not left out."))),
            _ => Ok(()),
        }
    }

    /// Removes a group of shards, a pattern, or a table from wherever it is chosen.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let groups = &mut self.definition.shards;
        if groups.extract_if(.., |group| group.target.eq_ignore_ascii_case(name)).count() > 0 {
            return Ok(());
        }
        let is_meant = |it: &mut TablePattern| spelled(&it.database, &it.pattern) == name;
        if self.definition.patterns.extract_if(.., is_meant).count() > 0 {
            return Ok(());
        }
        let from = self.find(name)?.from;
        let is_within = |database: &str| means(database, &self.own, &from);
        self.definition.tables.retain(|it| !(is_within(&it.database) && it.table == from.table));
        for pattern in &mut self.definition.patterns {
            if is_within(&pattern.database) && pattern.matches(&from.table) {
                pattern.except.push(from.table.clone());
            }
        }
        Ok(())
    }

    fn column(&mut self, item: &str) -> Result<(&mut TableChoice, String)> {
        let (table, column) =
            item.rsplit_once('.').ok_or_else(|| misspelt(item, "TABLE.COLUMN"))?;
        Ok((self.choice(table)?, column.into()))
    }

    /// A pattern's table gets a choice of its own, which overrules the pattern.
    fn choice(&mut self, name: &str) -> Result<&mut TableChoice> {
        let Selection { from, target, exclude, shards } = self.find(name)?;
        if !shards.is_empty() {
            return Err(Problem::invalid(format!("`{name}` is merged from shards."))
                .fix("Such a table has all their columns, and is named with --shards."));
        }
        let StreamDefinition { tables, patterns, .. } = &mut *self.definition;
        let is_within = |database: &str| means(database, &self.own, &from);
        let named = tables.iter().position(|it| is_within(&it.database) && it.table == from.table);
        let index = named.unwrap_or_else(|| {
            let taken =
                patterns.iter().find(|it| is_within(&it.database) && it.matches(&from.table));
            let database = taken.map(|it| it.database.clone()).unwrap_or_default();
            let table = from.table.clone();
            tables.push(TableChoice { database, table, target: Some(target), exclude });
            tables.len() - 1
        });
        Ok(&mut tables[index])
    }

    /// By its name at the source, or else in the warehouse.
    fn find(&self, name: &str) -> Result<Selection> {
        let all = self.definition.select(&self.own, &self.known);
        let (database, table) = parts(name);
        let namesakes = Vec::from_iter(all.iter().filter(|it| it.from.table == table));
        let found = namesakes.iter().copied().find(|it| means(database, &self.own, &it.from));
        let found = found.or_else(|| all.iter().find(|it| it.target.eq_ignore_ascii_case(name)));
        match (found, namesakes.as_slice()) {
            (Some(found), _) => Ok(found.clone()),
            (None, &[only]) if database.is_empty() => Ok(only.clone()),
            (None, [_, ..]) => {
                let choices = either(namesakes.iter().map(|it| format!("`{}`", it.from)));
                Err(Problem::invalid(format!("The stream has no table `{name}`."))
                    .fix(format!("Name it as {choices}.")))
            }
            (None, []) => Err(Problem::invalid(format!("The stream has no table `{name}`."))
                .suggest(name, all.iter().map(|it| it.from.table.as_str()))),
        }
    }
}

/// Whether a database, as a definition names it, is the table's.
fn means(database: &str, own: &str, table: &SourceTable) -> bool {
    table.database == if database.is_empty() { own } else { database }
}

fn misspelt(item: &str, form: &str) -> Problem {
    Problem::invalid(format!("`{item}` is not of the form {form}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(text: &str) -> Vec<List> {
        vec![text.parse().unwrap()]
    }

    #[test]
    fn a_table_is_found_by_either_name_and_leaves_the_patterns_of_its_database() {
        let mut definition = StreamDefinition::default();
        let (tables, except) = (list("users, *, crm.u*, users,"), list("audit"));
        Additions { tables, groups: ShardOptions::default(), prefix: "ods_".into(), except }
            .apply(&mut definition)
            .unwrap();
        assert_eq!(spell(&definition), ["users", "*", "crm.u*"]);
        let known =
            ["shop.users", "shop.orders", "shop.audit", "shop.a.b", "crm.users"].map(|it| {
                let (database, table) = parts(it);
                SourceTable { database: database.into(), table: table.into() }
            });
        let mut editor =
            Editor { definition: &mut definition, own: "shop".into(), known: known.to_vec() };
        let (rename, exclude) = (list("crm.users=people"), list("ods_orders.note, orders.memo"));
        editor.map(Mappings { rename, exclude }).unwrap();
        editor.include("shop.orders.memo").unwrap();
        editor.remove("users").unwrap();
        editor.remove(".a.b").unwrap();
        assert_eq!(editor.remove("oders").unwrap_err().fix.unwrap(), "Did you mean `orders`?");

        let shown = |it: Selection| format!("{} {} {:?}", it.from, it.target, it.exclude);
        assert_eq!(
            Vec::from_iter(definition.select("shop", &known).into_iter().map(shown)),
            ["crm.users people []", r#"shop.orders ods_orders ["note"]"#]
        );
        assert_eq!(spell(&definition), ["crm.users", "orders", "*", "crm.u*"]);

        let again = Additions {
            tables: list("users"),
            groups: ShardOptions::default(),
            prefix: String::new(),
            except: Vec::new(),
        };
        again.apply(&mut definition).unwrap();
        assert_eq!(definition.select("shop", &known)[2].target, "ods_users");
    }
}
