//! Whether a rule passes tells something about the values that it looks at. So a rule is written
//! only by someone who sees those values.

use std::collections::BTreeSet;

use headrace_api::{Env, Problem, Result, access::Permission, quality::Test};

use super::viewer::sight_if_any;
use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry},
    grants, masks,
    store::Db,
};

/// A table's name, and the columns that are looked at. None stands for all.
type Look = (String, Option<Vec<String>>);

pub(super) async fn check(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    table: &str,
    test: &Test,
) -> Result<()> {
    if permit.has(Permission::Manage) {
        return Ok(());
    }
    let scope = &permit.workspace;
    // Bare names have an empty schema, and any other schema stays in the name.
    let read_by = |sql: &str| {
        let names = (control.settings.sql_usage)(sql, "").reads.into_iter();
        Vec::from_iter(names.map(|name| (name.trim_start_matches('.').to_owned(), None)))
    };
    let mut looks: Vec<Look> = match test {
        Test::Sql { query, .. } => read_by(query),
        _ if test.columns().is_empty() => Vec::new(),
        _ => vec![(table.into(), Some(test.columns().to_vec()))],
    };
    if let Test::Reference { table, table_columns, .. } = test {
        looks.push((table.clone(), Some(table_columns.clone())));
    }
    let mut seen = BTreeSet::new();
    while let Some(look) = looks.pop() {
        if !seen.insert(look.clone()) {
            continue;
        }
        let (name, columns) = look;
        let name = match name.split_once('.') {
            None => &name,
            Some((schema, bare)) if scope.env_named(schema).is_some() => bare,
            Some(_) => return Err(refusal(&name)),
        };
        for &env in Env::ALL {
            let Some(entry) = catalog::lookup(db, scope, env, name).await? else { continue };
            match &entry.definition.view {
                Some(query) => looks.extend(read_by(query)),
                // A developer need not read production to write its rules, unless a policy guards it.
                None if !is_guarded(db, &entry, columns.as_deref()).await? => {}
                None if sees(db, permit, &entry, columns.as_deref()).await? => {}
                None => return Err(refusal(name)),
            }
        }
    }
    Ok(())
}

fn is_among(columns: Option<&[String]>, column: &String) -> bool {
    columns.is_none_or(|named| named.contains(column))
}

/// Whether the table is restricted, or one of the columns masked. None stands for all.
pub(super) async fn is_guarded(
    db: &mut Db,
    table: &Entry,
    columns: Option<&[String]>,
) -> Result<bool> {
    let masks = masks::of_table(db, table, &table.definition).await?;
    Ok(masks.keys().any(|it| is_among(columns, it)) || grants::is_restricted(db, table).await?)
}

/// Whether the permit sees the columns in the clear, and in every row.
pub(super) async fn sees(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    columns: Option<&[String]>,
) -> Result<bool> {
    Ok(sight_if_any(db, permit, table).await?.is_some_and(|sight| {
        sight.row_filter.is_none()
            && !sight.hidden.iter().chain(sight.masks.keys()).any(|it| is_among(columns, it))
    }))
}

fn refusal(table: &str) -> Problem {
    Problem::forbidden(format!(
        "It would tell about values of `{table}` that are masked or withheld from you."
    ))
    .fix("Ask an admin of the workspace to save it.")
}
