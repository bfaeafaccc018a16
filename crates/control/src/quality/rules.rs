//! Reading a table's rules, and saving their draft.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    deploy::DeploymentState,
    quality::{
        GetRules, ListRules, MAX_RULES, Rule, RuleChange, SaveRules, TableRules, Test,
        check_comparable, named_column, rule_changes,
    },
};

use super::{
    authors, discretion,
    stored::{InForce, rule_set},
    versions,
};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    deployments::records,
    store::Db,
};

pub async fn list(control: Control, permit: Permit, _: ListRules) -> Result<Vec<TableRules>> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let names = sql!(
        "SELECT table_name FROM table_rules WHERE workspace_id = $1 AND rules <> '[]'",
        scope.id
    );
    let mut all = Vec::new();
    for name in BTreeSet::<String>::from_iter(names.column(db).await?) {
        all.push(describe(db, scope, name).await?);
    }
    Ok(all)
}

pub async fn get(control: Control, permit: Permit, request: GetRules) -> Result<TableRules> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let rules = describe(db, scope, request.table.to_lowercase()).await?;
    if rules.revision == 0 && rules.prod.is_empty() {
        either_twin(db, scope, &rules.table).await?;
    }
    Ok(rules)
}

async fn describe(db: &mut Db, scope: &Scope, table: String) -> Result<TableRules> {
    let dev = InForce::load(db, scope.id, Env::Dev, &table).await?;
    let prod = InForce::load(db, scope.id, Env::Prod, &table).await?;
    let set = rule_set(db, scope.id, &table).await?;
    let deployed = prod.release.filter(|(of, _)| Some(*of) == set).map(|(_, number)| number);
    let (revision, dev, prod) = (dev.revision, dev.rules, prod.rules);
    let mut rules = TableRules { table, dev, prod, revision, deployed, ..TableRules::default() };
    if let Some(set) = set {
        rules.committed = versions::latest(db, set).await?;
        rules.pending = records::latest(db, set, DeploymentState::Pending).await?.map(|it| it.id);
    }
    Ok(rules)
}

/// Development's table, or else production's, which a deployed node may have created.
async fn either_twin(db: &mut Db, scope: &Scope, name: &str) -> Result<Entry> {
    if let Some(table) = catalog::lookup(db, scope, Env::Dev, name).await? {
        return Ok(table);
    }
    let table = catalog::lookup(db, scope, Env::Prod, name).await?;
    table.ok_or_else(|| Problem::not_found("table", name))
}

pub async fn save(control: Control, permit: Permit, request: SaveRules) -> Result<TableRules> {
    let (scope, name) = (&permit.workspace, request.table.to_lowercase());
    if request.rules.len() > MAX_RULES {
        let message = format!("A table has at most {MAX_RULES} rules.");
        return Err(Problem::new(ProblemKind::TooLarge, message).field("rules"));
    }
    let rules = Vec::from_iter(request.rules.into_iter().map(Rule::folded));
    // Compiling patterns takes a while, so it is done before the write lock is taken.
    let checked =
        check_all(&control, &mut *control.store.read().await?, &permit, &name, &rules).await?;
    let mut db = control.store.write().await?;
    let draft = InForce::load(&mut db, scope.id, Env::Dev, &name).await?;
    require_revision(&name, &draft, request.revision.or(Some(checked)))?;
    let takes_them_on = authors::note(&mut db, &permit, &name, &rules).await?;
    let (is_changed, detail) = (draft.rules != rules, summary(&rule_changes(&draft.rules, &rules)));
    if is_changed {
        InForce { rules, ..draft }.save(&mut db, scope.id, Env::Dev, &name).await?;
    }
    if is_changed || takes_them_on {
        permit.did("quality.save", &name).env(Env::Dev).detail(detail).record(&mut db).await?;
    }
    let saved = describe(&mut db, scope, name).await?;
    db.commit().await.map(|()| saved)
}

/// Gives the revision of the draft that they were compared with.
async fn check_all(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    name: &str,
    rules: &[Rule],
) -> Result<u64> {
    let draft = InForce::load(db, permit.workspace.id, Env::Dev, name).await?;
    // The rules of a table that has been dropped can still be removed.
    if rules.is_empty() && draft.revision > 0 {
        return Ok(draft.revision);
    }
    let table = either_twin(db, &permit.workspace, name).await?;
    require_checkable(&table)?;
    for (index, rule) in rules.iter().enumerate() {
        let within = |problem: Problem| about(rule, problem).within(&format!("rules.{index}"));
        if rules[..index].iter().any(|other| other.name == rule.name) {
            return Err(within(Problem::invalid("Another rule has this name.").field("name")));
        }
        let is_old = |old: &Rule| old.test == rule.test && old.tolerance == rule.tolerance;
        if draft.rules.iter().any(is_old) {
            rule.check_form(&table.definition).map_err(within)?;
        } else {
            check_fit(control, db, &permit.workspace, &table, rule).await.map_err(within)?;
            discretion::check(control, db, permit, name, &rule.test).await.map_err(within)?;
        }
    }
    Ok(draft.revision)
}

pub(super) fn about(rule: &Rule, problem: Problem) -> Problem {
    let name = String::from_iter(rule.name.chars().take(200));
    Problem { message: format!("The rule `{name}`: {}", problem.message), ..problem }
}

pub(super) fn require_checkable(table: &Entry) -> Result<()> {
    let name = &table.definition.name;
    if table.is_view() {
        return Err(Problem::invalid(format!("`{name}` is a view, which nothing writes."))
            .fix("Give its tables the rules."));
    }
    if table.captured.is_some() {
        return Err(Problem::invalid(format!(
            "`{name}` is captured, and has to take every change of its source."
        ))
        .fix("Give the rules to its daily snapshot, or to a table that a node fills from it."));
    }
    Ok(())
}

/// Whether a rule suits a table, and the tables that it names are there.
pub(super) async fn check_fit(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    table: &Entry,
    rule: &Rule,
) -> Result<()> {
    (control.settings.check_rule)(rule, &table.definition, scope.timezone)?;
    match &rule.test {
        Test::Reference { columns, table: other, table_columns } => {
            let other = catalog::find(db, scope, table.env, other).await;
            let other = other.map_err(|problem| problem.field("table"))?.definition;
            columns.iter().zip(table_columns).try_for_each(|(own, theirs)| {
                let theirs =
                    named_column(&other, theirs).map_err(|it| it.field("table_columns"))?;
                check_comparable(named_column(&table.definition, own)?, theirs)
            })
        }
        Test::Sql { query, .. } => {
            for name in (control.settings.sql_usage)(query, "").reads {
                let Some(name) = name.strip_prefix('.') else {
                    return Err(Problem::invalid(format!("`{name}` names a schema."))
                        .fix("Name tables without one, so that each environment uses its own.")
                        .field("query"));
                };
                catalog::find(db, scope, table.env, name).await.map_err(|it| it.field("query"))?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn require_revision(table: &str, draft: &InForce, seen: Option<u64>) -> Result<()> {
    if seen.is_some_and(|seen| seen != draft.revision) {
        return Err(Problem::conflict(format!(
            "The rules of `{table}` have been saved meanwhile."
        ))
        .fix("Load them again, and repeat your change."));
    }
    Ok(())
}

/// Only names, since a rule's values may be data.
fn summary(changes: &[RuleChange]) -> String {
    let said = changes.iter().map(|RuleChange { name, before, after }| match (before, after) {
        (None, _) => format!("added {name}"),
        (_, None) => format!("removed {name}"),
        _ => format!("changed {name}"),
    });
    Vec::from_iter(said).join(", ")
}
