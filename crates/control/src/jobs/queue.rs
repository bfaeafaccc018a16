//! Which worker gets which job next.
//!
//! Each lane of each group is a queue, and only its head is read.

use std::collections::{HashMap, HashSet};

use headrace_api::{Result, Uuid, run::State};
use headrace_schedule::decide::slots::{Admission, Seat, admit};

use super::{Job, lane};
use crate::{
    store::{Db, Row},
    workers::Member,
};

/// The most jobs that leave one queue in one go.
const BATCH: u64 = 256;

pub(crate) struct Name {
    group: String,
    lane: String,
}

/// A job whose lease a worker has. It may have ended, and then takes no slot.
pub(crate) struct Held {
    pub id: Uuid,
    pub worker: Option<Uuid>,
    /// The number of the worker's claim that got it.
    pub claim: Option<u64>,
    pub lane: String,
    pub is_running: bool,
    user: Option<Uuid>,
    subscription: Option<Uuid>,
    seat: Seat,
}

fn seat(row: &Row) -> Result<Seat> {
    Ok(Seat { rank: row.get("slot_rank")?, exclusion: row.get("exclusion")? })
}

pub(crate) async fn held(db: &mut Db) -> Result<Vec<Held>> {
    sql!(
        "SELECT id, worker_id, claim_number, lane, state, user_id, subscription_id, slot_rank,
           exclusion
         FROM jobs WHERE lease_expires_at IS NOT NULL"
    )
    .all(db, |row| {
        Ok(Held {
            id: row.get("id")?,
            worker: row.get("worker_id")?,
            claim: row.get("claim_number")?,
            lane: row.get("lane")?,
            is_running: row.get::<State>("state")? == State::Running,
            user: row.get("user_id")?,
            subscription: row.get("subscription_id")?,
            seat: seat(row)?,
        })
    })
    .await
}

/// The queues that have a job, in the groups that have a worker.
pub(crate) async fn occupied(db: &mut Db) -> Result<Vec<Name>> {
    let lanes = lane::ALL.join("'), ('");
    sql!(
        "SELECT staffed.group_name, column1 AS lane
         FROM (SELECT DISTINCT group_name FROM workers) staffed CROSS JOIN (VALUES ('{lanes}')) lanes
         WHERE (SELECT id FROM jobs
           WHERE state = 'waiting' AND jobs.group_name = staffed.group_name AND lane = column1
           ORDER BY slot_rank, id LIMIT 1) IS NOT NULL"
    )
    .all(db, |row| Ok(Name { group: row.get("group_name")?, lane: row.get("lane")? }))
    .await
}

/// Shares the heads of the queues among the workers. Each job goes to the least busy.
pub(crate) async fn share(
    db: &mut Db,
    queues: &[Name],
    workers: &[&Member],
    held: &[Held],
) -> Result<Vec<(Uuid, Job)>> {
    let running = || held.iter().filter(|job| job.is_running);
    let mut exclusions: HashSet<_> = running().flat_map(|job| job.seat.exclusion.clone()).collect();
    // A stream's job waits until the last one has let go of the source.
    let followed: HashSet<_> = held.iter().filter_map(|job| job.subscription).collect();
    let mut shared = Vec::new();
    for Name { group, lane } in queues {
        let mut takers: HashMap<_, _> = workers
            .iter()
            .filter(|it| it.group == *group && (lane != lane::SCRIPT || it.allows_scripts))
            .map(|&worker| (worker.id, Taker::new(worker, lane)))
            .collect();
        for job in running().filter(|job| job.lane == *lane) {
            if let Some(taker) = job.worker.and_then(|worker| takers.get_mut(&worker)) {
                taker.take(job.user, job.seat.clone());
            }
        }
        let (mut read, mut taken) = (0_u64, 0);
        'queue: loop {
            let room = takers.values().map(Taker::room).sum::<u64>().min(BATCH - taken);
            if room == 0 {
                break;
            }
            // Pages grow with the jobs that are passed over, so those cost few statements.
            let wanted = room + read - taken;
            let page = page(db, group, lane, wanted, read).await?;
            let is_last = (page.len() as u64) < wanted;
            for Queued { job, seat, for_worker } in page {
                read += 1;
                let open = takers.values_mut().filter(|taker| taker.has_slot_for(&seat));
                let mut open = open.peekable();
                if open.peek().is_none() || taken == BATCH {
                    break 'queue;
                }
                let is_barred = seat.exclusion.as_ref().is_some_and(|it| exclusions.contains(it))
                    || job.subscription.is_some_and(|it| followed.contains(&it));
                let fits = |taker: &&mut Taker| {
                    !is_barred
                        && for_worker.is_none_or(|worker| worker == taker.worker.id)
                        && taker.has_share_for(&job)
                };
                let Some(taker) = open.filter(fits).min_by_key(|it| it.load()) else { continue };
                exclusions.extend(seat.exclusion.clone());
                taker.take(job.user, seat);
                shared.push((taker.worker.id, job));
                taken += 1;
            }
            if is_last {
                break;
            }
        }
    }
    Ok(shared)
}

struct Queued {
    job: Job,
    seat: Seat,
    for_worker: Option<Uuid>,
}

async fn page(db: &mut Db, group: &str, lane: &str, limit: u64, skip: u64) -> Result<Vec<Queued>> {
    sql!(
        "SELECT * FROM jobs WHERE state = 'waiting' AND group_name = $1 AND lane = $2
         ORDER BY slot_rank, id LIMIT $3 OFFSET $4",
        group,
        lane,
        limit,
        skip
    )
    .all(db, |row| {
        Ok(Queued {
            job: Job::from_row(row)?,
            seat: seat(row)?,
            for_worker: row.get("for_worker")?,
        })
    })
    .await
}

/// A worker's slots in one lane.
struct Taker<'a> {
    worker: &'a Member,
    slots: u64,
    seats: Vec<Seat>,
    users: Vec<Option<Uuid>>,
}

impl<'a> Taker<'a> {
    fn new(worker: &'a Member, lane: &str) -> Self {
        let slots = if lane == lane::STREAM { u32::MAX.into() } else { worker.slots };
        Self { worker, slots, seats: Vec::new(), users: Vec::new() }
    }

    fn take(&mut self, user: Option<Uuid>, seat: Seat) {
        self.users.push(user);
        self.seats.push(seat);
    }

    fn room(&self) -> u64 {
        self.slots.saturating_sub(self.seats.len() as u64)
    }

    /// If it has none for this job, it has none for those behind it.
    fn has_slot_for(&self, seat: &Seat) -> bool {
        admit(self.slots, &self.seats, seat) != Admission::Full
    }

    /// No one user gets all the slots for queries.
    fn has_share_for(&self, job: &Job) -> bool {
        let own = || self.users.iter().filter(|user| **user == job.user).count() as u64;
        job.lane != lane::QUERY || own() < (self.slots - 1).max(1)
    }

    /// Of two that are as busy, a server comes first, since it is nearer to the tables.
    fn load(&self) -> (u64, bool) {
        (self.seats.len() as u64 * 1_000_000 / self.worker.slots, self.worker.is_remote())
    }
}
