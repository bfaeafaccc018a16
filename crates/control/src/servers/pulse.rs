//! Showing that this server lives, and noticing that another does not.
//!
//! Silence is counted in the observer's own beats. So a clock that jumps, a pause of the observer
//! and an outage of the database make nobody look dead.

use std::{collections::BTreeMap, time::Duration};

use headrace_api::{Problem, ProblemKind, Result, Timestamp, Uuid};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::joining::{self, Introduction};
use crate::{Control, Store, store::Db};

const BEAT: Duration = Duration::from_secs(1);
/// A server that misses this many beats in a row has its sessions and its jobs ended.
const SILENT_BEATS: u32 = 15;
/// After this long without an answer, a beat is tried on a new connection.
const PATIENCE: Duration = Duration::from_secs(5);

/// Each server's count of beats.
type Beats = BTreeMap<Uuid, u64>;

/// What a beat found wrong with the list of servers.
#[derive(Clone, Default)]
struct Faults {
    is_missing: bool,
    silent: Beats,
}

/// For how many looks each server's count has stood still.
#[derive(Default)]
struct Silences(BTreeMap<Uuid, (u64, u32)>);

impl Silences {
    /// Gives those that have been silent for too long.
    fn note(&mut self, seen: &[(Uuid, u64)]) -> Beats {
        let next = |&(server, beats): &(Uuid, u64)| match self.0.get(&server) {
            Some(&(earlier, looks)) if earlier == beats => (server, (beats, looks + 1)),
            _ => (server, (beats, 0)),
        };
        self.0 = seen.iter().map(next).collect();
        let silent = self.0.iter().filter(|(_, (_, looks))| *looks >= SILENT_BEATS);
        silent.map(|(&server, &(beats, _))| (server, beats)).collect()
    }
}

/// Returns only if this server has been removed and can't join again.
pub(super) async fn keep_in_touch(
    control: Control,
    introduction: Introduction,
    started_at: Timestamp,
) -> Problem {
    // Mending takes the write lock, which a frozen server may hold. Beats never wait for it.
    let (found, mut faults) = watch::channel(Faults::default());
    let keep_mending = async {
        loop {
            faults.changed().await.ok();
            let faults = faults.borrow_and_update().clone();
            match mend(&control, &faults, &introduction, started_at).await {
                Err(refusal) if refusal.kind == ProblemKind::Conflict && faults.is_missing => {
                    return refusal;
                }
                Err(problem) => tracing::warn!("The list of servers can't be updated: {problem}"),
                Ok(()) => {}
            }
        }
    };
    tokio::select! {
        refusal = keep_mending => refusal,
        () = keep_beating(&control, &found) => Problem::internal("the server's pulse has stopped"),
    }
}

/// Hears of other servers' commits, and notices a database that has fallen silent. Never returns.
pub(super) async fn keep_listening(control: Control) -> Problem {
    control.store.follow_commits(interval() * SILENT_BEATS).await;
    Problem::internal("the server has stopped listening to its database")
}

async fn keep_beating(control: &Control, found: &watch::Sender<Faults>) {
    let (mut connection, mut silences) = (None, Silences::default());
    loop {
        match timeout(PATIENCE, beat(control, &mut connection, &mut silences)).await {
            Ok(Ok(faults)) if faults.is_missing || !faults.silent.is_empty() => {
                found.send_replace(faults);
            }
            Ok(Ok(_)) => {}
            // The others may have lost their connections too, and get their whole time again.
            _ => (connection, silences) = (None, Silences::default()),
        }
        sleep(interval()).await;
    }
}

async fn beat(
    control: &Control,
    connection: &mut Option<Db>,
    silences: &mut Silences,
) -> Result<Faults> {
    let db = match connection {
        Some(db) => db,
        None => {
            let mut db = control.store.connect_aside().await?;
            sql!("SET synchronous_commit = off").run(&mut db).await?;
            sql!("SET statement_timeout = '5s'").run(&mut db).await?;
            connection.insert(db)
        }
    };
    let own = control.store.server();
    sql!("UPDATE servers SET beats = beats + 1 WHERE id = $1", own).run(db).await?;
    let seen: Vec<(Uuid, u64)> = sql!("SELECT id, beats FROM servers ORDER BY place")
        .all(db, |row| Ok((row.get("id")?, row.get("beats")?)))
        .await?;
    control.lead.set(seen.first().is_some_and(|&(leader, _)| leader == own));
    let silent = silences.note(&seen);
    for &server in silent.keys() {
        Store::cut_off(db, server).await?;
    }
    Ok(Faults { is_missing: seen.iter().all(|&(server, _)| server != own), silent })
}

async fn mend(
    control: &Control,
    faults: &Faults,
    introduction: &Introduction,
    started_at: Timestamp,
) -> Result<()> {
    let mut db = control.store.write().await?;
    if faults.is_missing {
        tracing::warn!("The other servers have taken this one for dead. It joins them again.");
        joining::enter(control, &mut db, introduction, started_at).await?;
        return db.commit().await;
    }
    for (&server, beats) in &faults.silent {
        let still = sql!(
            "SELECT host || ' (' || address || ')' FROM servers WHERE id = $1 AND beats = $2",
            server,
            beats
        );
        if let Some(name) = still.value::<String>(&mut db).await? {
            tracing::warn!("The server on {name} has fallen silent. Its jobs are ended.");
            joining::remove(control, &mut db, server).await?;
        }
    }
    db.commit().await
}

/// Tests quicken a debug build's pulse with a number of milliseconds.
fn interval() -> Duration {
    let for_tests = std::env::var("HEADRACE_TEST_BEAT").ok().filter(|_| cfg!(debug_assertions));
    for_tests.and_then(|millis| millis.parse().ok()).map_or(BEAT, Duration::from_millis)
}
