//! The lead's side of forming a team and of preparing its scan.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{RecruitParts, Recruits, SyncWork},
    sync::MAX_CONCURRENCY,
};
use headrace_connect::{Line, Team};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{
    Member, Setback, TeamHost,
    messages::{News, Order},
    out_of_turn,
    post::Post,
};
use crate::{Context, Host};

/// Parts are queued only for free slots, so it takes them no longer than a runner takes to start.
const MUSTER_PATIENCE: Duration = Duration::from_secs(15);
/// How much longer than the lead a part may take to connect, or to list files.
const STEP_PATIENCE: Duration = Duration::from_secs(60);

pub struct Lead {
    pub member: Member,
    pub(super) parts: Arc<Parts>,
    pub(super) job_host: Arc<dyn Host>,
    host: Arc<dyn TeamHost>,
    /// What a failure would mean now.
    setback: Mutex<Option<Setback>>,
}

/// The lead's line to its parts.
pub(super) struct Parts {
    post: Post<News>,
    /// Each one's place in the post, and its worker's name.
    joined: Vec<(usize, String)>,
    stop: CancellationToken,
}

impl Lead {
    /// Forms a team with the workers that are free, unless none is.
    pub(super) async fn muster(context: &Context, work: &SyncWork) -> Result<Option<Self>> {
        let Some(host) = context.host.clone().for_teams() else { return Ok(None) };
        let most = work.job.channel.concurrency.unwrap_or(MAX_CONCURRENCY) - 1;
        let Recruits { own_worker, parts } = host.recruit_parts(RecruitParts { most }).await?;
        if parts.is_empty() {
            return Ok(None);
        }
        let post = Post::open(&host, &Vec::from_iter(parts.iter().map(|part| part.job)));
        let present = context.stop.run_until_cancelled(roll_call(&post, parts.len())).await;
        let present = present.ok_or_else(Problem::cancelled)??;
        let size = 1 + present.iter().filter(|is_present| **is_present).count();
        if size == 1 {
            return host.recruit_parts(RecruitParts { most: 0 }).await.map(|_| None);
        }
        let mut joined = Vec::new();
        for (index, part) in parts.into_iter().enumerate() {
            if !present[index] {
                post.to(index).send(&Order::Leave)?;
                continue;
            }
            joined.push((index, part.worker.clone()));
            let (work, place) = (Box::new(work.clone()), joined.len());
            post.to(index).send(&Order::Join { work, place, size, worker: part.worker })?;
        }
        let parts = Arc::new(Parts { post, joined, stop: context.stop.clone() });
        let team = Team { place: 0, size, line: parts.clone() };
        let member = Member { team, worker: own_worker, relay: None };
        let (job_host, setback) = (context.host.clone(), Mutex::new(Some(Setback::Undivided)));
        Ok(Some(Self { member, parts, job_host, host, setback }))
    }

    /// Stops the parts after a failure, and tells whether that was only the team's.
    pub(super) async fn dismiss(self) -> Option<Setback> {
        // If this fails, the next recruiting stops them, or the job's end.
        self.host.recruit_parts(RecruitParts { most: 0 }).await.ok();
        *self.setback()
    }

    pub(super) fn setback(&self) -> MutexGuard<'_, Option<Setback>> {
        self.setback.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells for each part whether it has started in time, and is still there.
async fn roll_call(post: &Post<News>, parts: usize) -> Result<Vec<bool>> {
    let mut answers = vec![None; parts];
    let all = async {
        while answers.contains(&None) {
            let (part, news) = post.next().await?;
            answers[part] = Some(matches!(news, Some(News::CheckedIn)));
        }
        Ok::<_, Problem>(())
    };
    timeout(MUSTER_PATIENCE, all).await.unwrap_or(Ok(()))?;
    Ok(answers.into_iter().map(|answer| answer == Some(true)).collect())
}

impl Parts {
    pub fn count(&self) -> usize {
        self.joined.len()
    }

    pub fn worker(&self, part: usize) -> &str {
        &self.joined[part].1
    }

    pub fn order(&self, order: &Order) -> Result<()> {
        self.joined.iter().try_for_each(|(place, _)| self.post.to(*place).send(order))
    }

    /// A part's next news, or none if it has ended. Nothing is lost if the wait is given up.
    pub async fn next(&self) -> Result<(usize, Option<News>)> {
        loop {
            let arrival = self.stop.run_until_cancelled(self.post.next()).await;
            let (from, news) = arrival.ok_or_else(Problem::cancelled)??;
            if let Some(part) = self.joined.iter().position(|(place, _)| *place == from) {
                return Ok((part, news));
            }
        }
    }

    pub fn lost(&self, part: usize) -> Problem {
        Problem::unavailable(format!("The part on `{}` was lost.", self.worker(part)))
    }

    /// A part's own failure, as the job's. Whatever has stopped a part has not stopped the job.
    pub fn failed(&self, part: usize, problem: Problem) -> Problem {
        let message = format!("On `{}`: {}", self.worker(part), problem.message);
        match problem.kind {
            ProblemKind::Cancelled => Problem::interrupted(message),
            _ => Problem { message, ..problem },
        }
    }
}

#[async_trait]
impl Line for Parts {
    fn tell(&self, word: Value) -> Result<()> {
        self.order(&Order::Word(word))
    }

    async fn hear(&self) -> Result<Value> {
        Err(out_of_turn())
    }

    /// A part checks in again only after the lead's next word, so counting them is enough.
    async fn check_in(&self) -> Result<()> {
        let all = async {
            for _ in 0..self.count() {
                match self.next().await? {
                    (_, Some(News::CheckedIn)) => {}
                    // Not of a kind for which the lead would try another address.
                    (part, Some(News::Failed(problem))) => {
                        return Err(Problem::conflict(self.failed(part, problem).message));
                    }
                    (part, None) => return Err(Problem::conflict(self.lost(part).message)),
                    _ => return Err(out_of_turn()),
                }
            }
            Ok(())
        };
        let late = |_| Problem::conflict("Another worker took too long to get ready.");
        timeout(STEP_PATIENCE, all).await.map_err(late)?
    }
}
