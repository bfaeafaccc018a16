//! `headrace worker`: runs a resource group's jobs, and only ever dials out.

mod folder;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use headrace_api::{
    Problem, Result, Secret,
    problem::OrInternal,
    worker::{JoinGroup, LeaveGroup, MAX_SLOTS, Offer},
};
use headrace_client::{Client, Failure};
use headrace_control::workers;
use headrace_jobs::script::Sandbox;
use tokio::signal::unix::{SignalKind, signal};

use self::folder::WorkFolder;
use crate::{
    logging, reach,
    runner::{
        Outage, Setup, WorkerSetup,
        desk::{Desk, Post},
        pool::Pool,
        scripts,
    },
    sample,
};

const TOKEN_VARIABLE: &str = "HEADRACE_WORKER_TOKEN";

#[derive(Args)]
pub struct Options {
    /// The server, or the balancer before several
    #[arg(long, env = "HEADRACE_URL", value_name = "URL", default_value = "http://127.0.0.1:3000")]
    server: String,
    /// The resource group to join
    #[arg(long, env = "HEADRACE_GROUP", value_name = "NAME")]
    group: String,
    /// A file that holds one of the group's tokens [default: the token in HEADRACE_WORKER_TOKEN]
    #[arg(long, env = "HEADRACE_WORKER_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How many syncs and SQL nodes run here at once; each other kind of job has as many slots
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=MAX_SLOTS))]
    slots: u64,
    /// What the console and jobs' logs call this worker [default: the host's name and the process id]
    #[arg(long)]
    name: Option<String>,
    /// Where running jobs keep downloads and spilled rows
    #[arg(long, env = "HEADRACE_WORK_DIR", value_name = "DIR", default_value = "./work")]
    work_dir: PathBuf,
    #[command(flatten)]
    reach: reach::Options,
    #[command(flatten)]
    scripts: scripts::Options,
    #[command(flatten)]
    logging: logging::Options,
}

pub async fn run(options: Options) -> Result<()> {
    options.logging.start();
    let client = Client::new(&options.server)?.with_token(token(options.token_file.as_deref())?);
    let url = client.base_url().to_owned();
    let folder = WorkFolder::create(&options.work_dir)?;
    let token_file = options.token_file.as_ref().and_then(|file| file.canonicalize().ok());
    let mut closed = vec![(folder.parent(), "the work folder")];
    closed.extend(token_file.as_deref().map(|file| (file, "the token's file")));
    let config = options.logging.config.real_path();
    closed.extend(config.as_deref().map(|file| (file, "the config file")));
    let reach::Folders { readable, writable } = options.reach.folders(&closed)?;
    options.reach.enforce(sample::files_at(&url))?;
    let private = closed.iter().map(|(path, _)| path.to_path_buf());
    let scripts = options.scripts.sandbox(Sandbox {
        url: url.clone(),
        readable: readable.clone(),
        writable: writable.clone(),
        private: private.collect(),
        ..Sandbox::default()
    })?;

    let own_name = || format!("{}-{}", crate::cluster::host_name(), std::process::id());
    let (group, name) = (options.group, options.name.unwrap_or_else(own_name));
    let offer = Offer {
        version: workers::VERSION.into(),
        protocol: workers::protocol().into(),
        name: name.clone(),
        slots: options.slots,
        allows_scripts: scripts.is_some(),
    };
    let desk = Desk::Remote(client, JoinGroup { group: group.clone(), offer });
    let post = first_join(&desk).await?;
    let Post::Remote(_, joined) = &post else { unreachable!("its desk is remote") };
    if let Some(sandbox) = &scripts
        && let Err(refusal) = sandbox.check(joined.data_dirs.clone()).await
    {
        post.call(workers::leave, LeaveGroup {}).await.ok();
        return Err(refusal);
    }
    let worker =
        WorkerSetup { job_memory: options.reach.job_memory(), readable, writable, scripts };
    let setup = Setup { url, lease: Duration::from_millis(joined.lease_ms), worker: Some(worker) };
    let pool = Pool::at(desk, Some(post), setup, folder.path());
    let stopped = stop_on_signals(&pool)?;
    logging::announce(format!("Worker {name} is ready in the group {group}"));
    let outcome = tokio::select! {
        refused = pool.work() => refused,
        () = stopped => Ok(()),
    };
    pool.leave().await;
    outcome
}

fn token(file: Option<&Path>) -> Result<Secret> {
    let text = match file {
        Some(file) => fs::read_to_string(file).map_err(|cause| {
            Problem::invalid(format!("{} can't be read: {cause}.", file.display()))
                .fix("Give --token-file a file that holds the group's token.")
        })?,
        None => std::env::var(TOKEN_VARIABLE).unwrap_or_default(),
    };
    match text.trim() {
        token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(token.into())
        }
        _ => Err(Problem::invalid("A worker needs one of its group's tokens.").fix(format!(
            "Make one with `headrace group token create`, and give it with --token-file or in {TOKEN_VARIABLE}."
        ))),
    }
}

/// The server may be starting too. A wrong address is given up on after a minute.
async fn first_join(desk: &Desk) -> Result<Post> {
    let mut outage = Outage::default();
    loop {
        match desk.join().await {
            Ok(post) => return Ok(post),
            Err(Failure::Unanswered(problem)) if !outage.is_too_long() => {
                outage.pause(&problem).await
            }
            Err(Failure::Unanswered(problem) | Failure::Refused(problem)) => return Err(problem),
        }
    }
}

/// Ends once a first signal has drained the pool, or a second has come.
fn stop_on_signals(pool: &Pool) -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).or_internal()?;
    let mut interrupt = signal(SignalKind::interrupt()).or_internal()?;
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        logging::announce("The worker stops once its jobs have finished, or at a second signal.");
        tokio::select! { () = pool.drain() => {}, _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}
