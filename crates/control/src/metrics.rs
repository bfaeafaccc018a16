//! The figures by which an installation is watched.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use headrace_api::{
    Env, Result, Timestamp,
    run::State,
    stream::StreamStatus,
    worker::{QueueDepth, Worker, WorkerState},
};

use crate::{
    Control,
    access::Scope,
    jobs::Job,
    store::now,
    streams::{Subscribed, status},
    workers,
};

const KINDS: [&str; 4] = ["node", "stream", "interactive", "upkeep"];
const ENDS: [State; 3] = [State::Succeeded, State::Failed, State::Stopped];

/// By kind and end, since this process began.
static ENDED: [[AtomicU64; ENDS.len()]; KINDS.len()] =
    [const { [const { AtomicU64::new(0) }; ENDS.len()] }; KINDS.len()];

/// All but `ended` are the same on every server.
pub struct Figures {
    pub groups: Vec<GroupFigures>,
    pub streams: Vec<StreamFigures>,
    pub ended: Vec<EndedJobs>,
    pub scheduler_lag: Duration,
    pub servers: u64,
}

pub struct GroupFigures {
    pub name: String,
    pub queued: u64,
    pub running: u64,
    /// Those that take jobs, without the servers.
    pub workers: u64,
    /// Of those workers and the servers.
    pub slots: u64,
    pub busy_slots: u64,
}

pub struct StreamFigures {
    pub workspace: String,
    pub env: Env,
    pub name: String,
    pub status: StreamStatus,
}

pub struct EndedJobs {
    pub kind: &'static str,
    pub state: State,
    pub count: u64,
}

pub(crate) fn count_end(job: &Job) {
    let kind = [job.attempt.is_some(), job.subscription.is_some(), job.user.is_some(), true];
    let end = ENDS.iter().position(|state| *state == job.state);
    if let Some((kind, end)) = kind.iter().position(|is_it| *is_it).zip(end) {
        ENDED[kind][end].fetch_add(1, Relaxed);
    }
}

pub async fn read(control: &Control) -> Result<Figures> {
    let fleet = workers::overview(control).await?;
    let groups = fleet.queues.into_iter().map(|queue| of_group(queue, &fleet.workers)).collect();
    let db = &mut *control.store.read().await?;
    let mut streams = Vec::new();
    for stream in Subscribed::all(db).await? {
        let workspace = Scope::load(db, stream.workspace).await?.name;
        let status = status::of(db, &stream).await?;
        streams.push(StreamFigures { workspace, env: stream.env, name: stream.name, status });
    }
    let due =
        sql!("SELECT wake_at FROM instances WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1");
    let lag = due.value::<Timestamp>(db).await?.and_then(|due| (now() - due).to_std().ok());
    let ended = KINDS.into_iter().zip(&ENDED).flat_map(|(kind, counts)| {
        let counts = ENDS.into_iter().zip(counts);
        counts.map(move |(state, count)| EndedJobs { kind, state, count: count.load(Relaxed) })
    });
    Ok(Figures {
        groups,
        streams,
        ended: ended.collect(),
        scheduler_lag: lag.unwrap_or_default(),
        servers: sql!("SELECT COUNT(*) FROM servers").count(db).await?,
    })
}

fn of_group(queue: QueueDepth, all: &[Worker]) -> GroupFigures {
    let QueueDepth { group, waiting, running, .. } = queue;
    let active = || all.iter().filter(|it| it.group == group && it.state == WorkerState::Active);
    GroupFigures {
        queued: waiting,
        running,
        workers: active().filter(|worker| !worker.is_server).count() as u64,
        slots: active().map(|worker| worker.slots).sum(),
        busy_slots: active().map(|worker| worker.busy_slots).sum(),
        name: group,
    }
}
