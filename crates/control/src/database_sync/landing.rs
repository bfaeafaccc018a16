//! One table's way into the warehouse. Its rows, its cursor and the record that it has landed are
//! one commit, so that no later attempt loads it twice.

use headrace_api::{
    Done, Problem, Result, Uuid,
    database_sync::{CURSOR_NAME, Layout},
    job::{
        CatalogChange, CopyOutcome, CopyTarget, EndCopy, Intent, LogEntry, OpenCopy, Opening,
        TableWrite, Widening,
    },
    run::{Progress, State},
    table::{Effect, TableDefinition},
    words::count,
};

use super::{
    claims::{Claim, check_free},
    copies::Copying,
};
use crate::{
    Control,
    catalog::{self, Entry, changes::Changes, commit, cursors, definitions, delta_log},
    jobs::{self, Lease, log},
    store::{Db, Json, now},
};

/// A table of the job that has not ended.
struct Open {
    copying: Copying,
    terms: String,
    label: String,
    origin: String,
    may_replace: bool,
}

impl Open {
    async fn find(db: &mut Db, lease: Lease, target: &str) -> Result<Option<Self>> {
        let copying = Copying::load(db, lease).await?;
        let found = sql!(
            "SELECT * FROM table_copies
             WHERE instance_id = $1 AND target = $2 AND state IN ('waiting', 'running')",
            copying.attempt.instance,
            target,
        );
        let found = found.first(db, |row| {
            Ok((row.get("terms")?, row.get("label")?, row.get("origin")?, row.get("may_replace")?))
        });
        let open = |(terms, label, origin, may_replace)| Self {
            copying,
            terms,
            label,
            origin,
            may_replace,
        };
        Ok(found.await?.map(open))
    }

    /// Refuses a table that is another's, and gives what this origin has loaded into it.
    async fn claim(&self, db: &mut Db, table: &Entry) -> Result<Option<Claim>> {
        let claim = Claim::on(db, table.id).await?.filter(|claim| claim.origin == self.origin);
        check_free(table, &self.label, claim.is_some() || self.may_replace).map(|()| claim)
    }

    async fn make(&self, db: &mut Db, change: CatalogChange) -> Result<()> {
        let Copying { job, permit, .. } = &self.copying;
        Changes { db, permit, job: job.id, tables: Vec::new() }.make(change).await.map(drop)
    }

    async fn alter(
        &self,
        db: &mut Db,
        table: &Entry,
        before: TableDefinition,
        after: TableDefinition,
        rewritten: Option<TableWrite>,
    ) -> Result<Entry> {
        let changes = before.changes_to(&after).into_iter().map(|change| change.summary);
        let note = format!("`{}`: {}.", after.name, Vec::from_iter(changes).join("; "));
        let (before, after) = (Box::new(before), Box::new(after));
        self.make(db, CatalogChange::AlterTable { table: table.id, before, after, rewritten })
            .await?;
        log::append(db, self.copying.job.id, &LogEntry::info(note)).await?;
        catalog::by_id(db, &self.copying.permit.workspace, table.id).await
    }

    async fn reserve(&self, db: &mut Db, layout: &Layout) -> Result<Entry> {
        let Copying { job, permit, .. } = &self.copying;
        let wanted = layout.definition.clone();
        let definition = commit::identified(db, &permit.workspace, job.env, wanted, None).await?;
        definitions::reserve(db, permit, job.env, &definition).await
    }

    async fn publish(&self, db: &mut Db, write: TableWrite, columns: Vec<String>) -> Result<()> {
        let table = catalog::by_id(db, &self.copying.permit.workspace, write.table).await?;
        self.claim(db, &table).await?;
        let change = match table.versions {
            0 => CatalogChange::CreateReserved { write, if_not_exists: false },
            _ => CatalogChange::Write(write),
        };
        self.make(db, change).await?;
        Claim { origin: self.origin.clone(), columns }.save(db, table.id).await
    }

    async fn close(
        &self,
        db: &mut Db,
        progress: Progress,
        problem: Option<&Problem>,
    ) -> Result<()> {
        sql!(
            "UPDATE table_copies SET state = $3, progress = $4, problem = $5, finished_at = $6,
               started_at = COALESCE(started_at, $6)
             WHERE instance_id = $1 AND terms = $2",
            self.copying.attempt.instance,
            self.terms,
            if problem.is_some() { State::Failed } else { State::Succeeded },
            Json(progress),
            problem.map(Json),
            now(),
        )
        .run(db)
        .await
        .map(drop)
    }
}

/// Records that a table has landed whose batch was held. Tells whether all the others have too.
pub(crate) async fn land_held(
    db: &mut Db,
    instance: Uuid,
    table: Uuid,
    target: &str,
    columns: &[String],
    progress: Progress,
) -> Result<bool> {
    let origin = sql!(
        "UPDATE table_copies SET state = $3, progress = $4, problem = NULL, finished_at = $5
         WHERE instance_id = $1 AND target = $2 AND started_at IS NOT NULL RETURNING origin",
        instance,
        target,
        State::Succeeded,
        Json(progress),
        now(),
    );
    let origin = origin.value(db).await?.ok_or_else(|| not_open(target))?;
    Claim { origin, columns: columns.to_vec() }.save(db, table).await?;
    let left = sql!(
        "SELECT COUNT(*) FROM table_copies WHERE instance_id = $1 AND state <> $2",
        instance,
        State::Succeeded
    );
    Ok(left.count(db).await? == 0)
}

fn not_open(target: &str) -> Problem {
    Problem::internal(format!("`{target}` is not among the tables that the job has left"))
}

pub async fn open(control: Control, lease: Lease, request: OpenCopy) -> Result<Opening> {
    let OpenCopy { layout, partition, widening } = request;
    let name = &layout.definition.name;
    let mut db = control.store.write().await?;
    if let Some(reply) = lease.earlier_reply(&mut db).await? {
        return Ok(reply);
    }
    let open = Open::find(&mut db, lease, name).await?.ok_or_else(|| not_open(name))?;
    let Copying { job, attempt, permit } = &open.copying;
    let scope = &permit.workspace;
    sql!(
        "UPDATE table_copies SET state = $3, started_at = COALESCE(started_at, $4)
         WHERE instance_id = $1 AND terms = $2",
        attempt.instance,
        open.terms,
        State::Running,
        now(),
    )
    .run(&mut db)
    .await?;
    let mut table = match catalog::lookup(&mut db, scope, job.env, name).await? {
        Some(table) => table,
        None => open.reserve(&mut db, &layout).await?,
    };
    let claim = open.claim(&mut db, &table).await?;
    jobs::note_staging(&mut db, job.id, table.id, Intent::Write).await?;
    if let Some(Widening { before, after, write }) = widening {
        table = open.alter(&mut db, &table, before, after, Some(write)).await?;
    }
    let grown = layout.grown_from(&table.definition)?;
    match table.definition.changes_to(&grown).iter().map(|change| change.effect).max() {
        None => {}
        Some(Effect::Rewrite) if table.rows > 0 => {
            jobs::note_staging(&mut db, job.id, table.id, Intent::Modify).await?;
            let before = Some(&table.definition);
            let definition = commit::identified(&mut db, scope, job.env, grown, before).await?;
            let snapshot = Box::new(table.snapshot(&mut db, scope).await?);
            let opening = Opening::Widen { snapshot, definition: Box::new(definition) };
            lease.keep_reply(&mut db, &opening).await?;
            return db.commit().await.map(|()| opening);
        }
        Some(_) => {
            table = open.alter(&mut db, &table, table.definition.clone(), grown, None).await?
        }
    }
    let columns = &layout.definition.columns;
    let target = CopyTarget {
        partition: table.definition.resolve_partition(&partition)?,
        starts_afresh: claim.is_none(),
        lacks_values: claim.is_some_and(|it| columns.iter().any(|c| !it.columns.contains(&c.name))),
        cursor: match layout.cursor {
            Some(_) => Some(cursors::stored(&mut db, table.id, CURSOR_NAME).await?),
            None => None,
        },
        table: table.reference(scope),
    };
    let opening = Opening::Ready(Box::new(target));
    lease.keep_reply(&mut db, &opening).await?;
    db.commit().await.map(|()| opening)
}

pub async fn end(control: Control, lease: Lease, request: EndCopy) -> Result<Done> {
    let EndCopy { target, progress, outcome } = request;
    let mut db = control.store.write().await?;
    if let Some(reply) = lease.earlier_reply(&mut db).await? {
        return Ok(reply);
    }
    lease.keep_reply(&mut db, &Done {}).await?;
    let open = Open::find(&mut db, lease, &target).await?;
    let (open, write, columns) = match (open, outcome) {
        (Some(open), CopyOutcome::Staged { write, columns }) => (open, write, columns),
        (Some(open), CopyOutcome::Failed(problem)) => {
            open.close(&mut db, Progress { rows_written: 0, ..progress }, Some(&problem)).await?;
            crate::quality::give_up(&mut db, open.copying.job.id, &target).await?;
            open.copying.log_failure(&mut db, &open.label, &problem).await?;
            return db.commit().await.map(|()| Done {});
        }
        // It has landed, and the job has missed the reply.
        (None, CopyOutcome::Failed(_)) => return Ok(Done {}),
        (None, CopyOutcome::Staged { .. }) => return Err(not_open(&target)),
    };
    let (table, job, rows) = (write.table, open.copying.job.id, progress.rows_written);
    open.publish(&mut db, *write, columns).await?;
    open.close(&mut db, progress, None).await?;
    // As with a script's statements, these rows count however the job ends.
    sql!(
        "UPDATE jobs SET statements_done = statements_done + 1,
           rows_written = CASE WHEN statements_done > 0 THEN rows_written ELSE 0 END + $2
         WHERE id = $1",
        job,
        rows,
    )
    .run(&mut db)
    .await?;
    let note = format!("`{}` has landed in `{target}`: {}.", open.label, count(rows, "row"));
    log::append(&mut db, job, &LogEntry::info(note)).await?;
    db.commit().await?;
    delta_log::catch_up_or_warn(&control, table).await;
    Ok(Done {})
}
