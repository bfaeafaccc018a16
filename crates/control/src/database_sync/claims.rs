//! Which warehouse table is whose. A sync never replaces rows that came from elsewhere unasked.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Env, Problem, Result, Uuid,
    database_sync::{CopyOrigin, DatabaseSync, Pick},
    words::count,
};

use crate::{
    access::Scope,
    catalog::{self, Entry},
    store::{Db, Json},
};

/// What a sync has loaded into a table.
pub(super) struct Claim {
    pub origin: String,
    pub columns: Vec<String>,
}

impl Claim {
    pub async fn on(db: &mut Db, table: Uuid) -> Result<Option<Self>> {
        sql!("SELECT * FROM copied_tables WHERE table_id = $1", table)
            .first(db, |row| Ok(Self { origin: row.get("origin")?, columns: row.json("columns")? }))
            .await
    }

    pub async fn save(&self, db: &mut Db, table: Uuid) -> Result<()> {
        sql!(
            "INSERT INTO copied_tables (table_id, origin, columns) VALUES ($1, $2, $3)
             ON CONFLICT (table_id) DO UPDATE SET origin = $2, columns = $3",
            table,
            self.origin,
            Json(&self.columns),
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// Stays the same when a group's shards are edited.
pub(super) fn origin_of(sync: &DatabaseSync, pick: &Pick) -> String {
    let source = sync.source.to_lowercase();
    match &pick.origin {
        CopyOrigin::Table(name) => format!("{source}:{:?}.{:?}", name.database, name.table),
        CopyOrigin::Shards(_) => format!("{source}:shards"),
    }
}

/// `is_ours` tells whether the table's rows are from the same origin, or may be replaced anyway.
pub(super) fn check_free(table: &Entry, label: &str, is_ours: bool) -> Result<()> {
    table.require_rows().and(table.require_changeable()).map_err(|problem| {
        problem.fix(format!("Give `{label}` another name in the warehouse, or leave it out."))
    })?;
    if is_ours || table.rows == 0 {
        return Ok(());
    }
    let (name, rows) = (&table.definition.name, count(table.rows, "row"));
    Err(Problem::conflict(format!(
        "The warehouse table `{name}` holds {rows} that no sync of this database has copied from \
         `{label}`."
    ))
    .fix("Choose another naming rule, or allow replacing existing tables (--replace-existing)."))
}

/// The tables that whole-database syncs keep in either environment, as `workspace.table`.
pub(crate) async fn copied_tables(db: &mut Db, scope: &Scope) -> Result<HashSet<String>> {
    let names = sql!(
        "SELECT name FROM copied_tables JOIN tables ON tables.id = table_id
         WHERE workspace_id = $1 AND dropped_at IS NULL",
        scope.id
    );
    let names: Vec<String> = names.column(db).await?;
    Ok(names.into_iter().map(|name| format!("{}.{name}", scope.name)).collect())
}

/// An environment's tables by name, each with its origin if a sync has loaded it.
pub(super) struct Warehouse(HashMap<String, (Entry, Option<String>)>);

impl Warehouse {
    pub async fn load(db: &mut Db, scope: &Scope, env: Env) -> Result<Self> {
        let origins = sql!(
            "SELECT table_id, origin FROM copied_tables JOIN tables ON tables.id = table_id
             WHERE workspace_id = $1",
            scope.id
        );
        let origins = origins.all(db, |row| Ok((row.get("table_id")?, row.get("origin")?))).await?;
        let mut origins: HashMap<Uuid, String> = origins.into_iter().collect();
        let tables = catalog::all(db, scope).await?.into_iter().filter(|table| table.env == env);
        let with_origin = |table: Entry| {
            let origin = origins.remove(&table.id);
            (table.definition.name.clone(), (table, origin))
        };
        Ok(Self(tables.map(with_origin).collect()))
    }

    pub fn table(&self, name: &str) -> Option<&Entry> {
        self.0.get(name).map(|(table, _)| table)
    }

    /// Whether the pick's target holds what an earlier run has copied from the same origin.
    pub fn has_copy_of(&self, sync: &DatabaseSync, pick: &Pick) -> bool {
        let origin = self.0.get(&pick.target).and_then(|(_, origin)| origin.as_ref());
        origin == Some(&origin_of(sync, pick))
    }

    /// For each pick, why it can't have its target. Of several that want one name, the one that
    /// has it keeps it, so that a new table stops no old one.
    pub fn refusals(&self, sync: &DatabaseSync, picks: &[&Pick]) -> Vec<Option<Problem>> {
        let mut rivals = HashMap::<&str, Vec<&Pick>>::new();
        for &pick in picks.iter().filter(|pick| pick.refusal.is_none()) {
            rivals.entry(&pick.target).or_default().push(pick);
        }
        let refusal = |pick: &&Pick| {
            if pick.refusal.is_some() {
                return pick.refusal.clone();
            }
            let is_copied = self.has_copy_of(sync, pick);
            let rival = rivals[pick.target.as_str()].iter().find(|it| it.origin != pick.origin);
            if let Some(rival) = rival.filter(|_| !is_copied) {
                return Some(pick.clash_with(rival));
            }
            let table = self.table(&pick.target)?;
            check_free(table, &pick.label(), is_copied || sync.replace_existing).err()
        };
        picks.iter().map(refusal).collect()
    }
}
