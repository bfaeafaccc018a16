//! Looking at held batches, and discarding one.

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    quality::{BatchState, DiscardBatch, GetHeldBatch, HeldBatch, ListHeldBatches, PAGE_SIZE},
};

use super::{
    holding::{self, Facts, HELD_FOR},
    record::Record,
    viewer::Viewer,
};
use crate::{
    Control,
    access::Permit,
    store::{Db, Row},
    workflows::versions::check_message,
};

const BATCHES: &str = "
    SELECT id, state, job_id, user_id, facts, held_at, decided_by, decided_at, comment
    FROM held_batches WHERE workspace_id = $1 AND env = $2";

pub(super) struct Batch {
    pub id: Uuid,
    pub job: Uuid,
    pub user: Option<Uuid>,
    pub facts: Facts,
    state: BatchState,
    held_at: Timestamp,
    decided_by: Option<String>,
    decided_at: Option<Timestamp>,
    comment: String,
}

impl Batch {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            job: row.get("job_id")?,
            user: row.get("user_id")?,
            facts: row.json("facts")?,
            state: row.get::<String>("state")?.parse()?,
            held_at: row.get("held_at")?,
            decided_by: row.get("decided_by")?,
            decided_at: row.get("decided_at")?,
            comment: row.get("comment")?,
        })
    }

    async fn find(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<Self> {
        let found = sql!("{BATCHES} AND id = $3", permit.workspace.id, env, id);
        found
            .first(db, Self::from_row)
            .await?
            .ok_or_else(|| Problem::not_found_in(env, "batch", id))
    }

    pub async fn held(db: &mut Db, permit: &Permit, env: Env, id: Uuid) -> Result<Self> {
        match Self::find(db, permit, env, id).await? {
            held @ Self { state: BatchState::Held, .. } => Ok(held),
            Self { state, comment, .. } => {
                let message = format!("This batch is {state}, and no longer held. {comment}");
                Err(Problem::conflict(message.trim_end()))
            }
        }
    }

    /// Ends the hold in an operator's name, and gives the batch as it is then.
    pub async fn decide(
        self,
        db: &mut Db,
        permit: &Permit,
        env: Env,
        state: BatchState,
        comment: &str,
    ) -> Result<HeldBatch> {
        holding::close(db, self.id, state, Some(&permit.actor.name), comment).await?;
        let action = if state == BatchState::Published { "batch.publish" } else { "batch.discard" };
        let (object, detail) = (self.facts.tables.join(", "), format!("{} {comment}", self.id));
        permit.did(action, &object).env(env).detail(detail.trim_end()).record(db).await?;
        Self::find(db, permit, env, self.id).await?.describe(db, &mut Viewer::new(permit)).await
    }

    async fn describe(self, db: &mut Db, viewer: &mut Viewer<'_>) -> Result<HeldBatch> {
        let Self { id, state, facts, held_at, decided_by, decided_at, comment, .. } = self;
        let (Facts { tables, rows, writer, user, .. }, mut checks) = (facts, Vec::new());
        for record in Record::of_batch(db, id).await? {
            viewer.meet(db, &record).await?;
            checks.push(viewer.check(&record)?);
        }
        let expires_at = held_at + HELD_FOR;
        Ok(HeldBatch {
            id,
            state,
            tables,
            rows,
            writer,
            user,
            checks,
            held_at,
            expires_at,
            decided_by,
            decided_at,
            comment,
        })
    }
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListHeldBatches,
) -> Result<Vec<HeldBatch>> {
    let db = &mut *control.store.read().await?;
    let found = sql!(
        "{BATCHES} AND id < $3 AND ($4 = 1 OR state = 'held') AND ($5 IS NULL OR run_id = $5)
           AND ($6 IS NULL OR EXISTS (SELECT 1 FROM quality_checks
             WHERE batch_id = held_batches.id AND table_name = $6))
         ORDER BY id DESC LIMIT {PAGE_SIZE}",
        permit.workspace.id,
        request.env,
        request.before.unwrap_or(Uuid::max()),
        request.all,
        request.run,
        request.table.map(|name| name.to_lowercase()),
    );
    let (mut viewer, mut batches) = (Viewer::new(&permit), Vec::new());
    for batch in found.all(db, Batch::from_row).await? {
        batches.push(batch.describe(db, &mut viewer).await?);
    }
    Ok(batches)
}

pub async fn get(control: Control, permit: Permit, request: GetHeldBatch) -> Result<HeldBatch> {
    let db = &mut *control.store.read().await?;
    let batch = Batch::find(db, &permit, request.env, request.batch).await?;
    batch.describe(db, &mut Viewer::new(&permit)).await
}

pub async fn discard(control: Control, permit: Permit, request: DiscardBatch) -> Result<HeldBatch> {
    let DiscardBatch { env, batch, comment, .. } = request;
    check_message("comment", &comment)?;
    let mut db = control.store.write().await?;
    let batch = Batch::held(&mut db, &permit, env, batch).await?;
    let discarded =
        batch.decide(&mut db, &permit, env, BatchState::Discarded, comment.trim()).await?;
    db.commit().await.map(|()| discarded)
}
