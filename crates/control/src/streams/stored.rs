//! A stream's row: its name and its draft.

use headrace_api::{Problem, Result, Uuid, stream::StreamDefinition};

use crate::{
    access::Scope,
    store::{Db, Json, Row},
};

#[derive(Debug, Clone)]
pub(crate) struct StoredStream {
    pub id: Uuid,
    pub name: String,
    pub draft: StreamDefinition,
    /// Rises with each change of the draft.
    pub revision: u64,
}

impl StoredStream {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            draft: row.json("draft")?,
            revision: row.get("revision")?,
        })
    }

    /// By name.
    pub(crate) async fn all(db: &mut Db, scope: &Scope) -> Result<Vec<Self>> {
        let streams = sql!("SELECT * FROM streams WHERE workspace_id = $1", scope.id);
        let mut streams = streams.all(db, Self::from_row).await?;
        streams.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(streams)
    }

    pub(crate) async fn lookup(db: &mut Db, scope: &Scope, name: &str) -> Result<Option<Self>> {
        let name = name.trim().to_lowercase();
        sql!("SELECT * FROM streams WHERE workspace_id = $1 AND name = $2", scope.id, name)
            .first(db, Self::from_row)
            .await
    }

    pub(crate) async fn find(db: &mut Db, scope: &Scope, name: &str) -> Result<Self> {
        if let Some(stream) = Self::lookup(db, scope, name).await? {
            return Ok(stream);
        }
        let known = Self::all(db, scope).await?;
        Err(Problem::not_found("stream", name)
            .fix("List them with `headrace stream list`.")
            .suggest(name, known.iter().map(|stream| stream.name.as_str())))
    }

    pub(super) async fn add(
        db: &mut Db,
        scope: &Scope,
        name: &str,
        draft: &StreamDefinition,
    ) -> Result<Self> {
        let stream =
            Self { id: Uuid::now_v7(), name: name.into(), draft: draft.clone(), revision: 1 };
        sql!(
            "INSERT INTO streams (id, workspace_id, name, draft, revision)
             VALUES ($1, $2, $3, $4, $5)",
            stream.id,
            scope.id,
            name,
            Json(draft),
            stream.revision,
        )
        .run(db)
        .await
        .map(|_| stream)
    }

    pub(super) async fn save_draft(&self, db: &mut Db, draft: &StreamDefinition) -> Result<()> {
        if *draft == self.draft {
            return Ok(());
        }
        sql!(
            "UPDATE streams SET draft = $2, revision = revision + 1 WHERE id = $1",
            self.id,
            Json(draft)
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Its deployment that waits for approval.
    pub(super) async fn pending(&self, db: &mut Db) -> Result<Option<Uuid>> {
        sql!("SELECT id FROM deployments WHERE stream_id = $1 AND state = 'pending'", self.id)
            .value(db)
            .await
    }
}

/// Deletes a stream that no environment has and no deployment waits for. Tells whether it did.
pub(crate) async fn forget_if_unused(db: &mut Db, stream: Uuid) -> Result<bool> {
    let deleted = sql!(
        "DELETE FROM streams WHERE id = $1
           AND NOT EXISTS (SELECT 1 FROM subscriptions WHERE stream_id = $1)
           AND NOT EXISTS (SELECT 1 FROM deployments WHERE stream_id = $1 AND state = 'pending')",
        stream
    );
    Ok(deleted.run(db).await? > 0)
}
