//! Noticing the jobs and workers that have gone silent. Every server does, and any may act first.

use std::{collections::HashMap, time::Duration};

use headrace_api::{Problem, Result, Uuid, group::DEFAULT_GROUP};
use tokio::time::{MissedTickBehavior, interval};

use super::membership;
use crate::{
    Control,
    jobs::{self, Ending, lane, lease, loss},
    store::{Db, Row, now},
};

/// A clock that is set forward, or a store that was away, ends every lease at once. A live runner
/// renews its own before this many checks have passed.
const STRIKES: u32 = 3;

/// Ends jobs at their time limit and at the end of their lease. `kill` kills a job's runner if that
/// is this server's, and tells whether it is. Never returns.
pub async fn keep_watch(control: &Control, kill: impl Fn(Uuid) -> bool) {
    let mut seconds = interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut strikes = HashMap::new();
    loop {
        seconds.tick().await;
        if let Err(problem) = check(control, &mut strikes, &kill).await {
            strikes.clear();
            tracing::warn!("Leases could not be checked: {problem}");
        }
    }
}

/// `strikes` counts the checks in a row that have found a job overdue.
async fn check(
    control: &Control,
    strikes: &mut HashMap<Uuid, u32>,
    kill: &impl Fn(Uuid) -> bool,
) -> Result<()> {
    jobs::end_overrun(control).await?;
    let seen = Lapses::find(&mut *control.store.read().await?).await?;
    *strikes = seen.leases.iter().map(|job| (*job, strikes.get(job).unwrap_or(&0) + 1)).collect();
    let is_out = |job: &Uuid| strikes[job] >= STRIKES && !kill(*job);
    let struck: Vec<_> = seen.leases.into_iter().filter(is_out).collect();
    if struck.is_empty() && seen.workers.is_empty() && seen.unserved.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write().await?;
    let Lapses { leases, workers, unserved } = Lapses::find(&mut db).await?;
    for job in leases.into_iter().filter(|job| struck.contains(job)) {
        loss::worker_lost(control, &mut db, job, "stopped answering").await?;
    }
    for worker in workers {
        membership::remove(control, &mut db, worker, "stopped answering").await?;
    }
    for (job, group) in unserved {
        let problem =
            Problem::unavailable(format!("The group `{group}` has no worker to do this."))
                .fix(format!(
                    "Start one with `headrace worker --group {group}`, or choose another group."
                ))
                .field("group");
        jobs::end(&mut db, job, Ending::Failed(problem)).await?;
    }
    db.commit().await
}

struct Lapses {
    /// The jobs whose lease has run out.
    leases: Vec<Uuid>,
    /// Silent workers that have no lease left.
    workers: Vec<Uuid>,
    /// Connection tests and the like, each with its group, in which nobody would take it.
    unserved: Vec<(Uuid, String)>,
}

impl Lapses {
    async fn find(db: &mut Db) -> Result<Self> {
        let (now, lease) = (now(), lease::duration());
        let leases = sql!("SELECT id FROM jobs WHERE lease_expires_at < $1", now);
        let workers = sql!(
            "SELECT id FROM workers WHERE token_id IS NOT NULL AND seen_at < $1 AND NOT EXISTS (
               SELECT 1 FROM jobs WHERE lease_expires_at IS NOT NULL AND worker_id = workers.id)",
            now - lease
        );
        let unserved = sql!(
            "SELECT id, group_name FROM jobs WHERE state = 'waiting' AND lane = $1
               AND group_name <> $2 AND NOT EXISTS (SELECT 1 FROM workers
                 WHERE workers.group_name = jobs.group_name AND draining = 0 AND seen_at >= $3)",
            lane::INSPECT,
            DEFAULT_GROUP,
            now - lease / 2,
        );
        let with_group = |row: &Row| Ok((row.get("id")?, row.get("group_name")?));
        Ok(Self {
            leases: leases.column(db).await?,
            workers: workers.column(db).await?,
            unserved: unserved.all(db, with_group).await?,
        })
    }
}
