//! The columns that are masked, and those that look as if they should be.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    capture::Facet,
    explore::{ProfileTable, TableProfile},
    mask::{ColumnMask, ListMasks, MaskSuggestion, ScanForMasks, SuggestMasks},
};

use super::{Reach, authors, in_force, reaching_in, strictest};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::{self, Entry},
    explore,
    store::{Db, Row},
};

/// All of the workspace's, or the twins of a name.
async fn tables(db: &mut Db, scope: &Scope, name: Option<&str>) -> Result<Vec<Entry>> {
    let Some(name) = name else { return catalog::all(db, scope).await };
    let mut twins = Vec::new();
    for &env in Env::ALL {
        twins.extend(catalog::lookup(db, scope, env, name).await?);
    }
    if twins.is_empty() { Err(Problem::not_found("table", name)) } else { Ok(twins) }
}

pub async fn list(control: Control, permit: Permit, request: ListMasks) -> Result<Vec<ColumnMask>> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let tables = tables(db, scope, request.table.as_deref()).await?;
    of_tables(db, scope, &tables).await
}

/// Where a mask was set, and by whom.
struct Origin {
    name: String,
    set_by: String,
    set_at: Timestamp,
}

/// Those of every workspace, by table and column.
async fn origins(db: &mut Db) -> Result<HashMap<(Uuid, Uuid), Origin>> {
    let all = sql!(
        "SELECT table_id, column_id, set_by, set_at,
           COALESCE(workspaces.name, '(deleted)') || '.' || table_name || '.' || column_name AS name
         FROM masks LEFT JOIN workspaces ON workspaces.id = workspace_id"
    );
    let read = |row: &Row| {
        let (name, set_by, set_at) = (row.get("name")?, row.get("set_by")?, row.get("set_at")?);
        Ok(((row.get("table_id")?, row.get("column_id")?), Origin { name, set_by, set_at }))
    };
    Ok(all.all(db, read).await?.into_iter().collect())
}

/// Of a column's several origins, it names the one whose mask is strictest.
async fn of_tables(db: &mut Db, scope: &Scope, tables: &[Entry]) -> Result<Vec<ColumnMask>> {
    let mut by_table = HashMap::<Uuid, Vec<Reach>>::new();
    for reach in reaching_in(db, scope.id).await? {
        by_table.entry(reach.table).or_default().push(reach);
    }
    let (origins, mut masks) = (origins(db).await?, Vec::new());
    for table in tables {
        let Some(all) = by_table.get(&table.id) else { continue };
        let mut held = in_force(all);
        let shown = authors::methods(db, table, &held).await?;
        masks.extend(table.definition.all_columns().filter_map(|column| {
            let id = column.id?;
            let lifted = || all.iter().filter(|it| it.column == id).copied().collect();
            let reaches = held.remove(&id).unwrap_or_else(lifted);
            let reach = reaches.iter().max_by_key(|it| (it.method, it.origin))?;
            let origin = origins.get(&reach.origin)?;
            Some(ColumnMask {
                env: table.env,
                table: table.definition.name.clone(),
                column: column.name.clone(),
                method: shown
                    .get(&id)
                    .map_or(strictest(&reaches), |it| *it)
                    .fitted(&column.column_type),
                inherited_from: (!reach.is_own).then(|| origin.name.clone()),
                lifted: reach.is_lifted,
                set_by: origin.set_by.clone(),
                set_at: origin.set_at,
            })
        }));
    }
    Ok(masks)
}

/// One for each column of a pair of twins. A profile is that of the table with its id.
async fn suggestions(
    db: &mut Db,
    scope: &Scope,
    tables: &[Entry],
    profiles: &[(Uuid, TableProfile)],
) -> Result<Vec<MaskSuggestion>> {
    let masked = of_tables(db, scope, tables).await?.into_iter();
    let mut settled = BTreeSet::from_iter(masked.map(|it| (it.table, it.column)));
    let mut found = Vec::new();
    for table in tables.iter().filter(|it| takes_suggestions(it)) {
        let name = &table.definition.name;
        let profile = profiles.iter().find(|(id, _)| *id == table.id);
        for column in &table.definition.columns {
            let summaries = profile.iter().flat_map(|(_, profile)| &profile.columns);
            let values = summaries.filter(|it| it.name == column.name).flat_map(|it| {
                it.histogram.iter().map(|bar| &bar.from).chain(&it.min).chain(&it.max)
            });
            let values = Vec::from_iter(values.map(String::as_str).filter(|it| !it.is_empty()));
            let suggestion = MaskSuggestion::of(name, column, &values);
            found
                .extend(suggestion.filter(|_| settled.insert((name.clone(), column.name.clone()))));
        }
    }
    Ok(found)
}

fn takes_suggestions(table: &Entry) -> bool {
    !table.is_view() && matches!(table.facet(), None | Some(Facet::State))
}

pub async fn suggest(
    control: Control,
    permit: Permit,
    request: SuggestMasks,
) -> Result<Vec<MaskSuggestion>> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let tables = tables(db, scope, request.table.as_deref()).await?;
    suggestions(db, scope, &tables, &[]).await
}

/// Judges by the commonest, least and greatest values that the profile finds.
pub async fn scan(
    control: Control,
    permit: Permit,
    request: ScanForMasks,
) -> Result<Vec<MaskSuggestion>> {
    let (ScanForMasks { workspace, table: name }, scope) = (request, &permit.workspace);
    let twins = tables(&mut *control.store.read().await?, scope, Some(&name)).await?;
    let mut profiles = Vec::new();
    for table in twins.iter().filter(|it| it.rows > 0 && takes_suggestions(it)) {
        let (workspace, env) = (workspace.clone(), table.env);
        let request = ProfileTable { workspace, env, table: name.clone(), partition: None };
        profiles
            .push((table.id, explore::profile(control.clone(), permit.clone(), request).await?));
    }
    suggestions(&mut *control.store.read().await?, scope, &twins, &profiles).await
}
