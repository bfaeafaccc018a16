//! Finds the column that a name means, or says what might have been meant.

use std::collections::BTreeSet;

use datafusion::sql::sqlparser::ast::Ident;
use headrace_api::{Problem, Result, job::TableName, table::Column};

use super::relation::Named;
use crate::{sql::syntax::position, text::shortened};

/// The columns of a table that the user's grants leave out.
#[derive(Debug)]
pub(in crate::sql) struct Withheld {
    pub table: TableName,
    pub columns: BTreeSet<String>,
    /// Whether it is in the user's workspace, where they can ask for more.
    pub is_own: bool,
}

impl Withheld {
    fn refusal(&self, column: &str) -> Problem {
        let TableName { schema, table } = &self.table;
        let message = format!("Your grants on `{schema}.{table}` leave out `{column}`.");
        let problem =
            Problem::forbidden(message).fix("Do without the column, or ask for a grant on it.");
        if self.is_own { problem.for_want_of_grant(table) } else { problem }
    }
}

/// What is withheld of the tables that these columns are of.
pub(super) fn withheld_from<'a>(columns: impl IntoIterator<Item = &'a Named>) -> Vec<&'a Withheld> {
    let tables = columns.into_iter().filter_map(|it| it.table.as_ref()?.withheld.as_deref());
    let mut tables = Vec::from_iter(tables);
    tables.dedup_by(|a, b| std::ptr::eq(*a, *b));
    tables
}

/// Refuses a natural join on a withheld column, without which it would pair other rows.
pub(super) fn check_natural(left: &[Named], right: &[Named]) -> Result<()> {
    for (own, other) in [(left, right), (right, left)] {
        let withheld = withheld_from(other).into_iter().flat_map(|table| &table.columns);
        let names: BTreeSet<_> = other.iter().map(|column| &column.name).chain(withheld).collect();
        for table in withheld_from(own) {
            if let Some(key) = table.columns.iter().find(|name| names.contains(name)) {
                return Err(table.refusal(key));
            }
        }
    }
    Ok(())
}

/// Refuses a view whose `*` stood for a withheld column, since another might take its place.
pub(super) fn check_view<'a>(
    withheld: impl Iterator<Item = &'a Withheld>,
    given: &[Named],
    stored: &[Column],
) -> Result<()> {
    for table in withheld {
        let is_lacking = |column: &&Column| {
            table.columns.contains(&column.name) && given.iter().all(|it| it.name != column.name)
        };
        if let Some(column) = stored.iter().find(is_lacking) {
            return Err(table.refusal(&column.name));
        }
    }
    Ok(())
}

/// The column that the first of `parts` name, and how many they are. The rest are a STRUCT's fields.
pub(super) fn find<'a>(
    columns: &'a [Named],
    parts: &[Ident],
) -> Result<Option<(&'a Named, usize)>> {
    for length in (1..=parts.len().min(3)).rev() {
        let (table, name) = (&parts[..length - 1], &parts[length - 1]);
        let mut found =
            columns.iter().filter(|column| column.name == name.value && is_in(column, table));
        let Some(first) = found.next() else {
            // Otherwise the name might be taken for an outer query's column, or for an alias.
            let tables = columns.iter().filter(|column| is_in(column, table));
            match withheld_from(tables).iter().find(|it| it.columns.contains(&name.value)) {
                Some(it) => return Err(it.refusal(&name.value).at(position(name.span.start))),
                None => continue,
            }
        };
        return match found.find(|other| other.expr != first.expr) {
            Some(other) => Err(ambiguous(first, other).at(position(parts[0].span.start))),
            None => Ok(Some((first, length))),
        };
    }
    Ok(None)
}

/// The column that all of `parts` name.
pub(super) fn require<'a>(columns: &'a [Named], parts: &[Ident]) -> Result<&'a Named> {
    match find(columns, parts)? {
        Some((column, length)) if length == parts.len() => Ok(column),
        _ => Err(missing(&columns.iter().collect::<Vec<_>>(), parts)),
    }
}

/// Whether `table`, which may be nothing, can stand before the column's name.
pub(super) fn is_in(column: &Named, table: &[Ident]) -> bool {
    match (table, &column.table) {
        ([], _) => !column.needs_table,
        ([name], Some(own)) => own.name == name.value,
        ([schema, name], Some(own)) => {
            own.name == name.value && own.schema.as_ref() == Some(&schema.value)
        }
        _ => false,
    }
}

fn ambiguous(first: &Named, other: &Named) -> Problem {
    let name = shortened(&first.name);
    let fix = match (&first.table, &other.table) {
        (Some(one), Some(other)) if one.name != other.name => {
            format!("Write `{}.{name}` or `{}.{name}`.", one.name, other.name)
        }
        _ => "Give the tables, or the columns, different aliases.".into(),
    };
    Problem::invalid(format!("More than one column is named `{name}`.")).fix(fix)
}

pub(super) fn missing(columns: &[&Named], parts: &[Ident]) -> Problem {
    let known_table = (1..parts.len().min(3))
        .rev()
        .find(|&length| columns.iter().any(|column| is_in(column, &parts[..length])));
    if known_table.is_none() && parts.len() > 1 {
        return missing_table(columns, &parts[..1]);
    }
    let (table, rest) = parts.split_at(known_table.unwrap_or(0));
    let prefix: String = table.iter().map(|part| format!("{}.", part.value)).collect();
    let name = shortened(&format!("{prefix}{}", rest[0].value));
    let near = columns.iter().filter(|column| is_in(column, table));
    let near: Vec<_> = near.map(|column| format!("{prefix}{}", column.name)).collect();
    let mut problem = Problem::invalid(format!("There is no column `{name}`."))
        .suggest(&name, near.iter().map(String::as_str));
    let elsewhere = columns.iter().filter(|column| column.name == rest[0].value);
    if let Some(other) = elsewhere.filter_map(|column| column.table.as_ref()).next() {
        problem = problem.fix(format!("Did you mean `{}.{}`?", other.name, rest[0].value));
    }
    problem.at(position(parts[0].span.start))
}

pub(super) fn missing_table(columns: &[&Named], table: &[Ident]) -> Problem {
    let name: Vec<_> = table.iter().map(|part| part.value.as_str()).collect();
    let name = shortened(&name.join("."));
    let tables = columns.iter().filter_map(|column| Some(column.table.as_ref()?.name.as_str()));
    Problem::invalid(format!("There is no table or alias `{name}` here."))
        .fix("Name a table of the FROM clause, by its alias if it has one.")
        .suggest(&name, tables)
        .at(position(table.first().map_or(Ident::new("").span, |first| first.span).start))
}
