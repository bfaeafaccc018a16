//! Joining, freezing, stopping, and losing the database.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{SignedOut, Throttled},
    Uuid,
    account::{LogIn, SetUp},
    run::State::{Failed, Running, Succeeded},
    server::ListServers,
    workspace::{CreateWorkspace, ListWorkspaces},
};
use headrace_testkit::{Gate, Reply, eventually};
use sqlx::{Connection, PgConnection};

use super::{KEY, Site, address_in, beside, lineup_is};
use crate::{
    scheduler::{deploy, reaches, states_of_attempts, utc},
    support::{
        Cli, Launch, Server, Shop, User, assert_mentions, file_job, orders, orders_csv,
        password_of, signal, sync_node,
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
    sqlx::query("UPDATE servers SET version = '0.0.1+1'").execute(&mut database).await.unwrap();
    assert_mentions(cli.fails(&third).await, &["version 0.0.1+1", "stop every server"]);

    other.terminate();
    lineup_is(&admin, &[&one]).await;
}

#[tokio::test]
async fn jobs_land_once_through_a_frozen_server_and_an_outage_of_the_database() {
    let site = Site::create().await;
    let first = Server::launch(site.launch()).await;
    first.set_clock(utc("2027-02-28T12:00:00"));
    let Shop { server: first, admin: on_first, files, .. } = Shop::on(first).await;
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
    let running = reaches(&admin, "load", "20270228", Running).await;
    assert_eq!(running.attempts.len(), 1, "a start ends no other server's job");

    let frozen = admin.call(ListServers {}).await[0].id;
    freeze_with_the_write_lock(&site, &first, frozen, &on_first).await;
    // The frozen server's runner gets all its rows, and waits to commit them.
    gate.release();
    let landed = reaches(&admin, "load", "20270228", Succeeded).await;
    assert_eq!(states_of_attempts(&landed), [Failed, Succeeded]);
    lineup_is(&admin, &[&second]).await;
    signal(first.process_id(), "CONT");
    lineup_is(&admin, &[&second, &first]).await;
    assert_eq!(admin.rows(Prod, "SELECT id, note FROM orders").await, orders(0..100));

    let gate = stall("/once.csv");
    let run = admin.call(admin.sync_request(Dev, &file_job("/once.csv", "1"))).await;
    gate.reached().await;
    let complaints = |server: &Server| server.log().matches("store can't be reached").count();
    let before = [&first, &second].map(|server| (server, complaints(server)));
    site.link.set(Vec::new());
    site.link.cut();
    eventually("both have missed the database again and again", async || {
        before.iter().all(|&(server, before)| complaints(server) > before + 40)
    })
    .await;
    site.link.set(vec![address_in(&site.database.url)]);
    gate.release();
    on_first.ends_as(&run, Succeeded).await;
    assert_eq!(admin.rows(Dev, "SELECT id, note FROM orders").await, orders(0..100));
    lineup_is(&on_first, &[&second, &first]).await;

    // Each hears of the other's commits again.
    let seen = on_first.watch_until(ListWorkspaces {}, |all| all.iter().any(|it| it.name == "new"));
    tokio::join!(seen, admin.create_workspace("new"));
}

/// Stops a server while it waits for the lock, and then lets it have it.
async fn freeze_with_the_write_lock(site: &Site, server: &Server, id: Uuid, its_user: &User) {
    let mut database = PgConnection::connect(&site.database.url).await.unwrap();
    let is_in_line = async |database: &mut PgConnection, has_it: bool| {
        let locks = sqlx::query_scalar(
            "SELECT COUNT(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid)
             WHERE locktype = 'advisory' AND application_name = $1 AND granted = $2",
        );
        locks.bind(format!("headrace {id}")).bind(has_it).fetch_one(database).await.unwrap()
    };
    sqlx::query("SELECT pg_advisory_lock($1)").bind(LOCK).execute(&mut database).await.unwrap();
    let client = its_user.client.clone();
    tokio::spawn(async move {
        let (name, description) = ("held_up".into(), String::new());
        client.call(&CreateWorkspace { name, description, timezone: None }).await
    });
    eventually("it waits for the lock", async || is_in_line(&mut database, false).await).await;
    signal(server.process_id(), "STOP");
    sqlx::query("SELECT pg_advisory_unlock($1)").bind(LOCK).execute(&mut database).await.unwrap();
    eventually("it has the lock", async || is_in_line(&mut database, true).await).await;
}
