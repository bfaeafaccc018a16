//! Who reads which columns and rows of production's tables. [`sight`] decides for every read.

mod combine;
mod extent;
pub mod giving;
pub mod reach;
pub mod requests;
pub(crate) mod restrictions;
pub(crate) mod schemas;
mod sight;
mod stored;
pub(crate) mod traces;

use std::collections::HashMap;

use headrace_api::{
    Done, Env, Result,
    access::Permission,
    grant::{GetTableAccess, Grant, ListGrants, RestrictTable, TableAccess},
};
pub(crate) use sight::{
    for_runner, require_all, require_partitions, require_some, require_unabridged, sight, sight_as,
};
pub(crate) use stored::holds_any;
pub(crate) use traces::sees_rows_of_job;

use self::{reach::Explainer, sight::Standing, stored::StoredGrant};
use crate::{
    Control,
    access::Permit,
    catalog::{self, Entry},
    store::Db,
};

/// The production table of this name, or for any of a captured table's names, its state.
async fn subject_named(db: &mut Db, permit: &Permit, name: &str) -> Result<Entry> {
    let scope = &permit.workspace;
    let name = catalog::bare_name(scope, Env::Prod, name);
    let table = catalog::find(db, scope, Env::Prod, &name).await;
    let table = table.map_err(|problem| problem.field("table"))?;
    match stored::subject(db, &table).await? {
        id if id == table.id => Ok(table),
        state => catalog::by_id(db, scope, state).await,
    }
}

pub(crate) async fn is_restricted(db: &mut Db, table: &Entry) -> Result<bool> {
    let subject = stored::subject(db, table).await?;
    stored::is_restricted(db, subject).await
}

pub async fn list(control: Control, permit: Permit, _: ListGrants) -> Result<Vec<Grant>> {
    let (db, here) = (&mut *control.store.read().await?, permit.workspace.id);
    let mut grants = match permit.has(Permission::Manage) {
        true => StoredGrant::in_workspace(db, here).await?,
        false => StoredGrant::held_by(db, &permit).await?,
    };
    grants.retain(|grant| grant.workspace == here);
    let tables = Entry::load_many(db, &Vec::from_iter(grants.iter().map(|it| it.table))).await?;
    let live = tables.iter().filter(|table| table.dropped_at.is_none());
    let tables: HashMap<_, _> = live.map(|table| (table.id, &table.definition)).collect();
    let described = grants.iter().filter_map(|it| Some(it.describe(tables.get(&it.table)?)));
    let mut described = Vec::from_iter(described);
    described.sort_by(|a, b| a.table.cmp(&b.table));
    Ok(described)
}

pub async fn table_access(
    control: Control,
    permit: Permit,
    request: GetTableAccess,
) -> Result<TableAccess> {
    let db = &mut *control.store.read().await?;
    let table = subject_named(db, &permit, &request.table).await?;
    let standing = Standing::of(db, &permit, &table).await?;
    let reach = Explainer::of(db, &permit).await?.table(db, &table, &standing).await?;
    let grants = match permit.has(Permission::Manage) {
        true => StoredGrant::on(db, table.id).await?,
        false => standing.grants,
    };
    let grants = grants.iter().map(|grant| grant.describe(&table.definition)).collect();
    let mut requests = requests::pending(db, &permit).await?;
    requests.retain(|request| request.table == table.definition.name);
    Ok(TableAccess { reach, grants, requests })
}

pub async fn restrict(control: Control, permit: Permit, request: RestrictTable) -> Result<Done> {
    let mut db = control.store.write().await?;
    let table = subject_named(&mut db, &permit, &request.table).await?;
    let (action, has_changed) = match request.restricted {
        true => ("table.restrict", restrictions::add(&mut db, &table).await?),
        false => ("table.unrestrict", restrictions::remove(&mut db, &table).await?),
    };
    if has_changed {
        permit.did(action, &table.definition.name).env(Env::Prod).record(&mut db).await?;
    }
    db.commit().await.map(|()| Done {})
}
