//! A stream's numbered versions, which never change.

use headrace_api::{
    Env, Problem, Result, Uuid,
    deploy::{DeployedKind, DeploymentState, PAGE_SIZE},
    stream::{ListStreamVersions, StreamDefinition, StreamVersion},
};

use super::{StoredStream, Subscribed};
use crate::{
    Control,
    access::Permit,
    deployments::{self, Request},
    store::{Db, Json, now},
};

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListStreamVersions,
) -> Result<Vec<StreamVersion>> {
    let db = &mut *control.store.read().await?;
    let stream = StoredStream::find(db, &permit.workspace, &request.stream).await?.id;
    let deployed = deployed(db, stream).await?;
    sql!(
        "SELECT * FROM stream_versions WHERE stream_id = $1 AND number < $2
         ORDER BY number DESC LIMIT {PAGE_SIZE}",
        stream,
        request.before.map_or(u64::MAX, u64::from),
    )
    .all(db, |row| {
        let number = row.get("number")?;
        Ok(StreamVersion {
            number,
            message: row.get("message")?,
            committed_by: row.get("committed_by")?,
            committed_at: row.get("committed_at")?,
            deployed: deployed == Some(number),
            definition: row.json("definition")?,
        })
    })
    .await
}

pub(super) async fn deployed(db: &mut Db, stream: Uuid) -> Result<Option<u32>> {
    Ok(Subscribed::lookup(db, stream, Env::Prod).await?.and_then(|running| running.version))
}

/// A version's, or the draft.
pub(crate) async fn definition(
    db: &mut Db,
    stream: &StoredStream,
    version: Option<u32>,
) -> Result<StreamDefinition> {
    let Some(number) = version else { return Ok(stream.draft.clone()) };
    let found = sql!(
        "SELECT definition FROM stream_versions WHERE stream_id = $1 AND number = $2",
        stream.id,
        number
    );
    let unknown =
        || Problem::not_found("version", number).fix("Choose one of the stream's versions.");
    found.value(db).await?.map(|Json(definition)| definition).ok_or_else(unknown)
}

/// Gives the definition's number. One that equals the latest version is that one.
pub(super) async fn commit(
    db: &mut Db,
    permit: &Permit,
    stream: Uuid,
    definition: &StreamDefinition,
    message: &str,
) -> Result<u32> {
    let latest = sql!(
        "SELECT number, definition FROM stream_versions WHERE stream_id = $1
         ORDER BY number DESC LIMIT 1",
        stream
    )
    .first(db, |row| Ok((row.get::<u32>("number")?, row.json::<StreamDefinition>("definition")?)));
    let number = match latest.await? {
        Some((number, same)) if same == *definition => return Ok(number),
        Some((number, _)) => number + 1,
        None => 1,
    };
    sql!(
        "INSERT INTO stream_versions
           (stream_id, number, message, committed_by, committed_at, definition)
         VALUES ($1, $2, $3, $4, $5, $6)",
        stream,
        number,
        message,
        permit.actor.name,
        now(),
        Json(definition),
    )
    .run(db)
    .await
    .map(|_| number)
}

/// Gives an admin's change in production its version and its deployment. Call it before the change
/// is applied.
pub(super) async fn record_direct(
    db: &mut Db,
    permit: &Permit,
    stream: Uuid,
    definition: &StreamDefinition,
) -> Result<u32> {
    let message = "Changed directly in production.";
    let running = Subscribed::lookup(db, stream, Env::Prod).await?;
    let replaces = running.as_ref().and_then(|running| running.version);
    if let Some(same) = replaces.filter(|_| running.is_some_and(|it| it.definition == *definition))
    {
        return Ok(same);
    }
    let number = commit(db, permit, stream, definition, message).await?;
    let (kind, version) = (DeployedKind::Stream, Some(number));
    let request = Request { kind, subject: stream, version, replaces, message };
    let deployment = request.open(db, permit, false).await?;
    deployments::settle(db, permit, &deployment, DeploymentState::Done, "").await.map(|_| number)
}
