//! Workers and queues, as people and metrics see them.

use std::collections::HashMap;

use headrace_api::{
    Result,
    worker::{Fleet, ListWorkers, QueueDepth, Worker, WorkerState},
};

use super::Member;
use crate::{
    Control,
    access::Admin,
    jobs::{UNFINISHED, lane, queue},
    store::{Db, Row},
};

pub async fn fleet(control: Control, _: Admin, _: ListWorkers) -> Result<Fleet> {
    overview(&control).await
}

pub async fn overview(control: &Control) -> Result<Fleet> {
    let db = &mut *control.store.read().await?;
    Ok(Fleet { workers: list(db).await?, queues: queue_depths(db).await? })
}

/// By group, with the servers first.
pub(crate) async fn list(db: &mut Db) -> Result<Vec<Worker>> {
    let mut lanes = HashMap::<_, Vec<_>>::new();
    for job in queue::held(db).await?.into_iter().filter(|job| job.is_running) {
        lanes.entry(job.worker).or_default().push(job.lane);
    }
    let describe = |row: &Row| {
        let member = Member::from_row(row)?;
        let lanes = lanes.get(&Some(member.id)).map_or(&[][..], Vec::as_slice);
        let in_lane = |lane| lanes.iter().filter(|it| *it == lane).count() as u64;
        Ok(Worker {
            id: member.id,
            state: member.state(),
            is_server: member.is_server,
            version: row.get("version")?,
            slots: member.slots,
            busy_slots: in_lane(lane::SYNC),
            running: lanes.len() as u64,
            streams: in_lane(lane::STREAM),
            allows_scripts: member.allows_scripts,
            joined_at: row.get("joined_at")?,
            seen_at: member.seen_at,
            group: member.group,
            name: member.name,
        })
    };
    sql!("SELECT * FROM workers ORDER BY group_name, token_id IS NOT NULL, name, id")
        .all(db, describe)
        .await
}

/// One for each group, by name.
pub(crate) async fn queue_depths(db: &mut Db) -> Result<Vec<QueueDepth>> {
    sql!(
        "SELECT name, COALESCE(waiting, 0) AS waiting, COALESCE(running, 0) AS running
         FROM resource_groups LEFT JOIN (
           SELECT group_name, COUNT(CASE WHEN state = 'waiting' THEN 1 END) AS waiting,
             COUNT(CASE WHEN state = 'running' THEN 1 END) AS running
           FROM jobs WHERE {UNFINISHED} GROUP BY group_name) depths ON group_name = name
         ORDER BY name"
    )
    .all(db, |row| {
        let (waiting, running) = (row.get("waiting")?, row.get("running")?);
        Ok(QueueDepth { group: row.get("name")?, waiting, running })
    })
    .await
}

/// What a queued job waits for, in a sentence, unless that is just a free slot.
pub(crate) fn lack(members: &[Member], group: &str, lane: &str) -> Option<String> {
    let is_script = lane == lane::SCRIPT;
    let would_do = |it: &Member| {
        it.group == group && it.state() == WorkerState::Active && (it.allows_scripts || !is_script)
    };
    let worker = if is_script { "worker with --allow-scripts" } else { "worker" };
    let sentence = || format!("Waits for a {worker} in the group `{group}`, which has none.");
    (!members.iter().any(would_do)).then(sentence)
}
