//! The parts of a distributed sync: jobs that its lead has queued for other workers.

use headrace_api::{
    Problem, Result, Uuid,
    job::{Recruit, RecruitParts, Recruits, Work},
    run::State,
    sync::MAX_CONCURRENCY,
    worker::WorkerState,
    workflow::NodeKind,
};
use headrace_schedule::decide::slots::{Admission, Seat, admit};

use crate::{
    Control,
    jobs::{self, Ending, Lease, UNFINISHED, lane},
    store::{Db, Row},
    workers::Member,
};

pub async fn recruit(control: Control, lease: Lease, request: RecruitParts) -> Result<Recruits> {
    let mut db = control.store.write_unsynced().await?;
    let lead = lease.running_job(&mut db).await?;
    let found = sql!(
        "SELECT worker_id, jobs.group_name, slot_rank
         FROM jobs JOIN instances ON instances.id = instance_id
         WHERE jobs.id = $1 AND node_kind = $2",
        lead.id,
        NodeKind::Sync,
    );
    let read =
        |row: &Row| Ok((row.get("worker_id")?, row.get("group_name")?, row.get("slot_rank")?));
    let (own, group, rank): (Uuid, String, u32) = found
        .first(&mut db, read)
        .await?
        .ok_or_else(|| Problem::forbidden("Only a sync has parts."))?;
    dismiss(&mut db, lead.id).await?;
    let mut members = Member::all(&mut db).await?;
    let own_worker = members.iter().find(|it| it.id == own).map(|it| it.name.clone());
    members.retain(|it| it.id != own && it.group == group && it.state() == WorkerState::Active);
    let free = with_free_slots(&mut db, members, rank).await?;
    let (work, mut parts) = (control.vault.seal(&Work::SyncPart { lead: lead.id })?, Vec::new());
    for worker in free.into_iter().take(request.most.min(MAX_CONCURRENCY - 1) as usize) {
        let job = Uuid::now_v7();
        sql!(
            "INSERT INTO jobs (id, state, sealed_work, for_worker, lead_id, workspace_id, env,
               user_id, script_id, lane, group_name, slot_rank)
             SELECT $2, $3, $4, $5, id, workspace_id, env, user_id, script_id, lane, group_name,
               slot_rank
             FROM jobs WHERE id = $1",
            lead.id,
            job,
            State::Waiting,
            work,
            worker.id,
        )
        .run(&mut db)
        .await?;
        parts.push(Recruit { job, worker: worker.name });
    }
    if !parts.is_empty() {
        sql!("UPDATE jobs SET has_parts = 1 WHERE id = $1", lead.id).run(&mut db).await?;
    }
    db.commit().await?;
    Ok(Recruits { own_worker: own_worker.unwrap_or_default(), parts })
}

/// Those that could start a job of this rank at once, the least busy first. A lead thus never
/// waits for a slot that another lead holds.
async fn with_free_slots(db: &mut Db, workers: Vec<Member>, rank: u32) -> Result<Vec<Member>> {
    let taken: Vec<Option<Uuid>> = sql!(
        "SELECT worker_id FROM jobs WHERE state = 'running' AND lane = $1
         UNION ALL SELECT for_worker FROM jobs WHERE lead_id IS NOT NULL AND state = 'waiting'",
        lane::SYNC
    )
    .column(db)
    .await?;
    let seat = Seat { rank, exclusion: None };
    let busy = |worker: &Member| taken.iter().filter(|it| **it == Some(worker.id)).count();
    let is_free = |worker: &Member| {
        admit(worker.slots, &vec![seat.clone(); busy(worker)], &seat) == Admission::Start
    };
    let mut free: Vec<_> = workers.into_iter().filter(is_free).collect();
    free.sort_by_cached_key(|worker| (busy(worker), worker.name.clone()));
    Ok(free)
}

/// Stops a job's parts. Whatever they have yet to send reaches nobody.
pub(crate) async fn dismiss(db: &mut Db, lead: Uuid) -> Result<()> {
    sql!("DELETE FROM sync_letters WHERE lead_id = $1", lead).run(db).await?;
    let parts = sql!("SELECT id FROM jobs WHERE lead_id = $1 AND {UNFINISHED}", lead);
    for part in parts.column(db).await? {
        jobs::end(db, part, Ending::Stopped).await?;
    }
    Ok(())
}
