//! `headrace serve`: starting the server, keeping it tidy, and stopping it.

use std::{
    io::IsTerminal,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use axum::serve::ListenerExt;
use clap::Args;
use headrace_api::{Problem, Result, Secret, job::Storage, problem::OrInternal};
use headrace_connect::{outbound, registry};
use headrace_control::{
    Control, Settings, identity::users, jobs::MAX_TIME_LIMIT, random_token, sources,
    sources::Connectors, upkeep,
};
use headrace_warehouse::delta;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::EnvFilter;

use crate::{data_dir::DataDir, http, runner::pool::Pool, sample};

const PASSWORD_VARIABLE: &str = "HEADRACE_ADMIN_PASSWORD";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    data: DataDir,
    /// The address and port to listen on
    #[arg(long, env = "HEADRACE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: String,
    /// Where people reach the console, for the links in alerts [default: the address listened on]
    #[arg(long, env = "HEADRACE_PUBLIC_URL", value_name = "URL", value_parser = crate::alerts::public_url)]
    public_url: Option<String>,
    /// Create the sample workspace, unless there is one
    #[arg(long)]
    demo: bool,
    /// How many syncs and SQL nodes run at once; as many queries may run beside them
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=256))]
    slots: u64,
    /// What one job's engine may hold in memory
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    #[arg(value_parser = clap::value_parser!(u64).range(64..=1 << 24))]
    job_memory: u64,
    /// How long a query may run, up to 24 hours
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_TIME_LIMIT))]
    query_time_limit: u64,
    /// A folder whose files every workspace's jobs may read. Repeat it for more
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,
    /// A folder in which every workspace's jobs may write, replace and read files
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<PathBuf>,
    /// Addresses that data sources and alerts may reach, and then no others: such as 10.0.0.0/8,
    /// 10.1.2.3:5432, private or any
    #[arg(long, env = "HEADRACE_OUTBOUND_ALLOW", value_name = "TARGET", value_delimiter = ',')]
    outbound_allow: Vec<outbound::Target>,
    /// Addresses that they may not reach, besides the link-local ones: such as loopback or any:25
    #[arg(long, env = "HEADRACE_OUTBOUND_DENY", value_name = "TARGET", value_delimiter = ',')]
    outbound_deny: Vec<outbound::Target>,
}

/// What the request handlers share.
pub struct Server {
    pub control: Control,
    pub runners: Pool,
    /// Where this machine reaches the server.
    pub local_url: String,
    /// Lets the first visitor who has it set the admin's password.
    pub setup_code: Secret,
    pub demo: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let filter = EnvFilter::try_from_env("HEADRACE_LOG")
        .unwrap_or_else(|_| "warn,sqlx=error,tower_sessions=error,headrace=info".into());
    let colour = std::io::stderr().is_terminal();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .init();

    let (storage, _lock) = options.data.lock()?;
    let listener = TcpListener::bind(&options.listen).await.map_err(|cause| {
        Problem::unavailable(format!("Can't listen on {}: {cause}.", options.listen))
            .fix("Choose another address with --listen, such as 127.0.0.1:3001.")
    })?;
    let local_url = local_url(listener.local_addr().or_internal()?);
    let writable = allowed(&options.allow_write, &storage)?;
    let settings = Settings {
        readable: [allowed(&options.allow_read, &storage)?, writable.clone()].concat(),
        writable,
        storage,
        public_url: options.public_url.unwrap_or_else(|| local_url.clone()),
        write_log_entry: delta::write_commit,
        write_checkpoint: delta::write_checkpoint,
        trim_log: delta::trim_log,
        check_rule: headrace_warehouse::sql::check_rule,
        sql_usage: headrace_warehouse::sql::usage,
        connectors: Connectors {
            list: registry::list,
            from_url: registry::from_url,
            check: registry::checked,
            check_reader: registry::check_reader,
        },
        query_time_limit: options.query_time_limit,
        slots: options.slots,
        job_memory: options.job_memory << 20,
    };
    let store = options.data.open_store().await?;
    options.data.pair_with(&store).await?;
    let control = Control::new(store, options.data.open_vault()?, settings);
    upkeep::recover(&control).await?;
    headrace_control::workflows::study_older_drafts(&control).await?;
    let server = Arc::new(Server {
        runners: Pool::new(control.clone(), local_url.clone()),
        control,
        local_url,
        setup_code: random_token(),
        demo: options.demo,
    });
    outbound::enforce(outbound::Rules {
        allow: options.outbound_allow,
        deny: options.outbound_deny,
        own_files: Some(sample::files_url(&server)),
    })?;
    let is_set_up = prepare(&server).await?;
    let mut terminate = signal(SignalKind::terminate()).or_internal()?;
    let app = http::router(server.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));

    eprintln!("Headrace is ready at {}", server.local_url);
    if !is_set_up {
        eprintln!(
            "Choose the admin's password at {}/setup?code={}",
            server.local_url,
            server.setup_code.expose()
        );
    }
    // Stopping needs no more care than a crash does: jobs are all or nothing, and runners follow.
    tokio::select! {
        served = axum::serve(listener, app) => served.or_internal(),
        () = server.runners.supervise() => Ok(()),
        () = headrace_control::scheduler::keep_time(&server.control) => Ok(()),
        () = upkeep::keep_tidy(&server.control) => Ok(()),
        () = crate::alerts::keep_alerting(&server.control) => Ok(()),
        _ = tokio::signal::ctrl_c() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// The folders without links. The data directory has every workspace's rows, and the secrets' key.
fn allowed(folders: &[PathBuf], storage: &Storage) -> Result<Vec<PathBuf>> {
    let resolve = |folder: &PathBuf| {
        let refuse = |cause: &str| {
            Problem::invalid(format!("Jobs can't be allowed {}: {cause}.", folder.display()))
        };
        match folder.canonicalize().map_err(|cause| refuse(&cause.to_string()))? {
            real if !real.is_dir() => Err(refuse("it is not a folder")),
            real if real.starts_with(&storage.root) || storage.root.starts_with(&real) => {
                Err(refuse("it overlaps the data directory").fix("Allow a folder beside it."))
            }
            real => Ok(real),
        }
    };
    folders.iter().map(resolve).collect()
}

fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}

/// Makes the first admin and the sample, as far as asked for. Tells whether there is an admin.
async fn prepare(server: &Server) -> Result<bool> {
    let control = &server.control;
    sources::move_samples(control, &sample::files_url(server)).await?;
    if !users::any_exist(control).await?
        && let Some(password) =
            std::env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty())
    {
        let created = users::create_first_admin(control, password.into()).await;
        created.map_err(|problem| problem.fix(format!("Change {PASSWORD_VARIABLE}.")))?;
    }
    let Some(admin) = users::oldest_admin(control).await? else { return Ok(false) };
    sample::create_for_demo(server, admin).await?;
    Ok(true)
}
