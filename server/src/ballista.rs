//! The commands that start a Ballista cluster, and the options by which a server names clusters.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    thread::available_parallelism,
};

use clap::{Args, Subcommand, value_parser};
use headrace_api::{
    Problem, Result,
    engine::{Cluster, EMBEDDED},
    problem::OrInternal,
};
use headrace_warehouse::sql::cluster::{Executor, Scheduler};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::logging::{self, announce};

const USUAL_SCHEDULER: &str = "127.0.0.1:50050";

#[derive(Args)]
pub struct Clusters {
    /// A Ballista cluster that workspaces and nodes may send SQL to, by its scheduler's address
    #[arg(long, env = "HEADRACE_BALLISTA", value_name = "NAME=HOST:PORT", value_delimiter = ',')]
    #[arg(value_parser = named)]
    ballista: Vec<(String, String)>,
    /// Into how many tasks a cluster cuts each step of a query: at least as many as it has slots
    #[arg(long, env = "HEADRACE_BALLISTA_PARTITIONS", value_name = "N", default_value_t = 8)]
    #[arg(value_parser = value_parser!(u32).range(2..=1024))]
    ballista_partitions: u32,
}

impl Clusters {
    pub fn checked(&self) -> Result<Vec<Cluster>> {
        let mut clusters = Vec::<Cluster>::new();
        for (name, scheduler) in self.ballista.iter().cloned() {
            if clusters.iter().any(|cluster| cluster.name == name) {
                return Err(Problem::invalid(format!("Two clusters are named `{name}`."))
                    .fix("Give each --ballista a name of its own."));
            }
            clusters.push(Cluster { name, scheduler, partitions: self.ballista_partitions });
        }
        Ok(clusters)
    }
}

fn named(text: &str) -> Result<(String, String), String> {
    let (name, address) = text.split_once('=').ok_or("write it like big=10.0.0.5:50050")?;
    let name = name.trim().to_lowercase();
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    if !is_plain || !(1..=64).contains(&name.len()) || name == EMBEDDED {
        return Err(format!("a name is up to 64 letters, digits, _ and -, and not `{EMBEDDED}`"));
    }
    let (host, port) = host_and_port(address.trim())?;
    Ok((name, format!("{host}:{port}")))
}

fn host_and_port(text: &str) -> Result<(String, u16), String> {
    let is_host = |host: &str| {
        !host.is_empty()
            && host.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-:[]".contains(&it))
    };
    let parts = text.rsplit_once(':').filter(|(host, _)| is_host(host));
    let parts = parts.and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    parts.ok_or_else(|| format!("an address is a host and a port, such as {USUAL_SCHEDULER}"))
}

#[derive(Subcommand)]
pub enum Command {
    /// Start the scheduler, which shares queries out among the executors
    Scheduler {
        /// The address and port to listen on. Whoever reaches it can use the cluster
        #[arg(long, value_name = "ADDR", default_value = USUAL_SCHEDULER)]
        listen: SocketAddr,
        /// The name or address by which executors reach it [default: the one listened on]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
        #[command(flatten)]
        logging: logging::Options,
    },
    /// Start an executor, which runs the tasks that a scheduler gives it
    Executor(ExecutorOptions),
}

#[derive(Args)]
pub struct ExecutorOptions {
    /// Where the scheduler listens
    #[arg(long, value_name = "HOST:PORT", default_value = USUAL_SCHEDULER)]
    #[arg(value_parser = host_and_port)]
    scheduler: (String, u16),
    /// Where jobs and other executors fetch its rows. The port 0 is a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The port, at the same address, to which the scheduler sends tasks
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    task_port: u16,
    /// The name or address by which the others reach it [default: the one listened on]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// How many tasks run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    slots: Option<u16>,
    /// What its tasks may hold in memory, in equal shares [default: 1024 for each slot]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(64..=1 << 24))]
    memory: Option<u64>,
    /// Where it makes its folder for the rows between a query's steps [default: the temporary one]
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    #[command(flatten)]
    logging: logging::Options,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Scheduler { listen, advertise, logging } => {
                logging.start();
                schedule(listen, reached_at(listen, advertise)?).await
            }
            Self::Executor(options) => options.run().await,
        }
    }
}

async fn schedule(listen: SocketAddr, host: String) -> Result<()> {
    let listener = TcpListener::bind(listen).await.map_err(|cause| {
        Problem::unavailable(format!("Can't listen on {listen}: {cause}."))
            .fix("Choose another address with --listen.")
    })?;
    let mut terminate = signal(SignalKind::terminate()).or_internal()?;
    announce(format!("The scheduler is ready at {}", listener.local_addr().or_internal()?));
    let scheduler = Scheduler { listener, host };
    tokio::select! {
        ended = scheduler.run() => ended,
        _ = terminate.recv() => Ok(()),
    }
}

impl ExecutorOptions {
    async fn run(self) -> Result<()> {
        self.logging.start();
        let Self { scheduler, listen, task_port, advertise, slots, memory, work, .. } = self;
        let host = reached_at(listen, advertise)?;
        let folder = own_folder(work.unwrap_or_else(std::env::temp_dir))?;
        let slots = slots.map_or(available_parallelism().map_or(1, usize::from), usize::from);
        let memory = memory.unwrap_or(1024 * slots as u64) << 20;
        let executor = Executor {
            scheduler,
            listen,
            task_port,
            host,
            slots,
            memory,
            folder: folder.path().into(),
        };
        executor.run(|address| announce(format!("The executor is ready at {address}"))).await
    }
}

/// It holds tables' rows, so it is for its owner alone.
fn own_folder(inside: PathBuf) -> Result<tempfile::TempDir> {
    use std::{fs, os::unix::fs::PermissionsExt};
    let mut folder = tempfile::Builder::new();
    folder.prefix("headrace-executor-").permissions(fs::Permissions::from_mode(0o700));
    fs::create_dir_all(&inside).and_then(|()| folder.tempdir_in(&inside)).map_err(|cause| {
        Problem::unavailable(format!("Can't make a folder in {}: {cause}.", inside.display()))
            .fix("Choose another one with --work.")
    })
}

fn reached_at(listen: SocketAddr, advertise: Option<String>) -> Result<String> {
    if !listen.ip().is_loopback() {
        tracing::warn!("Ballista has no authentication. Let only trusted machines reach {listen}.");
    }
    match (advertise, listen.ip()) {
        (Some(host), _) => Ok(host),
        (None, address) if address.is_unspecified() => {
            Err(Problem::invalid(format!("The others can't reach this process at {address}."))
                .fix("Give its name or address with --advertise."))
        }
        (None, IpAddr::V4(address)) => Ok(address.to_string()),
        (None, IpAddr::V6(address)) => Ok(format!("[{address}]")),
    }
}
