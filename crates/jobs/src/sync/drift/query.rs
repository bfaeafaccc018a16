//! Telling a query's columns apart, whose names may be repeated or made up by the database.

use std::collections::HashSet;

use headrace_api::{Problem, Result, source::SourceColumn};

/// The columns as they were `known` and as they are `read`, under names that can be compared.
pub fn comparable(
    query: &str,
    known: &[SourceColumn],
    read: &[SourceColumn],
) -> Result<[Vec<SourceColumn>; 2]> {
    let (mut before, mut now) = (known.to_vec(), read.to_vec());
    let has = |columns: &[SourceColumn], name: &str| columns.iter().any(|it| it.name == name);
    for (now, before) in now.iter_mut().zip(known) {
        let is_successor =
            now.name == before.name || !(has(read, &before.name) || has(known, &now.name));
        if is_successor && is_named_by_its_sql(query, &now.name) {
            now.clone_from(before);
        }
    }
    let Some(twice) = repeated(&before).or_else(|| repeated(&now)) else {
        return Ok([before, now]);
    };
    if !before.iter().map(|it| &it.name).eq(now.iter().map(|it| &it.name)) {
        return Err(Problem::conflict(format!(
            "The query's columns have changed, and several are named `{twice}`."
        )));
    }
    for (index, (before, now)) in before.iter_mut().zip(&mut now).enumerate() {
        now.name = format!("{} (column {})", now.name, index + 1);
        before.name.clone_from(&now.name);
    }
    Ok([before, now])
}

/// MySQL names an expression by its text and a string by its value, so with a parameter in them,
/// name and length differ from run to run.
fn is_named_by_its_sql(query: &str, name: &str) -> bool {
    let is_plain = !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_quoted = |mark: char| query.contains(&format!("{mark}{name}{mark}"));
    is_quoted('\'') || (!is_plain && query.contains(name) && !is_quoted('`') && !is_quoted('"'))
}

fn repeated(columns: &[SourceColumn]) -> Option<String> {
    let mut seen = HashSet::new();
    columns.iter().find(|it| !seen.insert(&it.name)).map(|it| it.name.clone())
}
