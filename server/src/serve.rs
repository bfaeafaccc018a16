//! `headrace serve`: starting the server, keeping it tidy, and stopping it.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use clap::Args;
use headrace_api::{Problem, Result, problem::OrInternal};
use headrace_connect::registry;
use headrace_control::{
    Control, Settings, identity::users, jobs::MAX_TIME_LIMIT, random_token, sources,
    sources::Connectors, upkeep,
};
use headrace_warehouse::depot::Depot;
use tokio::net::TcpListener;

use crate::{bucket, cluster, data_dir::DataDir, http, reach, runner::pool::Pool, sample};
use crate::{
    files::{Files, KeyOptions},
    lifecycle::{self, Lifecycle, Shutdown},
    logging,
};

const PASSWORD_VARIABLE: &str = "HEADRACE_ADMIN_PASSWORD";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    data: DataDir,
    #[command(flatten)]
    bucket: bucket::BucketOptions,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    cluster: cluster::Options,
    /// The address and port to listen on
    #[arg(long, env = "HEADRACE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: String,
    /// Where people reach the console, for the links in alerts [default: the address listened on]
    #[arg(long, env = "HEADRACE_PUBLIC_URL", value_name = "URL", value_parser = crate::alerts::public_url)]
    public_url: Option<String>,
    #[command(flatten)]
    ballista: crate::ballista::Clusters,
    /// Create the sample workspace, unless there is one
    #[arg(long)]
    demo: bool,
    /// How many syncs and SQL nodes run at once; as many queries may run beside them
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=256))]
    slots: u64,
    /// How long a query may run, up to 24 hours
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_TIME_LIMIT))]
    query_time_limit: u64,
    #[command(flatten)]
    reach: reach::Options,
    #[command(flatten)]
    http: http::Options,
    #[command(flatten)]
    shutdown: lifecycle::Options,
    #[command(flatten)]
    logging: logging::Options,
}

/// What the request handlers share.
pub struct Server {
    pub control: Control,
    pub runners: Pool,
    pub lifecycle: Lifecycle,
    pub files: Arc<Files>,
    /// Where this machine reaches the server.
    pub local_url: String,
    pub demo: bool,
}

pub async fn run(options: Options) -> Result<()> {
    options.logging.start();
    let (storage, _lock) = options.data.lock()?;
    let listener = TcpListener::bind(&options.listen).await.map_err(|cause| {
        Problem::unavailable(format!("Can't listen on {}: {cause}.", options.listen))
            .fix("Choose another address with --listen, such as 127.0.0.1:3001.")
    })?;
    let local_url = local_url(listener.local_addr().or_internal()?);
    // The data directory has every workspace's rows, and the secrets' key.
    let mut closed = vec![(storage.root.as_path(), "the data directory")];
    let config = options.logging.config.real_path();
    closed.extend(config.as_deref().map(|file| (file, "the config file")));
    let reach::Folders { readable, writable } = options.reach.folders(&closed)?;
    let bucket = options.bucket.open().await?;
    let depot = Depot::new(storage.clone(), bucket.as_ref().map(|it| it.store.clone()));
    let files = Arc::new(Files::open(depot.clone(), bucket.as_ref(), &options.keys).await?);
    let settings = Settings {
        readable,
        writable,
        storage,
        public_url: options.public_url.unwrap_or_else(|| local_url.clone()),
        bucket: bucket.as_ref().map(|it| it.bucket.clone()),
        tables: Arc::new(bucket::Tables(depot)),
        kept: files.clone(),
        check_rule: headrace_warehouse::sql::check_rule,
        sql_usage: headrace_warehouse::sql::usage,
        connectors: Connectors {
            list: registry::list,
            from_url: registry::from_url,
            check: registry::checked,
            check_reader: registry::check_reader,
        },
        clusters: options.ballista.checked()?,
        query_time_limit: options.query_time_limit,
        slots: options.slots,
        job_memory: options.reach.job_memory(),
    };
    let store = options.data.open_store().await?;
    let turn_to_start = store.turn_to_start().await?;
    options.data.pair_with(&store, settings.bucket.is_some()).await?;
    bucket::pair(&store, bucket.as_ref()).await?;
    let control = Control::new(store, options.data.open_vault()?, settings);
    // Lets the first visitor who has it set the admin's password.
    let setup_code = random_token();
    let address = listener.local_addr().or_internal()?.to_string();
    let mut membership = options.cluster.join(&control, address, setup_code.clone()).await?;
    bucket::stamp(&control.store, bucket.as_ref()).await?;
    upkeep::recover(&control).await?;
    headrace_control::workflows::study_older_drafts(&control).await?;
    let server = Arc::new(Server {
        runners: Pool::new(control.clone(), local_url.clone()),
        control,
        files,
        local_url,
        lifecycle: Lifecycle::default(),
        demo: options.demo,
    });
    options.reach.enforce(sample::files_url(&server))?;
    let is_set_up = prepare(&server).await?;
    drop(turn_to_start);
    let shutdown = Shutdown::new(options.shutdown)?;
    let app = http::router(server.clone(), options.http);

    logging::announce(format!("Headrace is ready at {}", server.local_url));
    if !is_set_up {
        logging::announce(format!(
            "Choose the admin's password at {}/setup?code={}",
            server.local_url,
            setup_code.expose()
        ));
    }
    let alerting = || crate::alerts::keep_alerting(&server.control);
    let outcome = tokio::select! {
        refusal = membership.refusal() => return Err(refusal),
        refusal = bucket::keep_stamping(&server.control.store, bucket.as_ref()) => return Err(refusal),
        served = shutdown.serve(listener, app, &server) => served,
        () = server.runners.supervise() => Ok(()),
        () = headrace_control::scheduler::keep_time(&server.control) => Ok(()),
        () = upkeep::keep_tidy(&server.control) => Ok(()),
        () = headrace_control::servers::while_leading(&server.control, alerting) => Ok(()),
    };
    cluster::leave(&server.control, membership).await;
    bucket::stamp_at_stop(&server.control.store, bucket.as_ref()).await;
    outcome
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
    sources::move_samples(control, headrace_api::server::SAMPLE_FILES_URL).await?;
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
