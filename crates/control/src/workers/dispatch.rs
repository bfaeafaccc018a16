//! Handing out jobs.
//!
//! Claims wait in a lobby, and one task looks at the queue for all of them. So a commit costs one
//! look however many workers wait, and one transaction serves them all.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    job::Assignment,
    worker::{ClaimJobs, Claimed, MAX_MISSED_CLAIMS},
};
use tokio::{
    sync::{Notify, oneshot},
    time::{MissedTickBehavior, interval},
};

use super::{Member, WorkerPass, not_a_member};
use crate::{
    Control,
    jobs::{
        Job,
        assign::{self, Award},
        lease,
        queue::{self, Held},
    },
    servers,
    store::{Db, now},
};

/// After a round that gave out this many jobs, the next takes the write lock without a look first.
const BUSY: usize = 8;

#[derive(Default)]
pub(crate) struct Lobby {
    arrivals: Mutex<Vec<(Uuid, Waiter)>>,
    bell: Notify,
}

impl Lobby {
    fn arrivals(&self) -> MutexGuard<'_, Vec<(Uuid, Waiter)>> {
        self.arrivals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Waiter {
    claim: ClaimJobs,
    /// By the leases' clock, so that a frozen worker's claim is over before its jobs are retried.
    since: Timestamp,
    reply: oneshot::Sender<Result<Claimed>>,
}

/// By worker.
type Waiters = HashMap<Uuid, Waiter>;

/// Dropping this withdraws the claim.
pub async fn claim(control: Control, pass: WorkerPass, claim: ClaimJobs) -> Result<Claimed> {
    if claim.missed.len() > MAX_MISSED_CLAIMS {
        let message = format!("A claim names at most {MAX_MISSED_CLAIMS} missed ones.");
        return Err(Problem::new(ProblemKind::TooLarge, message).field("missed"));
    }
    let (reply, answer) = oneshot::channel();
    control.lobby.arrivals().push((pass.id, Waiter { claim, since: now(), reply }));
    control.lobby.bell.notify_one();
    answer.await.unwrap_or_else(|_| Ok(Claimed::default()))
}

/// Answers claims. Never returns.
pub async fn keep_dispatching(control: Control) {
    let mut commits = control.store.commits();
    let mut ticks = interval(lease::period(8).min(Duration::from_secs(1)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut waiters, mut given) = (Waiters::new(), 0);
    loop {
        let mut is_thorough = tokio::select! {
            () = control.lobby.bell.notified() => false,
            _ = commits.changed() => false,
            _ = ticks.tick() => true,
        };
        commits.mark_unchanged();
        let arrivals = std::mem::take(&mut *control.lobby.arrivals());
        for (worker, waiter) in arrivals {
            is_thorough = true;
            if waiters.get(&worker).is_none_or(|other| other.claim.number <= waiter.claim.number) {
                waiters.insert(worker, waiter);
            }
        }
        waiters.retain(|_, waiter| !waiter.reply.is_closed());
        if waiters.is_empty() {
            continue;
        }
        given =
            round(&control, &mut waiters, is_thorough, given >= BUSY).await.unwrap_or_else(|it| {
                waiters.drain().for_each(|(_, waiter)| drop(waiter.reply.send(Err(it.clone()))));
                0
            });
    }
}

/// Answers the claims that can be, and tells how many jobs it gave out. A round that is not
/// thorough sees only to jobs in the queue.
async fn round(
    control: &Control,
    waiters: &mut Waiters,
    is_thorough: bool,
    is_busy: bool,
) -> Result<usize> {
    // A power cut must not undo a claim whose runner outlives it.
    let mut is_synced = true;
    if !is_busy {
        let db = &mut *control.store.read().await?;
        let queues = queue::occupied(db).await?;
        if queues.is_empty() && !is_thorough {
            return Ok(0);
        }
        let plan = Plan::make(db, waiters, &queues).await?;
        if plan.jobs.is_empty() && plan.unseen().is_empty() {
            plan.answer(waiters, Vec::new());
            return Ok(0);
        }
        let outlives = |worker| plan.members[worker].is_remote() || servers::is_shared(control);
        is_synced = plan.jobs.iter().any(|(worker, _)| outlives(worker));
    }
    let mut db = match is_synced {
        true => control.store.write().await?,
        false => control.store.write_unsynced().await?,
    };
    let queues = queue::occupied(&mut db).await?;
    let mut plan = Plan::make(&mut db, waiters, &queues).await?;
    let (jobs, unseen) = (std::mem::take(&mut plan.jobs), plan.unseen());
    let award = |(worker, job)| Award {
        job,
        worker: &plan.members[&worker],
        claim: waiters[&worker].claim.number,
    };
    let awards = jobs.into_iter().map(award).filter(|it| is_synced || !it.worker.is_remote());
    let awards: Vec<_> = awards.collect();
    let has_changes = !awards.is_empty() || !unseen.is_empty();
    let assigned = assign::all(control, &mut db, awards).await?;
    for worker in unseen {
        sql!("UPDATE workers SET seen_at = $2 WHERE id = $1", worker, now()).run(&mut db).await?;
    }
    if has_changes {
        db.commit().await?;
    }
    let given = assigned.len();
    plan.answer(waiters, assigned);
    Ok(given)
}

struct Plan {
    /// Those of the waiting workers that are still in their groups.
    members: HashMap<Uuid, Member>,
    held: Vec<Held>,
    /// Who is to get which job.
    jobs: Vec<(Uuid, Job)>,
}

impl Plan {
    async fn make(db: &mut Db, waiters: &Waiters, queues: &[queue::Name]) -> Result<Self> {
        let waiting = Member::all(db).await?.into_iter().filter(|it| waiters.contains_key(&it.id));
        let members: HashMap<_, _> = waiting.map(|member| (member.id, member)).collect();
        let (held, mut jobs) = (queue::held(db).await?, Vec::new());
        for job in held.iter().filter(|job| job.is_running) {
            if let Some(worker) = job.worker.filter(|worker| members.contains_key(worker))
                && job.claim.is_some_and(|claim| waiters[&worker].claim.missed.contains(&claim))
            {
                jobs.push((worker, Job::load(db, job.id).await?));
            }
        }
        let takers: Vec<_> = members.values().filter(|member| !member.is_draining).collect();
        jobs.extend(queue::share(db, queues, &takers, &held).await?);
        Ok(Self { members, held, jobs })
    }

    /// The workers whose last sign of life is due to be noted again.
    fn unseen(&self) -> Vec<Uuid> {
        let (now, often) = (now(), lease::duration() / 6);
        let due = self.members.values().filter(|member| (now - member.seen_at).abs() > often);
        due.map(|member| member.id).collect()
    }

    fn answer(&self, waiters: &mut Waiters, assigned: Vec<(Uuid, Assignment)>) {
        let mut of_workers = HashMap::<_, Vec<_>>::new();
        for (worker, assignment) in assigned {
            of_workers.entry(worker).or_default().push(assignment);
        }
        let leased: HashSet<_> = self.held.iter().map(|job| (job.worker, job.id)).collect();
        let (now, longest_wait) = (now(), lease::duration() / 4);
        let is_due = |worker: &Uuid, waiter: &mut Waiter| {
            of_workers.contains_key(worker)
                || (now - waiter.since).abs() >= longest_wait
                || !self.members.contains_key(worker)
        };
        let due: Vec<_> = waiters.extract_if(is_due).collect();
        for (worker, Waiter { claim, reply, .. }) in due {
            let mut ended = claim.in_hand;
            ended.retain(|&job| !leased.contains(&(Some(worker), job)));
            let assignments = of_workers.remove(&worker).unwrap_or_default();
            let claimed =
                self.members.contains_key(&worker).then_some(Claimed { assignments, ended });
            reply.send(claimed.ok_or_else(not_a_member)).ok();
        }
    }
}
