//! How a server comes and goes, and what becomes of its jobs.

use std::{future::pending, time::Duration};

use chrono::{TimeDelta, Utc};
use headrace_api::{Problem, Result, Secret, Timestamp, Uuid, words::count};
use tokio::{task::JoinSet, time::sleep};

use super::{is_shared, key, pulse};
use crate::{
    Control,
    jobs::loss,
    store::{Db, now, version},
    vault::digest,
    workers,
};

/// Schedules and leases go by each server's own clock.
const MOST_SKEW: TimeDelta = TimeDelta::seconds(10);
/// PostgreSQL takes a moment to notice that a server has been killed.
const LOOKS_FOR_RIVALS: u32 = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// What a server tells of itself.
pub struct Introduction {
    pub host: String,
    pub data_directory: String,
    pub address: String,
    pub setup_code: Secret,
}

/// The tasks that keep a server among the others. They end when this is dropped.
pub struct Membership(JoinSet<Problem>);

impl Membership {
    /// Waits until this server has been away and can't join again, and tells why.
    pub async fn refusal(&mut self) -> Problem {
        match self.0.join_next().await {
            Some(ended) => ended.unwrap_or_else(Problem::internal),
            None => pending().await,
        }
    }
}

/// Enters this server in the list, and ends the jobs of the one that it takes the place of.
pub async fn join(control: &Control, introduction: Introduction) -> Result<Membership> {
    let (is_shared, started_at) = (is_shared(control), now());
    match is_shared {
        true => check_clock(control).await?,
        false => refuse_rivals(control).await?,
    }
    let mut db = control.store.write().await?;
    let connected = control.store.connected_servers(&mut db).await?;
    // Any other may only have lost its connection, and gets its time to be heard from.
    let ended = sql!(
        "SELECT id FROM servers WHERE $1 = 0 OR version <> $2 OR (host = $3 AND data_directory = $4)",
        is_shared,
        version(),
        introduction.host,
        introduction.data_directory,
    );
    for server in ended.column(&mut db).await? {
        if connected.iter().all(|other| other.id != server) {
            remove(control, &mut db, server).await?;
        }
    }
    let is_alone = sql!("SELECT COUNT(*) FROM servers").count(&mut db).await? == 0;
    if is_alone {
        loss::end_interrupted(&mut db).await?;
    }
    enter(control, &mut db, &introduction, started_at).await?;
    db.commit().await?;
    control.lead.set(is_alone);
    let mut tasks = JoinSet::new();
    if control.store.is_postgres() {
        tasks.spawn(pulse::keep_listening(control.clone()));
    }
    if is_shared {
        tasks.spawn(pulse::keep_in_touch(control.clone(), introduction, started_at));
    }
    Ok(Membership(tasks))
}

/// For a server that stops: its unfinished jobs end now, and another server takes the lead.
pub async fn leave(control: &Control, mut membership: Membership) -> Result<()> {
    membership.0.shutdown().await;
    let mut db = control.store.write().await?;
    remove(control, &mut db, control.store.server()).await?;
    db.commit().await
}

/// Adds this server at the end of the list, unless it is there.
pub(super) async fn enter(
    control: &Control,
    db: &mut Db,
    introduction: &Introduction,
    started_at: Timestamp,
) -> Result<()> {
    control.store.refuse_other_versions(db).await?;
    key::require_same(control, db).await?;
    let place = sql!("SELECT COALESCE(MAX(place), 0) + 1 FROM servers").count(db).await?;
    sql!(
        "INSERT INTO servers
           (id, place, host, data_directory, address, version, slots, setup_digest, started_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO NOTHING",
        control.store.server(),
        place,
        introduction.host,
        introduction.data_directory,
        introduction.address,
        version(),
        control.settings.slots,
        digest(introduction.setup_code.expose()),
        started_at,
    )
    .run(db)
    .await
    .map(drop)
}

/// From this commit on, nothing that the server's own runners have can be published.
pub(super) async fn remove(control: &Control, db: &mut Db, server: Uuid) -> Result<()> {
    sql!("DELETE FROM servers WHERE id = $1", server).run(db).await?;
    workers::server_lost(control, db, server).await
}

/// A copy of a data directory passes for the original, but their tables would go separate ways.
async fn refuse_rivals(control: &Control) -> Result<()> {
    let mut looks = 0;
    loop {
        let others = control.store.connected_servers(&mut *control.store.read().await?).await?;
        let Some(other) = others.first() else { return Ok(()) };
        looks += 1;
        if looks == LOOKS_FOR_RIVALS {
            return Err(Problem::conflict(format!(
                "The server on {} ({}) is using this metadata, and its warehouse is a local folder.",
                other.host, other.address
            ))
            .fix("Stop it. Several servers need their warehouse in a bucket: see docs/cluster.md."));
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

async fn check_clock(control: &Control) -> Result<()> {
    let mut db = control.store.read().await?;
    let theirs = sql!("SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)");
    let (before, theirs, after) =
        (Utc::now(), theirs.value::<Timestamp>(&mut db).await?, Utc::now());
    let skew = theirs.map(|theirs| (before - theirs).max(theirs - after)).unwrap_or_default();
    if skew <= MOST_SKEW {
        return Ok(());
    }
    Err(Problem::conflict(format!(
        "This machine's clock is {} away from the database's.",
        count(skew.num_seconds().unsigned_abs(), "second")
    ))
    .fix("Keep the clocks of the servers and the database in step, such as with NTP."))
}
