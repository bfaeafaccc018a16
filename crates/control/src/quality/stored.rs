//! The rules in force for a table's name, and keeping them in step with the table.

use headrace_api::{
    Env, Problem, Result, Uuid,
    quality::{Rule, Strength, Test},
    table::TableDefinition,
};

use super::authors;
use crate::{
    catalog::Entry,
    store::{Db, Json, Row},
};

/// A SQL condition on rules, checks and measures, with the workspace, environment and table's name.
pub(super) const OF_TABLE: &str = "workspace_id = $1 AND env = $2 AND table_name = $3";

#[derive(Default)]
pub(super) struct InForce {
    pub rules: Vec<Rule>,
    pub revision: u64,
    /// In production, the rule set and the version that they are.
    pub release: Option<(Uuid, u32)>,
}

impl InForce {
    fn from_row(row: &Row) -> Result<Self> {
        let release = row.get::<Option<Uuid>>("set_id")?.zip(row.get("version")?);
        Ok(Self { rules: row.json("rules")?, revision: row.get("revision")?, release })
    }

    pub async fn load(db: &mut Db, workspace: Uuid, env: Env, table: &str) -> Result<Self> {
        let found = sql!("SELECT * FROM table_rules WHERE {OF_TABLE}", workspace, env, table);
        Ok(found.first(db, Self::from_row).await?.unwrap_or_default())
    }

    /// Stores them as the next revision.
    pub async fn save(&self, db: &mut Db, workspace: Uuid, env: Env, table: &str) -> Result<()> {
        let (set, version) = self.release.unzip();
        sql!(
            "INSERT INTO table_rules (workspace_id, env, table_name, rules, revision, set_id, version)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (workspace_id, env, table_name)
             DO UPDATE SET rules = $4, revision = $5, set_id = $6, version = $7",
            workspace,
            env,
            table,
            Json(&self.rules),
            self.revision + 1,
            set,
            version,
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// A view or a captured table has none, even if it has taken the name of a table that had some.
pub(crate) async fn in_force(db: &mut Db, table: &Entry) -> Result<Vec<Rule>> {
    if table.is_view() || table.captured.is_some() {
        return Ok(Vec::new());
    }
    Ok(InForce::load(db, table.workspace, table.env, &table.definition.name).await?.rules)
}

/// What the versions and the deployments of a name's rules belong to.
pub(super) async fn rule_set(db: &mut Db, workspace: Uuid, table: &str) -> Result<Option<Uuid>> {
    sql!("SELECT id FROM rule_sets WHERE workspace_id = $1 AND name = $2", workspace, table)
        .value(db)
        .await
}

/// Renames columns in the rules that name them, and refuses to drop one of those.
pub(crate) async fn follow_columns(
    db: &mut Db,
    table: &Entry,
    after: &TableDefinition,
) -> Result<()> {
    let before = &table.definition;
    let new_name = |name: &str| {
        let Some(old) = before.all_columns().find(|it| it.name == name) else {
            return Some(name.to_owned());
        };
        let same = after.all_columns().find(|it| it.id.is_some() && it.id == old.id);
        same.or_else(|| after.all_columns().find(|it| it.name == name)).map(|it| it.name.clone())
    };
    if before.all_columns().all(|it| new_name(&it.name).as_ref() == Some(&it.name)) {
        return Ok(());
    }
    edit_all(db, table, |owner, rule| {
        let Rule { name: rule_name, test, .. } = rule;
        let rename = |column: &mut String| -> Result<()> {
            *column = new_name(column).ok_or_else(|| {
                let how = if table.env == Env::Prod { ", and deploy that," } else { "" };
                Problem::conflict(format!(
                    "The quality rule `{rule_name}` of `{owner}` names the column `{column}`."
                ))
                .fix(format!("Change or remove the rule{how} before dropping the column."))
            })?;
            Ok(())
        };
        if owner == before.name {
            test.columns_mut().iter_mut().try_for_each(rename)?;
        }
        match test {
            Test::Reference { table, table_columns, .. } if *table == before.name => {
                table_columns.iter_mut().try_for_each(rename)
            }
            _ => Ok(()),
        }
    })
    .await
}

/// Takes a table's rules and results along to its new name, unless that name has rules. Then its
/// rows must have been under the strong ones among those.
pub(crate) async fn follow_name(db: &mut Db, table: &Entry, to: &str) -> Result<()> {
    let (workspace, env, from) = (table.workspace, table.env, &table.definition.name);
    edit_all(db, table, |_, rule| {
        if let Test::Reference { table, .. } = &mut rule.test
            && table == from
        {
            *table = to.into();
        }
        Ok(())
    })
    .await?;
    let (own, waiting) = (in_force(db, table).await?, InForce::load(db, workspace, env, to).await?);
    let is_unmet = |rule: &&Rule| rule.strength == Strength::Strong && !own.contains(rule);
    if let Some(rule) = waiting.rules.iter().find(is_unmet).filter(|_| table.rows > 0) {
        return Err(Problem::conflict(format!(
            "The name `{to}` has the strong rule `{}`, which the rows of `{from}` have not passed.",
            rule.name
        ))
        .fix("Copy them with INSERT OVERWRITE or CREATE TABLE AS, which checks them."));
    }
    if own.is_empty() || !waiting.rules.is_empty() {
        return Ok(());
    }
    for rule in &own {
        authors::follow(db, workspace, (from.as_str(), rule), (to, rule)).await?;
    }
    for kept in ["table_rules", "quality_measures"] {
        sql!("DELETE FROM {kept} WHERE {OF_TABLE}", workspace, env, to).run(db).await?;
    }
    for kept in ["table_rules", "quality_measures", "quality_checks"] {
        sql!("UPDATE {kept} SET table_name = $4 WHERE {OF_TABLE}", workspace, env, from, to)
            .run(db)
            .await?;
    }
    // The versions follow once both environments have the new name.
    sql!(
        "UPDATE rule_sets SET name = $3 WHERE workspace_id = $1 AND name = $2
           AND NOT EXISTS (SELECT 1 FROM rule_sets WHERE workspace_id = $1 AND name = $3)
           AND NOT EXISTS (SELECT 1 FROM table_rules
             WHERE workspace_id = $1 AND table_name = $2 AND rules <> '[]')",
        workspace,
        from,
        to
    )
    .run(db)
    .await
    .map(drop)
}

/// The other tables whose rules refer to this one, each with the rule's name.
pub(crate) async fn referring(
    db: &mut Db,
    workspace: Uuid,
    env: Env,
    to: &str,
) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for (owner, held) in all(db, workspace, env).await?.into_iter().filter(|(it, _)| it != to) {
        let refers =
            |rule: &Rule| matches!(&rule.test, Test::Reference { table, .. } if table == to);
        found.extend(held.rules.into_iter().filter(refers).map(|rule| (owner.clone(), rule.name)));
    }
    Ok(found)
}

async fn all(db: &mut Db, workspace: Uuid, env: Env) -> Result<Vec<(String, InForce)>> {
    sql!(
        "SELECT * FROM table_rules WHERE workspace_id = $1 AND env = $2 ORDER BY table_name",
        workspace,
        env
    )
    .all(db, |row| Ok((row.get("table_name")?, InForce::from_row(row)?)))
    .await
}

/// Edits each rule in the table's environment, given the name of the table that it belongs to.
async fn edit_all(
    db: &mut Db,
    table: &Entry,
    edit: impl Fn(&str, &mut Rule) -> Result<()>,
) -> Result<()> {
    for (owner, mut held) in all(db, table.workspace, table.env).await? {
        let before = held.rules.clone();
        held.rules.iter_mut().try_for_each(|rule| edit(&owner, rule))?;
        if held.rules != before {
            for (old, new) in before.iter().zip(&held.rules) {
                authors::follow(db, table.workspace, (owner.as_str(), old), (owner.as_str(), new))
                    .await?;
            }
            held.save(db, table.workspace, table.env, &owner).await?;
        }
    }
    Ok(())
}
