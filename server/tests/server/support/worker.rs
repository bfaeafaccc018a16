//! A `headrace worker` of a test's own, and a stand-in that only speaks as one.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU64, Ordering},
};

use headrace_api::{
    Secret,
    group::{CreateGroup, CreateGroupToken, DEFAULT_GROUP},
    job::Assignment,
    worker::{ClaimJobs, JoinGroup, Offer},
};
use headrace_client::Client;
use headrace_control::workers;
use headrace_testkit::eventually;
use tempfile::TempDir;

use super::{Server, User, command::PROGRAM, server::children_of, signal};

/// Makes a group that is open to every workspace, unless it is `default`, and gives a token of it.
pub async fn group_token(admin: &User, group: &str) -> Secret {
    if group != DEFAULT_GROUP {
        let (name, description) = (group.into(), String::new());
        admin.call(CreateGroup { name, description, workspaces: None }).await;
    }
    admin.call(CreateGroupToken { group: group.into(), name: "tests".into() }).await.secret
}

/// Killed when dropped, and its files removed.
pub struct Worker {
    process: Child,
    folder: TempDir,
}

impl Worker {
    /// Returns once it has joined.
    pub async fn start(url: &str, group: &str, token: &Secret, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(PROGRAM);
        command.args(["worker", "--server", url, "--group", group]).args(options);
        command.current_dir(&folder).env_clear().env("HEADRACE_WORKER_TOKEN", token.expose());
        let log = File::create(folder.path().join("worker.log")).unwrap();
        let process = command.stdin(Stdio::null()).stderr(log).spawn().unwrap();
        let mut worker = Self { process, folder };
        eventually("the worker is ready", async || {
            assert_eq!(worker.process.try_wait().unwrap(), None, "it has ended");
            worker.log().contains(" is ready ")
        })
        .await;
        worker
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The process ids of its children.
    pub fn runners(&self) -> Vec<u32> {
        children_of(self.id())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("worker.log")).unwrap_or_default()
    }

    pub fn work_folder(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    /// Has it drain, and waits until it has ended.
    pub async fn stop(mut self) {
        signal(self.id(), "TERM");
        assert!(self.ended().await.success());
    }

    /// Waits until it has ended.
    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the worker ends", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The worker's log:\n{}", self.log());
        }
    }
}

/// What a worker of this build with so many slots would offer.
pub fn offer(slots: u64) -> Offer {
    let (version, protocol) = (workers::VERSION.into(), workers::protocol().into());
    Offer { version, protocol, name: "simulated".into(), slots, allows_scripts: false }
}

/// Takes jobs, and leaves it to the test what becomes of them.
pub struct Simulated {
    /// Has the worker's key.
    pub client: Client,
    claims: AtomicU64,
}

impl Simulated {
    pub async fn join_with(server: &Server, group: &str, token: &Secret, slots: u64) -> Self {
        let join = JoinGroup { group: group.into(), offer: offer(slots) };
        let joined = server.signed_out().with_token(token.clone()).call(&join).await.unwrap();
        Self { client: server.signed_out().with_token(joined.key), claims: AtomicU64::new(1) }
    }

    /// Waits for a job, which has to be the only one.
    pub async fn claim(&self) -> Assignment {
        let [assignment] = self.claim_all(&[]).await.try_into().expect("there is one job");
        assignment
    }

    /// Claims count from 1.
    pub async fn claim_all(&self, missed: &[u64]) -> Vec<Assignment> {
        let number = self.claims.fetch_add(1, Ordering::Relaxed);
        let claim = ClaimJobs { number, missed: missed.into(), in_hand: Vec::new() };
        self.client.call(&claim).await.unwrap().assignments
    }

    /// A client that has the job's lease.
    pub fn runner(&self, assignment: &Assignment) -> Client {
        self.client.clone().with_token(assignment.lease.clone())
    }
}
