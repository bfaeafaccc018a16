//! A captured table's four rows in the catalog, which come, change and go together.

use headrace_api::{
    Problem, Result, Uuid, capture::Facet, history::Operation, job::Intent, names,
    table::TableDefinition,
};

use super::Capture;
use crate::{
    access::Permit,
    catalog::{self, Entry, definitions, revision::Revision},
    jobs,
    store::{Db, Json, now},
};

/// Stands for a stream where a user's name would. No user can have it.
const STREAM: &str = "(stream)";

pub(super) async fn load(db: &mut Db, table: Uuid) -> Result<Entry> {
    let lost = || Problem::internal(format!("a captured table has lost its table {table}"));
    Entry::load(db, table).await?.ok_or_else(lost)
}

impl Capture {
    /// As SQL sees it.
    fn shown(&self, facet: Facet) -> TableDefinition {
        self.shapes.definition(self.id, self.target(), facet, self.partition_by)
    }

    /// As its files and its Delta log have it, if it has those.
    fn stored(&self, facet: Facet) -> Option<TableDefinition> {
        matches!(facet, Facet::Base | Facet::Log)
            .then(|| self.shapes.stored_definition(self.target(), facet, self.partition_by))
    }
}

/// Why it can't have its four names, if so.
pub(super) async fn obstacle(
    db: &mut Db,
    permit: &Permit,
    capture: &Capture,
) -> Result<Option<Problem>> {
    let scope = &permit.workspace;
    for name in Facet::ALL.iter().map(|facet| facet.name(capture.target())) {
        if let Err(problem) = names::check_table(&name) {
            return Ok(Some(problem.fix("Give the table another name in the warehouse.")));
        }
        if let Some(other) = catalog::lookup(db, scope, capture.env, &name).await? {
            return Ok(Some(definitions::name_taken(scope, &other).fix(
                "Give the captured table another name, or rename the other and then resync it.",
            )));
        }
    }
    Ok(None)
}

/// `job` is the stream's, which stages files for them.
pub(super) async fn create(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    capture: &Capture,
) -> Result<()> {
    let ids = [capture.state, capture.base, capture.log, Uuid::now_v7()];
    for (&facet, id) in Facet::ALL.iter().zip(ids) {
        let stored = capture.stored(facet);
        let has_files = stored.is_some();
        let definition = stored.unwrap_or_else(|| capture.shown(facet));
        sql!(
            "INSERT INTO tables (id, workspace_id, env, name, definition, created_by, created_at,
               updated_at, capture_id, facet)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, $9)",
            id,
            capture.workspace,
            capture.env,
            definition.name,
            Json(&definition),
            STREAM,
            now(),
            capture.id,
            facet,
        )
        .run(db)
        .await?;
        let table = load(db, id).await?;
        Revision {
            definition: Some(&definition),
            written: definitions::inherent_partitions(&definition),
            ..Revision::new(Operation::Create, None)
        }
        .commit(db, permit, &table)
        .await?;
        crate::grants::restrictions::inherit(db, &table, &table.definition.name).await?;
        if has_files {
            jobs::note_staging(db, job, id, Intent::Write).await?;
        }
    }
    let event = permit.did("table.create", capture.target()).env(capture.env);
    event.detail(format!("captures {}", capture.selection.from)).record(db).await?;
    show(db, capture).await
}

/// Brings the four level with the capture's shapes and name.
pub(super) async fn redefine(db: &mut Db, permit: &Permit, capture: &Capture) -> Result<()> {
    for (facet, id) in [(Facet::Base, capture.base), (Facet::Log, capture.log)] {
        let (table, stored) = (load(db, id).await?, capture.stored(facet));
        if stored != Some(definitions::at(db, id, table.latest_version()).await?) {
            Revision { definition: stored.as_ref(), ..Revision::new(Operation::Alter, None) }
                .commit(db, permit, &table)
                .await?;
        }
    }
    show(db, capture).await
}

/// Stores the shapes, and what the catalog shows of them.
async fn show(db: &mut Db, capture: &Capture) -> Result<()> {
    for &facet in Facet::ALL {
        let definition = capture.shown(facet);
        let shown = sql!(
            "UPDATE tables SET name = $3, definition = $4 WHERE capture_id = $1 AND facet = $2
             RETURNING id",
            capture.id,
            facet,
            definition.name,
            Json(&definition),
        );
        for table in shown.column(db).await? {
            crate::masks::follow_definition(db, capture.workspace, table, &definition).await?;
        }
    }
    let key = capture.shapes.0.last().into_iter().flat_map(|shape| shape.key());
    sql!(
        "UPDATE captures SET shapes = $2, key_columns = $3 WHERE id = $1",
        capture.id,
        Json(&capture.shapes),
        Json(Vec::from_iter(key.map(|column| &column.name))),
    )
    .run(db)
    .await
    .map(drop)
}

/// If a table that has been dropped or restored is a state, has the other three follow it.
pub(crate) async fn follow_state(db: &mut Db, table: &Entry) -> Result<()> {
    let Some(captured) = &table.captured else { return Ok(()) };
    let (capture, state) = (captured.id, table.id);
    sql!(
        "UPDATE tables SET (dropped_at, dropped_by) =
           (SELECT dropped_at, dropped_by FROM tables WHERE id = $2)
         WHERE capture_id = $1",
        capture,
        state
    )
    .run(db)
    .await?;
    sql!(
        "UPDATE captures SET dropped =
           (SELECT COUNT(*) FROM tables WHERE id = $2 AND dropped_at IS NOT NULL)
         WHERE id = $1",
        capture,
        state
    )
    .run(db)
    .await
    .map(drop)
}

/// Gives dropped tables the names under which they are to come back, which have to be free. Tells
/// whose Delta log has to catch up.
pub(crate) async fn rename_dropped(db: &mut Db, capture: Uuid, target: &str) -> Result<Vec<Uuid>> {
    let mut capture = Capture::load(db, capture).await?;
    let permit = Permit::for_upkeep(db, capture.workspace).await?;
    capture.selection.target = target.into();
    if let Some(problem) = obstacle(db, &permit, &capture).await? {
        return Err(problem.fix("Choose another name.").field("name"));
    }
    capture.save(db).await?;
    redefine(db, &permit, &capture).await.map(|()| vec![capture.base, capture.log])
}
