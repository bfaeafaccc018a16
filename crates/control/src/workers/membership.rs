//! Joining a group, draining, and leaving it.

use headrace_api::{
    Done, Problem, Result, Timestamp, Uuid,
    group::DEFAULT_GROUP,
    worker::{
        DrainWorker, Draining, JoinGroup, Joined, LeaveGroup, MAX_NAME_CHARS, MAX_SLOTS, Offer,
        ReportLoss,
    },
};

use super::{GroupPass, Member, VERSION, WorkerPass, protocol};
use crate::{
    Control,
    audit::Event,
    jobs::{self, Ending, lane, lease, loss},
    random_token,
    store::{Db, now},
    vault::digest,
};

/// Stands for workers in the audit trail. No user can have this name.
const WORKER: &str = "(worker)";
const MAX_WORKERS_IN_GROUP: u64 = 1000;
const MAX_CAUSE_CHARS: usize = 300;

pub async fn join(control: Control, pass: GroupPass, request: JoinGroup) -> Result<Joined> {
    let (GroupPass(token), JoinGroup { group, offer }) = (pass, request);
    protocol::check(&offer)?;
    check(&offer)?;
    if !token.group.eq_ignore_ascii_case(&group) {
        return Err(Problem::forbidden(format!("The token is for the group `{}`.", token.group))
            .fix("Name that group, or use a token of the one that you mean.")
            .field("group"));
    }
    let mut db = control.store.write().await?;
    let used = sql!("UPDATE group_tokens SET last_used_at = $2 WHERE id = $1", token.id, now());
    if used.run(&mut db).await? == 0 {
        return Err(Problem::forbidden("The token has just been revoked."));
    }
    let members = sql!("SELECT COUNT(*) FROM workers WHERE group_name = $1", token.group);
    if members.count(&mut db).await? >= MAX_WORKERS_IN_GROUP {
        let message = format!("The group has {MAX_WORKERS_IN_GROUP} workers, and takes no more.");
        return Err(Problem::conflict(message).fix("Give each of them more slots."));
    }
    let (id, key) = (Uuid::now_v7(), random_token());
    let credentials = Some((token.id, digest(key.expose())));
    add(&mut db, id, &token.group, credentials, &offer).await?;
    Event::by(WORKER, "worker.join", &token.group).detail(&offer.name).record(&mut db).await?;
    let data_dirs = match offer.allows_scripts {
        true => crate::scripts::data_dirs(&mut db).await?,
        false => Vec::new(),
    };
    db.commit().await?;
    Ok(Joined { key, lease_ms: lease::duration().num_milliseconds().unsigned_abs(), data_dirs })
}

fn check(offer: &Offer) -> Result<()> {
    let length = offer.name.trim().chars().count();
    if length == 0
        || offer.name.chars().count() > MAX_NAME_CHARS
        || offer.name.contains(char::is_control)
    {
        let message = format!("A worker's name is one line of 1 to {MAX_NAME_CHARS} characters.");
        return Err(Problem::invalid(message).fix("Give another with --name.").field("offer.name"));
    }
    if !(1..=MAX_SLOTS).contains(&offer.slots) {
        let message = format!("A worker has 1 to {MAX_SLOTS} slots.");
        return Err(Problem::invalid(message).field("offer.slots"));
    }
    Ok(())
}

/// Makes this server's runners a worker of the default group, unless they are one.
pub async fn enlist_server(control: &Control, name: String) -> Result<WorkerPass> {
    let (id, slots) = (control.store.server(), control.settings.slots);
    let offer = Offer { version: VERSION.into(), name, slots, ..Offer::default() };
    let mut db = control.store.write_unsynced().await?;
    add(&mut db, id, DEFAULT_GROUP, None, &offer).await?;
    db.commit().await.map(|()| WorkerPass { id })
}

/// `credentials` are the id of its group's token, and the digest of its own key.
async fn add(
    db: &mut Db,
    id: Uuid,
    group: &str,
    credentials: Option<(Uuid, String)>,
    offer: &Offer,
) -> Result<()> {
    let (token, key_digest) = credentials.unzip();
    sql!(
        "INSERT INTO workers (id, group_name, token_id, key_digest, name, version, protocol, slots,
           allows_scripts, joined_at, seen_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10) ON CONFLICT (id) DO NOTHING",
        id,
        group,
        token,
        key_digest,
        offer.name,
        offer.version,
        offer.protocol,
        offer.slots,
        offer.allows_scripts,
        now(),
    )
    .run(db)
    .await
    .map(drop)
}

pub async fn report_loss(control: Control, pass: WorkerPass, request: ReportLoss) -> Result<Done> {
    let cause: String = request.cause.chars().take(MAX_CAUSE_CHARS).collect();
    let mut db = control.store.write().await?;
    let until = sql!(
        "SELECT lease_expires_at FROM jobs
         WHERE id = $1 AND worker_id = $2 AND lease_expires_at IS NOT NULL",
        request.job,
        pass.id
    );
    match until.value::<Timestamp>(&mut db).await? {
        None => return Ok(Done {}),
        // The runner has given up on reaching a server, which is no fault of the job.
        Some(until) if until < now() && pass.id != control.store.server() => {
            loss::worker_lost(&control, &mut db, request.job, "stopped answering").await?;
        }
        Some(_) => loss::runner_lost(&control, &mut db, request.job, &cause).await?,
    }
    db.commit().await.map(|()| Done {})
}

pub async fn drain(control: Control, pass: WorkerPass, _: DrainWorker) -> Result<Draining> {
    let mut db = control.store.write().await?;
    let begun = sql!("UPDATE workers SET draining = 1 WHERE id = $1 AND draining = 0", pass.id);
    let has_begun = begun.run(&mut db).await? > 0;
    let leases = loss::held_by(&mut db, pass.id).await?.len() as u64;
    if has_begun {
        // A stream never finishes. Its next job starts elsewhere once this one has let go.
        let streams = sql!(
            "SELECT id FROM jobs WHERE state = 'running' AND lane = $2 AND worker_id = $1",
            pass.id,
            lane::STREAM
        );
        for job in streams.column(&mut db).await? {
            let problem =
                Problem::interrupted("The stream was running where Headrace was stopped.");
            jobs::end(&mut db, job, Ending::Failed(problem)).await?;
        }
        loss::end_reserved_for(&mut db, pass.id).await?;
        db.commit().await?;
    }
    Ok(Draining { leases })
}

pub async fn leave(control: Control, pass: WorkerPass, _: LeaveGroup) -> Result<Done> {
    let mut db = control.store.write().await?;
    remove(&control, &mut db, pass.id, "was stopped").await?;
    db.commit().await.map(|()| Done {})
}

/// Removes the workers that have joined with a token, and ends their leases.
pub(crate) async fn dismiss_holders(control: &Control, db: &mut Db, token: Uuid) -> Result<()> {
    for worker in sql!("SELECT id FROM workers WHERE token_id = $1", token).column(db).await? {
        remove(control, db, worker, "had its token revoked").await?;
    }
    Ok(())
}

/// Ends the jobs of a server that has died or stopped. If it is one of several, they are retried as
/// a worker's are.
pub(crate) async fn server_lost(control: &Control, db: &mut Db, server: Uuid) -> Result<()> {
    match crate::servers::is_shared(control) {
        true => remove(control, db, server, "stopped").await,
        false => loss::end_interrupted(db).await,
    }
}

/// Removes a worker, and has its jobs retried. `cause` follows its name in a sentence.
pub(super) async fn remove(control: &Control, db: &mut Db, id: Uuid, cause: &str) -> Result<()> {
    for job in loss::held_by(db, id).await? {
        loss::worker_lost(control, db, job, cause).await?;
    }
    loss::end_reserved_for(db, id).await?;
    let removed = sql!("DELETE FROM workers WHERE id = $1 RETURNING *", id);
    let removed = removed.first(db, Member::from_row).await?;
    let Some(worker) = removed.filter(Member::is_remote) else { return Ok(()) };
    let detail = format!("{} {cause}", worker.name);
    Event::by(WORKER, "worker.leave", &worker.group).detail(detail).record(db).await
}
