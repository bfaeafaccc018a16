//! The server's side: keeping a runner ready, and dealing with those that die or hang.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use headrace_api::{
    Result, Secret, Uuid,
    job::{Claim, ClaimJob},
};
use headrace_control::{
    Control,
    access::signed_out,
    jobs::{self, lease},
    random_token, same_secret,
};
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::Notify,
    time::{MissedTickBehavior, interval, sleep},
};
use tokio_util::sync::CancellationToken;

use super::Briefing;
use crate::http::RunnerCall;

/// How long a claim waits for a job. A runner that gets none is let go, unless it is the last.
const CLAIM_WAIT: Duration = Duration::from_secs(30);

/// A clock that is set forward ends every lease at once. A live runner renews its own before this
/// many checks have passed.
const STRIKES: u32 = 3;

/// All that a runner inherits: where to find certificates, and nothing that opens anything.
const INHERITED: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

struct Runner {
    token: Secret,
    busy: bool,
    /// Cancelled to kill the process, and when it has died.
    gone: CancellationToken,
}

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    control: Control,
    url: String,
    runners: Mutex<HashMap<Uuid, Runner>>,
    one_taken: Notify,
}

impl Pool {
    pub fn new(control: Control, url: String) -> Self {
        Self(Arc::new(Shared { control, url, runners: Mutex::default(), one_taken: Notify::new() }))
    }

    fn runners(&self) -> MutexGuard<'_, HashMap<Uuid, Runner>> {
        self.0.runners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn idle_count(&self) -> usize {
        self.runners().values().filter(|runner| !runner.busy && !runner.gone.is_cancelled()).count()
    }

    pub fn recognise(&self, token: &Secret) -> Result<Uuid> {
        let runners = self.runners();
        runners
            .iter()
            .find(|(_, runner)| same_secret(&runner.token, token))
            .map(|(id, _)| *id)
            .ok_or_else(signed_out)
    }

    /// Keeps one runner idle, ends jobs at their time limit, and kills runners whose lease has run
    /// out. Never returns.
    pub async fn supervise(&self) {
        let mut seconds = interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut overdue = HashMap::new();
        loop {
            if self.idle_count() == 0 {
                let (id, token, gone) =
                    (Uuid::from_u128(rand::random()), random_token(), CancellationToken::new());
                self.runners()
                    .insert(id, Runner { token: token.clone(), busy: false, gone: gone.clone() });
                tokio::spawn(self.clone().keep(id, token, gone));
            }
            tokio::select! {
                () = self.0.one_taken.notified() => {}
                _ = seconds.tick() => {
                    if let Err(problem) = self.end_overdue(&mut overdue).await {
                        tracing::warn!("Leases could not be checked: {problem}");
                    }
                }
            }
        }
    }

    /// `strikes` counts the checks in a row that have found a runner overdue.
    async fn end_overdue(&self, strikes: &mut HashMap<Uuid, u32>) -> Result<()> {
        jobs::end_overrun(&self.0.control).await?;
        let overdue = lease::overdue_runners(&self.0.control).await?;
        strikes.retain(|id, _| overdue.contains(id));
        for id in overdue {
            let strikes = strikes.entry(id).or_default();
            *strikes += 1;
            if *strikes < STRIKES {
                continue;
            }
            let gone = self.runners().get(&id).map(|runner| runner.gone.clone());
            match gone {
                Some(gone) => gone.cancel(),
                None => lease::runner_lost(&self.0.control, id, "has ended").await?,
            }
        }
        Ok(())
    }

    /// Owns one runner's process from start to end.
    async fn keep(self, id: Uuid, token: Secret, gone: CancellationToken) {
        let cause = match self.run_process(token, &gone).await {
            Ok(None) => "stopped answering, and was killed".into(),
            Ok(Some(status)) => format!("ended unexpectedly ({status})"),
            Err(cause) => {
                tracing::error!("A runner could not be started: {cause}");
                format!("could not be started: {cause}")
            }
        };
        gone.cancel();
        self.runners().remove(&id);
        if let Err(problem) = lease::runner_lost(&self.0.control, id, &cause).await {
            tracing::warn!("A lost runner's job will be ended when its lease runs out: {problem}");
        }
    }

    /// Tells how the process ended, unless it was killed here.
    async fn run_process(
        &self,
        token: Secret,
        gone: &CancellationToken,
    ) -> io::Result<Option<ExitStatus>> {
        let mut child = Command::new(this_program()?)
            .arg0("headrace")
            .arg("runner")
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            // Downloads can be large, and the system's temporary folder is often in memory.
            .env("TMPDIR", self.0.control.settings.storage.all_scratch())
            // By default, freed memory stays resident for a second, in which a load frees a lot.
            .env("MIMALLOC_PURGE_DELAY", "100")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        // Held open to the end: a runner exits when this pipe closes, however the server goes.
        let mut lifeline = child.stdin.take().expect("standard input is piped");
        let outbound = headrace_connect::outbound::rules().clone();
        let briefing = Briefing { url: self.0.url.clone(), token, outbound };
        let briefing = serde_json::to_string(&briefing)?;
        lifeline.write_all(format!("{briefing}\n").as_bytes()).await?;
        match gone.run_until_cancelled(child.wait()).await {
            Some(status) => status.map(Some),
            None => child.kill().await.map(|()| None),
        }
    }

    /// Tells how to notice the runner's end, unless it has ended.
    fn mark(&self, id: Uuid, busy: bool) -> Option<CancellationToken> {
        let mut runners = self.runners();
        let runner = runners.get_mut(&id)?;
        runner.busy = busy;
        Some(runner.gone.clone())
    }
}

/// The file may have been replaced by an upgrade, and a runner must be of the server's version.
fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}

pub async fn claim(
    control: Control,
    RunnerCall { runner, server }: RunnerCall,
    _: ClaimJob,
) -> Result<Claim> {
    let pool = &server.runners;
    let gone = pool.mark(runner, false).ok_or_else(signed_out)?;
    let mut commits = control.store.commits();
    let mut patience = std::pin::pin!(sleep(CLAIM_WAIT));
    loop {
        if let Some(assignment) = lease::claim(&control, runner).await? {
            if pool.mark(runner, true).is_none() {
                lease::runner_lost(&control, runner, "ended as it took the job").await?;
            }
            pool.0.one_taken.notify_one();
            return Ok(Claim { assignment: Some(assignment) });
        }
        tokio::select! {
            biased;
            () = gone.cancelled() => break,
            () = &mut patience => {
                if pool.idle_count() > 1 {
                    gone.cancel();
                }
                break;
            }
            _ = commits.changed() => {}
        }
    }
    Ok(Claim { assignment: None })
}
