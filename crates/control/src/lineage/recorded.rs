//! The links that writes have recorded and that are still drawn.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use headrace_api::{
    Env, Result, Uuid,
    lineage::{Carrier, Dataset},
};

use super::{
    network::{Edges, Link, Place, Way},
    world::World,
};
use crate::{
    access::Permit,
    store::{Db, Row, Statement},
};

const DRAWN: &str = "superseded_in IS NULL AND behind_view = 0";
const COLUMNS: &str = "table_id, origin, carrier, edges";

struct Stored {
    table: Uuid,
    origin: Dataset,
    carrier: Carrier,
    edges: String,
}

impl Stored {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            table: row.get("table_id")?,
            origin: row.json("origin")?,
            carrier: row.json("carrier")?,
            edges: row.get("edges")?,
        })
    }
}

/// Those into the workspace's tables and into the dropped tables that these came through, and
/// those out to other workspaces. Another workspace's tables are named only to its members.
pub(super) async fn links(db: &mut Db, permit: &Permit, world: &World) -> Result<Vec<Link>> {
    let scope = &permit.workspace;
    let mut names: HashMap<Uuid, String> =
        world.tables.iter().map(|(name, known)| (known.table.id, name.clone())).collect();
    let workflows = sql!("SELECT id, name FROM workflows WHERE workspace_id = $1", scope.id);
    let workflows = workflows.all(db, |row| Ok((row.get("id")?, row.get("name")?))).await?;
    let workflows: HashMap<String, String> = workflows.into_iter().collect();
    let schemas: Vec<_> = Env::ALL.iter().map(|&env| scope.schema(env) + ".").collect();
    let is_own = |name: &str| schemas.iter().any(|schema| name.starts_with(schema));

    let (mut links, mut shown) = (onward(db, permit, &names).await?, HashMap::new());
    let mut found = sql!(
        "SELECT {COLUMNS} FROM tables JOIN lineage_links ON table_id = tables.id
         WHERE workspace_id = $1 AND dropped_at IS NULL AND {DRAWN}",
        scope.id
    )
    .all(db, Stored::from_row)
    .await?;
    while !found.is_empty() {
        let mut dropped = Vec::new();
        for Stored { table, origin, mut carrier, edges } in found.drain(..) {
            let mut edges = Edges::Recorded(edges);
            let from = match origin {
                Dataset::Table { id, name } if !is_own(&name) => {
                    let is_shown = match shown.entry(id) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(new) => *new.insert(is_member_at(db, permit, id).await?),
                    };
                    if is_shown {
                        Place::Table(name)
                    } else {
                        edges = Edges::Known(Vec::new());
                        Place::Elsewhere(Way::Up)
                    }
                }
                Dataset::Table { id, .. } if names.contains_key(&id) => {
                    Place::Table(names[&id].clone())
                }
                Dataset::Table { id, name } => {
                    // A table that has been made again under the name stands for it.
                    dropped.extend((!world.tables.contains_key(&name)).then_some(id));
                    names.insert(id, name.clone());
                    Place::Table(name)
                }
                external => Place::of(external),
            };
            carrier.workflow = carrier.workflow.and_then(|id| workflows.get(&id).cloned());
            let to = Place::Table(names[&table].clone());
            links.push(Link { from, to, carrier: Some(carrier), is_planned: false, edges });
        }
        let into = format!("SELECT {COLUMNS} FROM lineage_links WHERE {DRAWN} AND table_id");
        for some in Statement::among(&into, &dropped) {
            found.extend(some.all(db, Stored::from_row).await?);
        }
    }
    Ok(links)
}

async fn is_member_at(db: &mut Db, permit: &Permit, table: Uuid) -> Result<bool> {
    match sql!("SELECT workspace_id FROM tables WHERE id = $1", table).value(db).await? {
        Some(workspace) => Ok(!permit.actor.roles_in(db, workspace).await?.is_empty()),
        None => Ok(false),
    }
}

/// The links to other workspaces.
async fn onward(db: &mut Db, permit: &Permit, own: &HashMap<Uuid, String>) -> Result<Vec<Link>> {
    let found = sql!(
        "SELECT from_table, edges, readers.workspace_id, readers.env, readers.name,
           workspaces.name AS workspace
         FROM tables sources JOIN lineage_links ON from_table = sources.id
         JOIN tables readers ON readers.id = table_id
         JOIN workspaces ON workspaces.id = readers.workspace_id
         WHERE sources.workspace_id = $1 AND readers.workspace_id <> $1
           AND readers.dropped_at IS NULL AND {DRAWN}",
        permit.workspace.id
    );
    let read = |row: &Row| {
        let schema = row.get::<Env>("env")?.schema(&row.get::<String>("workspace")?);
        let name = format!("{schema}.{}", row.get::<String>("name")?);
        Ok((row.get("from_table")?, row.get("workspace_id")?, name, row.get("edges")?))
    };
    let found: Vec<(Uuid, Uuid, String, String)> = found.all(db, read).await?;
    let mut joined = HashSet::new();
    for workspace in found.iter().map(|link| link.1).collect::<HashSet<_>>() {
        if !permit.actor.roles_in(db, workspace).await?.is_empty() {
            joined.insert(workspace);
        }
    }
    let link = |(from, workspace, name, edges)| {
        let (to, edges) = match joined.contains(&workspace) {
            true => (Place::Table(name), Edges::Recorded(edges)),
            false => (Place::Elsewhere(Way::Down), Edges::Known(Vec::new())),
        };
        let from = Place::Table(own.get(&from)?.clone());
        Some(Link { from, to, carrier: None, is_planned: false, edges })
    };
    Ok(found.into_iter().filter_map(link).collect())
}
