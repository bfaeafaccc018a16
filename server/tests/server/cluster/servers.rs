//! Joining, freezing, stopping, and losing the database.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{SignedOut, Throttled},
    Result, Uuid,
    account::{LogIn, SetUp},
    run::State::{Failed, Running, Succeeded},
    server::{ListServers, STORE_UNREACHABLE},
    stream::CreateStream,
    workspace::{CreateWorkspace, ListWorkspaces, Workspace},
};
use headrace_testkit::{Gate, Reply, eventually};
use sqlx::{Connection, PgConnection};
use tokio::task::JoinHandle;

use super::{KEY, Site, address_in, beside, lineup_is};
use crate::{
    scheduler::{deploy, reaches, states_of_attempts, utc},
    streams::support::{Engine, SOURCE, STREAM, Source, Streaming, definition},
    support::{
        Cli, Launch, Server, Shop, User, assert_mentions, file_job, orders, orders_csv,
        password_of, shop, signal, sync_node,
    },
};

/// The key of the metadata's write lock.
const LOCK: i64 = 1_751_474_532;

#[tokio::test]
async fn servers_share_one_door_and_refuse_one_that_does_not_fit() {
    let site = Site::create().await;
    let launch = || Server::launch(Launch { needs_setup: true, ..site.launch() });
    let (mut one, other) = tokio::join!(launch(), launch());

    let code = one.printed_after("/setup?code=").await.into();
    other.signed_out().call(&SetUp { code, password: password_of("admin").into() }).await.unwrap();
    let admin = one.log_in("admin").await;
    let listed = admin.cli.json(&["server", "list"]).await;
    assert_eq!([&listed[0]["leads"], &listed[1]["leads"]], [true, false]);

    // Wrong passwords count together.
    let guess = LogIn { user: "nobody".into(), password: "wrong".into(), token_name: "x".into() };
    let mut refusals = Vec::new();
    for server in [&one, &other].repeat(3) {
        refusals.push(server.signed_out().call(&guess).await.unwrap_err().kind);
    }
    assert_eq!(refusals, [SignedOut, SignedOut, SignedOut, SignedOut, SignedOut, Throttled]);
    assert!(!site.database.dump().await.contains("nobody"));

    let mut cli = Cli::new(&one.folder()).variable("HEADRACE_DATABASE_URL", site.database_url());
    for (name, value) in site.bucket.variables() {
        cli = cli.variable(name, value);
    }
    let (bucket, local) = (site.bucket.arguments(), ["serve", "--listen", "127.0.0.1:0"]);
    let bucket: Vec<_> = bucket.iter().map(String::as_str).collect();
    let third = [&local[..], &["--data", "third"], &bucket].concat();
    assert_mentions(cli.fails(&third).await, &["another secret key", "HEADRACE_SECRET_KEY"]);
    let with_new_key = [&third[..], &["--new-secret-key"]].concat();
    assert_mentions(cli.fails(&with_new_key).await, &["still uses the old secret key"]);
    let cli = cli.variable("HEADRACE_SECRET_KEY", KEY);
    assert_mentions(
        cli.fails(&[&local[..], &["--data", "third"]].concat()).await,
        &["--warehouse"],
    );
    let mut database = PgConnection::connect(&site.database.url).await.unwrap();
    let ahead = "CREATE FUNCTION clock_timestamp() RETURNS timestamptz RETURN now() + '1 hour';
        DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog',
          current_database()); END $$";
    sqlx::raw_sql(ahead).execute(&mut database).await.unwrap();
    assert_mentions(cli.fails(&third).await, &["clock is", "NTP"]);
    sqlx::query("UPDATE servers SET version = '0.0.1+1'").execute(&mut database).await.unwrap();
    assert_mentions(cli.fails(&third).await, &["version 0.0.1+1", "stop every server"]);

    other.terminate();
    lineup_is(&admin, &[&one]).await;
}

#[tokio::test]
async fn jobs_land_once_through_a_frozen_server_and_an_outage_of_the_database() {
    let site = Site::create().await;
    let (first, source) =
        tokio::join!(Server::launch(site.launch()), Source::start(Engine::Postgres));
    first.set_clock(utc("2027-02-28T12:00:00"));
    let Shop { server: first, admin: on_first, files, .. } = Shop::on(first).await;
    source.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)").await;
    on_first.add_source(Dev, SOURCE, &source.url()).await;
    let (name, definition) = (STREAM.into(), definition(&["t"]));
    on_first.call(CreateStream { workspace: shop(), env: Dev, name, definition }).await;
    let stall = |path| {
        let gate = Gate::default();
        files.reply(path, Reply::Stall(orders_csv(0..100).into_bytes(), 500, gate.clone()));
        gate
    };
    // It appends, so a second commit would show.
    let mut load = file_job("/nightly.csv", "${bizdate}");
    load["steps"][1]["parameter"]["truncate"] = false.into();
    deploy(&on_first, "nightly", "30 0 * * *", vec![sync_node("load", &load, &[])]).await;
    let gate = stall("/nightly.csv");
    first.set_clock(utc("2027-03-01T00:30:00"));
    gate.reached().await;

    let second = beside(&first, site.launch()).await;
    let admin = User::new(&second, "admin", on_first.token.clone());
    let streaming = Streaming { server: second, admin, source };
    let Streaming { server: second, admin, source } = &streaming;
    streaming.wait().await;
    let running = reaches(admin, "load", "20270228", Running).await;
    assert_eq!(running.attempts.len(), 1, "a start ends no other server's job");

    let frozen = admin.call(ListServers {}).await[0].id;
    let (mut holder, _) = hold_up_a_write(&site, frozen, &on_first).await;
    signal(first.process_id(), "STOP");
    sqlx::query("SELECT pg_advisory_unlock($1)").bind(LOCK).execute(&mut holder).await.unwrap();
    eventually("it has the lock", async || is_in_line(&mut holder, frozen, true).await).await;
    // The frozen server's runners get their rows, and wait to commit them.
    gate.release();
    source.execute("INSERT INTO t VALUES (2)").await;
    let landed = reaches(admin, "load", "20270228", Succeeded).await;
    assert_eq!(states_of_attempts(&landed), [Failed, Succeeded]);
    lineup_is(admin, &[second]).await;
    streaming.wait().await;
    signal(first.process_id(), "CONT");
    lineup_is(admin, &[second, &first]).await;
    assert_eq!(admin.rows(Prod, "SELECT id, note FROM orders").await, orders(0..100));

    let gate = stall("/once.csv");
    let cli = admin.cli.stdin(file_job("/once.csv", "1").to_string());
    let command = cli.spawn(&["sync", "run", "-", "--workspace", "shop"]).await;
    gate.reached().await;
    // The database goes without a word. That is noticed no sooner than a server's silence would be.
    let (holder, write) = hold_up_a_write(&site, frozen, &on_first).await;
    site.link.set(Vec::new());
    site.link.forsake();
    holder.close().await.unwrap();
    source.execute("INSERT INTO t VALUES (3)").await;
    eventually("the write is given up", async || write.is_finished()).await;
    assert_eq!(write.await.unwrap().unwrap_err().message, STORE_UNREACHABLE);
    site.link.set(vec![address_in(&site.database.url)]);
    gate.release();
    Cli::finish(command, 0).await;
    streaming.wait().await;
    assert_eq!(streaming.rows("SELECT id FROM t_history").await, ["1", "2", "3"]);
    assert_eq!(admin.rows(Dev, "SELECT id, note FROM orders").await, orders(0..100));
    lineup_is(&on_first, &[second, &first]).await;

    // Each hears of the other's commits again.
    let seen = on_first.watch_until(ListWorkspaces {}, |all| all.iter().any(|it| it.name == "new"));
    tokio::join!(seen, admin.create_workspace("new"));
}

/// Takes the write lock, and returns once a request has a server waiting for it.
async fn hold_up_a_write(
    site: &Site,
    server: Uuid,
    its_user: &User,
) -> (PgConnection, JoinHandle<Result<Workspace>>) {
    let mut holder = PgConnection::connect(&site.database.url).await.unwrap();
    sqlx::query("SELECT pg_advisory_lock($1)").bind(LOCK).execute(&mut holder).await.unwrap();
    let client = its_user.client.clone();
    let write = tokio::spawn(async move {
        let (name, description) = (format!("w{}", rand::random::<u32>()), String::new());
        client.call(&CreateWorkspace { name, description, timezone: None }).await
    });
    eventually("it waits for the lock", async || is_in_line(&mut holder, server, false).await)
        .await;
    (holder, write)
}

async fn is_in_line(database: &mut PgConnection, server: Uuid, has_the_lock: bool) -> bool {
    let locks = sqlx::query_scalar(
        "SELECT COUNT(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE locktype = 'advisory' AND application_name = $1 AND granted = $2",
    );
    locks.bind(format!("headrace {server}")).bind(has_the_lock).fetch_one(database).await.unwrap()
}
