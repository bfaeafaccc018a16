//! The storage quota. It refuses a write whole, before anything of it is committed.

use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{StreamCommit, TableStep},
    usage::{Amounts, GetStorageUse, MAKING_ROOM, MAX_QUOTA, SetQuota, StorageUse},
    words::size,
};

use super::{meter::Meter, storage};
use crate::{
    Control,
    access::{Admin, Permit, Scope},
    alerts::{self, About, Event},
    store::{Db, now},
};

pub async fn get(control: Control, permit: Permit, _: GetStorageUse) -> Result<StorageUse> {
    describe(&mut *control.store.read().await?, permit.workspace.id).await
}

pub async fn set(control: Control, admin: Admin, request: SetQuota) -> Result<StorageUse> {
    let SetQuota { name, bytes: quota } = request;
    if quota.is_some_and(|bytes| !(1..=MAX_QUOTA).contains(&bytes)) {
        return Err(Problem::invalid("A quota is between 1 B and 1,000 PB.")
            .fix("For no quota, give no size.")
            .field("bytes"));
    }
    let mut db = control.store.write().await?;
    let found = sql!("SELECT * FROM workspaces WHERE name = $1", name.to_lowercase());
    let found = found.first(&mut db, Scope::from_row).await?;
    let scope = found.ok_or_else(|| Problem::not_found("workspace", &name))?;
    let before = describe(&mut db, scope.id).await?;
    sql!("UPDATE workspaces SET storage_quota = $2 WHERE id = $1", scope.id, quota)
        .run(&mut db)
        .await?;
    sql!(
        "UPDATE subscriptions SET retry_at = $2
         WHERE workspace_id = $1 AND awaited_bytes > 0 AND retry_at IS NOT NULL",
        scope.id,
        now()
    )
    .run(&mut db)
    .await?;
    let after = StorageUse { quota, ..before };
    warn(&mut db, scope.id, before, after).await?;
    let [was, is] = [before.quota, quota].map(|quota| quota.map_or("none".into(), size));
    let event = admin.0.did("workspace.set-quota", &scope.name).within(&scope);
    event.detail(format!("{is}, was {was}")).record(&mut db).await?;
    db.commit().await.map(|()| after)
}

async fn quota_of(db: &mut Db, workspace: Uuid) -> Result<Option<u64>> {
    let quota = sql!("SELECT storage_quota FROM workspaces WHERE id = $1", workspace);
    Ok(quota.value::<Option<u64>>(db).await?.flatten())
}

async fn describe(db: &mut Db, workspace: Uuid) -> Result<StorageUse> {
    let quota = quota_of(db, workspace).await?;
    Ok(StorageUse { bytes: storage::total(db, workspace).await?, quota })
}

/// Alerts as a workspace becomes nearly full.
async fn warn(db: &mut Db, workspace: Uuid, before: StorageUse, after: StorageUse) -> Result<()> {
    let Some(warning) = after.warning().filter(|_| !before.is_nearly_full()) else { return Ok(()) };
    let about = About::Storage { stored_bytes: after.bytes, quota: after.quota.unwrap_or(0) };
    let subject = format!("{workspace}/storage");
    alerts::note_stream(db, workspace, subject, Event::StorageNearlyFull, about, &warning).await
}

/// Lets a workspace grow by so many bytes, or else tells why not. Call it before they count.
async fn grow(db: &mut Db, workspace: Uuid, bytes: u64) -> Result<Option<String>> {
    if bytes == 0 || quota_of(db, workspace).await?.is_none() {
        return Ok(None);
    }
    let before = describe(db, workspace).await?;
    if !before.has_room_for(bytes) {
        return Ok(Some(lack(before, bytes)));
    }
    let after = StorageUse { bytes: before.bytes + bytes, ..before };
    warn(db, workspace, before, after).await.map(|()| None)
}

fn lack(held: StorageUse, needed: u64) -> String {
    let [held, quota, needed] = [held.bytes, held.quota.unwrap_or(0), needed].map(size);
    format!(
        "it needs {needed} more, and the workspace holds {held} of its storage quota of {quota}"
    )
}

/// Refuses to have the table or the file of this name grow past the quota.
pub(crate) async fn admit(db: &mut Db, workspace: Uuid, name: &str, bytes: u64) -> Result<()> {
    let Some(lack) = grow(db, workspace, bytes).await? else { return Ok(()) };
    // A conflict would be tried again at once, or be taken for a write that is out of date.
    Err(Problem::new(ProblemKind::TooLarge, format!("There is no room for `{name}`: {lack}."))
        .fix(format!("It is as it was. {MAKING_ROOM}")))
}

/// Counts a stream's commit, or else gives the refusal. After a refusal the caller commits only
/// what this has noted, so the stream's position stays where it was.
pub(crate) async fn admit_stream(
    db: &mut Db,
    workspace: Uuid,
    job: Uuid,
    commit: &StreamCommit,
) -> Result<Option<Problem>> {
    let (mut rows, mut bytes) = (0, 0);
    for step in commit.tables.iter().flat_map(|table| &table.steps) {
        match step {
            TableStep::Start { base, .. } => {
                rows += base.iter().map(|file| file.rows).sum::<u64>();
                bytes += base.iter().map(|file| file.bytes).sum::<u64>();
            }
            TableStep::Append { files, counts } => {
                rows += counts.total();
                bytes += files.iter().map(|it| it.file.bytes).sum::<u64>();
            }
            _ => {}
        }
    }
    if let Some(lack) = grow(db, workspace, bytes).await? {
        await_room(db, job, bytes).await?;
        return Ok(Some(stream_waits(&lack)));
    }
    if bytes > 0
        && let Some(meter) = Meter::of(db, job).await?
    {
        let moved = Amounts { rows_read: rows, rows_written: rows, ..Amounts::default() };
        meter.add(db, Amounts { bytes_written: bytes, ..moved }).await?;
    }
    Ok(None)
}

/// Keeps a stream's job from starting until the commit that was refused would fit, so that its
/// source is not read again and again for nothing.
pub(crate) async fn admit_stream_job(db: &mut Db, workspace: Uuid, job: Uuid) -> Result<()> {
    let awaited = sql!("SELECT awaited_bytes FROM subscriptions WHERE job_id = $1", job);
    let awaited = awaited.count(db).await?;
    if awaited == 0 {
        return Ok(());
    }
    match describe(db, workspace).await? {
        held if held.has_room_for(awaited) => await_room(db, job, 0).await,
        held => Err(stream_waits(&lack(held, awaited))),
    }
}

async fn await_room(db: &mut Db, job: Uuid, bytes: u64) -> Result<()> {
    let update = sql!("UPDATE subscriptions SET awaited_bytes = $2 WHERE job_id = $1", job, bytes);
    update.run(db).await.map(drop)
}

fn stream_waits(lack: &str) -> Problem {
    Problem::interrupted(format!("The stream waits for room: {lack}."))
        .fix(format!("{MAKING_ROOM} It then goes on by itself from where it is."))
}
