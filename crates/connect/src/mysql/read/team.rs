//! One table in one snapshot, read by several processes.
//!
//! All connect first. The lead then holds the read lock just while they start their transactions.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use headrace_api::{Problem, Result, job::LogEntry, sync::DatabaseReader};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::{
    Checked, check, plan,
    rows::{MysqlSplit, Rows},
    select::Select,
    snapshot,
};
use crate::{
    Extent, Parallelism, Scan, Split, Team,
    database::reading::OneReader,
    mysql::{
        server::{Access, Server},
        wire::{self, Error, Session},
    },
    team::{disagreement, undivided},
};

/// No member takes over another's ranges, so they are finer than those of one process.
const RANGES_PER_READER: usize = 16;
/// Writers wait meanwhile. It is shorter than the `wait_timeout` of the lock's session.
const LONGEST_LOCK: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
struct Orders {
    key: String,
    ranges: Vec<String>,
    /// What `NOW()` is in every range.
    now: f64,
    /// Names a user lock of the lead's. A session that doesn't see it is on another server.
    mark: u64,
}

pub async fn scan(
    server: &Arc<Server>,
    reader: &DatabaseReader,
    most: Parallelism,
    team: &Team,
) -> Result<Scan> {
    let connect = || server.session(Access::Read, &reader.session_sql);
    let mut first = connect().await?;
    let id = first.id;
    let work = async {
        let Checked { output, select, .. } = check(server, &mut first, reader).await?;
        let select = select.ok_or_else(|| Problem::invalid("A query can't be divided."))?;
        let name = &select.table.name.table;
        let available = select.available(&mut first, &output).await;
        let (mut locker, mut extent) = (None, Extent::Unknown);
        let orders = team.follow(async {
            let key = plan::split_key(reader, &select)?;
            let locker = locker.insert(server.session(Access::Read, &[]).await?);
            let orders = async {
                let (most, each) = (team.in_all(most), RANGES_PER_READER);
                let (key, _, ranges) =
                    plan::divide(&mut first, &select, key, most, each, &mut extent).await?;
                let (now, mark) = (snapshot::now(&mut first).await?, rand::random());
                locker.execute(&format!("DO GET_LOCK('headrace-{mark}', 0)")).await?;
                Ok::<_, OneReader>(Orders { key: key.name.clone(), ranges, now, mark })
            };
            orders.await.map_err(|reason| undivided(name, reason))
        });
        let Orders { key, ranges, now, mark } = orders.await?;
        let note =
            format!("Reading `{name}` in one snapshot, over {} ranges of `{key}`.", ranges.len());
        let ranges = team.own_ranges(ranges);
        let mut sessions =
            try_join_all((1..most.readers.min(ranges.len())).map(|_| connect())).await?;
        sessions.push(first);
        let mut readers: Vec<_> = sessions.iter_mut().collect();
        let failed = |error: Error| undivided(name, error.into());
        if !all_see(&mut readers, mark).await.map_err(failed)? {
            return Err(disagreement("server at the data source's address"));
        }
        snapshot::set_now(&mut readers, now).await.map_err(failed)?;
        team.line.check_in().await?;
        start_together(team, locker, &mut readers, &select).await?;

        let columns = output.columns.clone();
        let queries = ranges.iter().map(|range| output.around(&select.sql(Some(range)))).collect();
        let rows = Arc::new(Rows::new(server.clone(), output, queries));
        let split = |session| {
            Box::new(MysqlSplit { rows: rows.clone(), session, reuses: false }) as Box<dyn Split>
        };
        let (splits, notes) =
            (sessions.into_iter().map(split).collect(), vec![LogEntry::info(note)]);
        Ok(Scan { columns, splits, notes, available, extent, head: None })
    };
    server.step(id, work).await
}

async fn all_see(sessions: &mut [&mut Session], mark: u64) -> wire::Result<bool> {
    let sql = format!("SELECT IS_USED_LOCK('headrace-{mark}') IS NOT NULL");
    for session in sessions {
        if session.query_one(&sql).await?.text(0) != "1" {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Only the lead has a `locker`, and dropping it ends the lock.
async fn start_together(
    team: &Team,
    mut locker: Option<Session>,
    readers: &mut [&mut Session],
    select: &Select,
) -> Result<()> {
    let name = &select.table.name.table;
    let failed = |error: Error| undivided(name, snapshot::obstacle(error));
    if let Some(locker) = &mut locker {
        snapshot::lock(locker, &select.table).await.map_err(failed)?;
    }
    let begin = async {
        team.follow(async { Ok(()) }).await?;
        snapshot::begin(readers).await.map_err(failed)?;
        team.line.check_in().await
    };
    let Some(locker) = &mut locker else { return begin.await };
    let late = |_| undivided(name, "a worker was too slow to join the snapshot.".into());
    timeout(LONGEST_LOCK, begin).await.map_err(late)??;
    snapshot::unlock(locker).await.map_err(failed)
}
