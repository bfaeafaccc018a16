//! Claiming jobs, keeping runners for them, and dealing with those that die or hang. A server and
//! a worker do this alike.

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use headrace_api::{
    ProblemKind, Result, Uuid,
    job::Assignment,
    worker::{ClaimJobs, DrainWorker, LeaveGroup, MAX_MISSED_CLAIMS, ReportLoss},
};
use headrace_client::Failure;
use headrace_control::{Control, jobs::lease, workers};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Setup, child,
    desk::{Desk, Post},
    line::{Outage, PAUSE},
    lock,
    reserve::Reserve,
};

/// A runner whose lease is gone may be about to say that it has finished.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    desk: Desk,
    post: Mutex<Option<Post>>,
    reserve: Reserve,
    /// For each job, what kills its runner.
    in_hand: watch::Sender<HashMap<Uuid, CancellationToken>>,
    draining: CancellationToken,
    /// Kills every runner, and none is then reported as lost.
    leaving: CancellationToken,
}

impl Pool {
    /// A server's own. Its runners reach it at `url`.
    pub fn new(control: Control, url: String) -> Self {
        let scratch = control.settings.storage.all_scratch();
        child::remove_old_folders(&scratch);
        let setup = Setup { url, lease: lease::period(1), worker: None };
        Self::at(Desk::Own(control), None, setup, scratch)
    }

    /// `post` is its place, if it has joined already. Its runners get folders in `scratch`.
    pub fn at(desk: Desk, post: Option<Post>, setup: Setup, scratch: PathBuf) -> Self {
        Self(Arc::new(Shared {
            desk,
            post: Mutex::new(post),
            reserve: Reserve::new(setup, scratch),
            in_hand: watch::Sender::default(),
            draining: CancellationToken::new(),
            leaving: CancellationToken::new(),
        }))
    }

    /// A server's whole part: it runs jobs, hands them to workers, and watches all leases. Never
    /// returns.
    pub async fn supervise(&self) {
        let Desk::Own(control) = &self.0.desk else { unreachable!("only a server supervises") };
        let _dispatcher =
            AbortOnDropHandle::new(tokio::spawn(workers::keep_dispatching(control.clone())));
        let pool = self.clone();
        let _worker = AbortOnDropHandle::new(tokio::spawn(async move { pool.work().await }));
        workers::keep_watch(control, |job| self.kill(job)).await;
    }

    /// Runs jobs until it is refused, and tells why.
    pub async fn work(&self) -> Result<()> {
        tokio::select! {
            refused = self.keep_claiming() => refused,
            () = self.0.reserve.keep_one_ready() => Ok(()),
        }
    }

    async fn keep_claiming(&self) -> Result<()> {
        let (mut missed, mut outage) = (VecDeque::new(), Outage::default());
        for number in 1.. {
            let post = match self.post().await {
                Ok(post) => post,
                Err(Failure::Refused(problem)) if problem.kind != ProblemKind::Internal => {
                    return Err(problem);
                }
                Err(Failure::Refused(problem) | Failure::Unanswered(problem)) => {
                    outage.pause(&problem).await;
                    continue;
                }
            };
            let in_hand = self.0.in_hand.borrow().keys().copied().collect();
            let request = ClaimJobs { number, missed: missed.iter().copied().collect(), in_hand };
            match post.call(workers::claim, request).await {
                Ok(claimed) => {
                    outage.end();
                    claimed.assignments.into_iter().for_each(|it| self.start(&post, it));
                    claimed.ended.into_iter().for_each(|job| self.kill_soon(job));
                }
                Err(Failure::Refused(problem)) if problem.kind == ProblemKind::SignedOut => {
                    // It has been removed, and its leases with it.
                    *lock(&self.0.post) = None;
                    self.0.in_hand.borrow().values().for_each(CancellationToken::cancel);
                    self.0.in_hand.subscribe().wait_for(HashMap::is_empty).await.ok();
                }
                Err(Failure::Refused(problem) | Failure::Unanswered(problem)) => {
                    // A server that was frozen may yet act on it, so later claims name it too.
                    missed.drain(..(missed.len() + 1).saturating_sub(MAX_MISSED_CLAIMS));
                    missed.push_back(number);
                    outage.pause(&problem).await;
                }
            }
        }
        Ok(())
    }

    /// Joins unless it has. One that is draining joins no more.
    async fn post(&self) -> Result<Post, Failure> {
        if let Some(post) = self.present_post() {
            return Ok(post);
        }
        if !self.0.draining.is_cancelled() {
            let post = self.0.desk.join().await?;
            *lock(&self.0.post) = Some(post.clone());
            if !self.0.draining.is_cancelled() {
                return Ok(post);
            }
        }
        std::future::pending().await
    }

    fn present_post(&self) -> Option<Post> {
        lock(&self.0.post).clone()
    }

    fn start(&self, post: &Post, assignment: Assignment) {
        // The store has lost its claim in a crash. It fails once its first runner has noticed.
        if self.0.in_hand.borrow().contains_key(&assignment.job) {
            return;
        }
        let kill = self.0.leaving.child_token();
        self.0.in_hand.send_modify(|in_hand| drop(in_hand.insert(assignment.job, kill.clone())));
        tokio::spawn(self.clone().see_through(post.clone(), assignment, kill));
    }

    async fn see_through(self, post: Post, assignment: Assignment, kill: CancellationToken) {
        let job = assignment.job;
        if let Err(cause) = self.run(assignment, &kill).await {
            let loss = ReportLoss { job, cause };
            // Failing that, the job ends when its lease runs out.
            let reported = timeout(self.0.reserve.setup.lease, async {
                while let Err(Failure::Unanswered(_)) =
                    post.call(workers::report_loss, loss.clone()).await
                {
                    sleep(PAUSE).await;
                }
            });
            self.0.leaving.run_until_cancelled(reported).await;
        }
        self.0.in_hand.send_modify(|in_hand| drop(in_hand.remove(&job)));
    }

    /// An error says that the runner is gone, and continues "The job's process".
    async fn run(&self, assignment: Assignment, kill: &CancellationToken) -> Result<(), String> {
        let runner = self.0.reserve.take().await;
        let mut runner = runner.map_err(|cause| format!("could not be started: {cause}"))?;
        let cause = match kill.run_until_cancelled(runner.work_on(assignment)).await {
            Some(Ok(None)) => {
                self.0.reserve.put_back(runner);
                return Ok(());
            }
            Some(Ok(Some(status))) => format!("ended unexpectedly ({status})"),
            Some(Err(cause)) => format!("can't be watched: {cause}"),
            None => "stopped answering, and was killed".into(),
        };
        runner.end().await;
        Err(cause)
    }

    /// Tells whether the job is in hand.
    fn kill(&self, job: Uuid) -> bool {
        self.0.in_hand.borrow().get(&job).map(CancellationToken::cancel).is_some()
    }

    fn kill_soon(&self, job: Uuid) {
        if let Some(kill) = self.0.in_hand.borrow().get(&job).cloned() {
            tokio::spawn(async move {
                sleep(LAST_WORDS).await;
                kill.cancel();
            });
        }
    }

    /// Takes no more jobs and hands its streams over. Returns once it has no job left, and needs
    /// [`work`](Self::work) to go on until then.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        let mut in_hand = self.0.in_hand.subscribe();
        loop {
            // A job may be on its way here, which only the server knows.
            let leases = match self.present_post() {
                Some(post) => {
                    post.call(workers::drain, DrainWorker {}).await.map_or(0, |it| it.leases)
                }
                None => 0,
            };
            if in_hand.borrow_and_update().is_empty() && leases == 0 {
                return;
            }
            timeout(Duration::from_secs(1), in_hand.changed()).await.ok();
        }
    }

    /// Kills every runner, and has their jobs retried elsewhere.
    pub async fn leave(&self) {
        self.0.draining.cancel();
        self.0.leaving.cancel();
        self.0.in_hand.subscribe().wait_for(HashMap::is_empty).await.ok();
        self.0.reserve.end_all().await;
        if let Some(post) = self.present_post() {
            // Failing that, the server notices the silence.
            timeout(LAST_WORDS * 2, post.call(workers::leave, LeaveGroup {})).await.ok();
        }
    }
}
