//! Looking at the rows that a table has already: to check them, and to propose rules.

use headrace_api::{
    Env, Problem, Result,
    explore::ProfileTable,
    job::{Output, Work},
    quality::{Check, CheckState, CheckTable, SuggestRules, Suggestion},
    table::PartitionValues,
};

use super::{
    authors, orders,
    record::{CHECKS, Record},
    rules::require_checkable,
    stored::{InForce, in_force},
    viewer::Viewer,
};
use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry, partitions},
    explore, grants, jobs, masks,
    sources::inspect::wrong_answer,
    store::Db,
};

/// The given partition, or the greatest that has rows. None if the table has no such partition.
async fn chosen(
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    given: Option<PartitionValues>,
) -> Result<Option<PartitionValues>> {
    require_checkable(table)?;
    grants::require_partitions(db, permit, table).await?;
    if let Some(values) = given {
        return explore::checked(&table.definition, &values).map(Some);
    }
    let all = partitions::describe(db, table).await?;
    Ok(all.into_iter().rev().find(|partition| partition.rows > 0).map(|it| it.values))
}

pub async fn check(control: Control, permit: Permit, request: CheckTable) -> Result<Check> {
    let CheckTable { env, table, partition, .. } = request;
    let mut db = control.store.read().await?;
    let table = catalog::find(&mut db, &permit.workspace, env, &table).await?;
    let (name, partition) =
        (&table.definition.name, chosen(&mut db, &permit, &table, partition).await?);
    let rules = in_force(&mut db, &table).await?;
    if rules.is_empty() {
        let fix = if env == Env::Dev { "Save some first." } else { "Deploy some first." };
        return Err(
            Problem::conflict(format!("`{name}` has no rules in {}.", env.label())).fix(fix)
        );
    }
    let wanted = partition.or((!table.is_partitioned()).then(Vec::new)).into_iter().collect();
    let contents = orders::present(&mut db, &table, &wanted).await?;
    let order = orders::order(&control, &mut db, &permit, &table, rules, contents).await?;
    drop(db);
    let work = Work::CheckRules(Box::new(order.clone()));
    let Output::RulesChecked(mut findings) = jobs::ask(&control, &permit, env, &work).await? else {
        return Err(wrong_answer());
    };

    let mut db = control.store.write().await?;
    Record::add(&mut db, &table, &order, None, None).await?;
    let added =
        sql!("{CHECKS} WHERE id = $1", order.check).first(&mut db, Record::from_row).await?;
    let mut record = added.ok_or_else(|| Problem::internal("a check was not stored"))?;
    authors::censor(&mut db, &permit.workspace, &table, &order.rules, &mut findings).await?;
    record.note_findings(&control, &mut db, &table, order.rules, findings).await?;
    record.move_to(&mut db, CheckState::Manual.as_str()).await?;
    permit.did("quality.check", name).env(env).record(&mut db).await?;
    let mut viewer = Viewer::new(&permit);
    viewer.meet(&mut db, &record).await?;
    db.commit().await?;
    viewer.check(&record)
}

pub async fn suggest(
    control: Control,
    permit: Permit,
    request: SuggestRules,
) -> Result<Vec<Suggestion>> {
    let SuggestRules { workspace, env, table: name, partition } = request;
    let (mut db, scope) = (control.store.read().await?, &permit.workspace);
    let table = catalog::find(&mut db, scope, env, &name).await?;
    let partition = chosen(&mut db, &permit, &table, partition).await?;
    let draft = InForce::load(&mut db, scope.id, Env::Dev, &table.definition.name).await?.rules;
    let masked = masks::of_table(&mut db, &table, &table.definition).await?;
    let is_restricted = grants::is_restricted(&mut db, &table).await?;
    drop(db);
    let request = ProfileTable { workspace, env, table: name, partition };
    let mut profile = explore::profile(control, permit, request).await?;
    // Every member reads a rule, so none is made of values that a policy guards.
    profile.columns.retain(|column| !masked.contains_key(&column.name));
    for column in profile.columns.iter_mut().filter(|_| is_restricted) {
        column.histogram.clear();
    }
    Ok(headrace_api::quality::suggest(&table.definition, &profile, &draft))
}
