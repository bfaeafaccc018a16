//! The links of tables that are gone, such as those that a node makes anew each day.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Result, Uuid,
    lineage::{ColumnEdge, ColumnKey, Dataset, Inflow},
    table::Column,
};

use super::links::add_undrawn;
use crate::{
    Control,
    store::{Db, Row},
};

/// A table between many others is cheaper to keep than a link for each pair of them.
const MAX_BYPASSES: usize = 1000;

/// A link, with the table that it leads into.
fn link_in(row: &Row) -> Result<(Uuid, Inflow)> {
    let (from, edges) = (row.json("origin")?, row.json("edges")?);
    Ok((row.get("table_id")?, Inflow { from, behind_view: false, edges }))
}

/// Has what descends from a column of a purged table descend from its namesake too, as the graph
/// shows it. `name` is like `shop.orders`.
pub(crate) async fn follow_namesakes(
    db: &mut Db,
    table: Uuid,
    name: &str,
    column: &Column,
) -> Result<()> {
    let former = sql!(
        "SELECT table_id, origin, edges FROM lineage_links WHERE origin LIKE $1
           AND NOT EXISTS (SELECT 1 FROM tables WHERE id = from_table)",
        format!("%\"{name}\"%")
    );
    for (to, Inflow { from, mut edges, .. }) in former.all(db, link_in).await? {
        edges.retain(|edge| edge.from.name == column.name);
        edges.iter_mut().for_each(|edge| edge.from = ColumnKey::of(column));
        if from.table_name() == Some(name) {
            let from = Dataset::Table { id: table, name: name.into() };
            add_undrawn(db, to, &Inflow { from, behind_view: false, edges }).await?;
        }
    }
    Ok(())
}

/// Puts direct links in the place of those through purged tables, unless these are still drawn or
/// have a say in a mask. Each day's are then the same, and are stored once.
pub(crate) async fn bypass_purged(control: &Control) -> Result<()> {
    let mut tried = BTreeSet::from([Uuid::nil()]);
    loop {
        let purged = sql!(
            "SELECT id FROM (SELECT table_id AS id FROM lineage_links
               UNION SELECT from_table FROM lineage_links WHERE from_table IS NOT NULL) linked
             WHERE NOT EXISTS (SELECT 1 FROM tables WHERE tables.id = linked.id)
               AND NOT EXISTS (SELECT 1 FROM masks WHERE table_id = linked.id)
               AND NOT EXISTS (SELECT 1 FROM lifted_masks WHERE table_id = linked.id)
               AND NOT EXISTS (SELECT 1 FROM lineage_links WHERE from_table = linked.id
                 AND table_id <> linked.id AND superseded_in IS NULL)"
        );
        let mut purged: Vec<Uuid> = purged.column(&mut *control.store.read().await?).await?;
        purged.retain(|table| tried.insert(*table));
        if purged.is_empty() {
            return Ok(());
        }
        for table in purged {
            let mut db = control.store.write_unsynced().await?;
            bypass(&mut db, table).await?;
            db.commit().await?;
        }
    }
}

async fn bypass(db: &mut Db, table: Uuid) -> Result<()> {
    const ITS_LINKS: &str = "FROM lineage_links WHERE table_id = $1 OR from_table = $1";
    let links = sql!("SELECT table_id, origin, edges {ITS_LINKS}", table).all(db, link_in).await?;
    let links = links.into_iter().filter(|(_, it)| it.from.id().is_some() && !it.edges.is_empty());
    let (entering, leaving): (Vec<_>, Vec<_>) = links.partition(|(to, _)| *to == table);
    let is_cyclic = entering.iter().any(|(_, inflow)| inflow.from.id() == Some(table));
    if !leaving.is_empty() && (is_cyclic || entering.len() * leaving.len() > MAX_BYPASSES) {
        return Ok(());
    }
    sql!("DELETE {ITS_LINKS}", table).run(db).await?;
    sql!("DELETE FROM inherited_masks WHERE table_id = $1", table).run(db).await?;
    for (to, mut onward) in leaving {
        for (_, inflow) in &entering {
            let edges = joined(&inflow.edges, &onward.edges);
            add_undrawn(db, to, &Inflow { edges, ..inflow.clone() }).await?;
        }
        // Its namesake may yet be masked, for which the names are enough.
        if let Dataset::Table { id, name } = &mut onward.from
            && is_live(db, name).await?
        {
            *id = Uuid::nil();
            onward.edges.iter_mut().for_each(|edge| edge.from.id = None);
            onward.edges.sort();
            add_undrawn(db, to, &onward).await?;
        }
    }
    Ok(())
}

fn joined(first: &[ColumnEdge], second: &[ColumnEdge]) -> Vec<ColumnEdge> {
    let edges = first.iter().flat_map(|first| {
        second.iter().filter(|second| second.from.id == first.to.id).map(|second| ColumnEdge {
            from: first.from.clone(),
            to: second.to.clone(),
            derivation: first.derivation.max(second.derivation),
        })
    });
    Vec::from_iter(edges.collect::<BTreeSet<_>>())
}

async fn is_live(db: &mut Db, name: &str) -> Result<bool> {
    let (schema, bare) = name.split_once('.').unwrap_or_default();
    let found = sql!(
        "SELECT env, workspaces.name FROM workspaces JOIN tables ON workspace_id = workspaces.id
         WHERE tables.name = $1 AND dropped_at IS NULL",
        bare
    );
    let read = |row: &Row| Ok(row.get::<Env>("env")?.schema(&row.get::<String>("name")?));
    Ok(found.all(db, read).await?.iter().any(|own| own == schema))
}
