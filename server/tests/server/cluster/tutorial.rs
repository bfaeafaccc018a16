//! The tutorial on two servers and two workers, of which three fail.

use headrace_api::{
    Env::{self, Prod},
    run::State::{Failed, Succeeded},
    worker::ListWorkers,
    workflow::Node,
};
use headrace_client::Client;
use headrace_testkit::{Gate, HttpMock, Reply, TestMysql, eventually};
use serde_json::json;

use super::{Site, address_in, beside, lineup_is};
use crate::{
    scheduler::{all_reach, deploy, reaches, sql, states_of_attempts, utc},
    support::{
        Balancer, Browser, Launch, Server, User, job, signal, sync_node,
        worker::{Worker, group_token},
    },
    tutorial::assert_profiles,
};

const DAY: &str = "20270228";
const GROUP: &str = "edge";
const TICK: &str = "INSERT INTO ticks VALUES ('${cyctime}')";

fn on_workers(mut node: Node) -> Node {
    node.settings.group = Some(GROUP.into());
    node
}

/// The log is appended, so that a second commit would show.
fn nodes() -> Vec<Node> {
    let reader = json!({"datasource": "users", "table": "user", "splitPk": "uid", "column": ["*"]});
    let users = job("mysql", reader, "ods_user_info_d", "dt=${bizdate}");
    let reader = json!({"datasource": "logs", "fileName": "/user_log.txt", "fileFormat": "text",
                        "fieldDelimiter": "|", "column": [{"type": "STRING", "index": 0}]});
    let mut log = job("httpfile", reader, "ods_raw_log_d", "dt=${bizdate}");
    log["steps"][1]["parameter"]["truncate"] = false.into();
    vec![
        on_workers(sync_node("users", &users, &[])),
        on_workers(sync_node("log", &log, &["users"])),
        on_workers(sql("requests", include_str!("../../../src/sample/dwd_log_info_di.sql"), &[])),
        sql("joined", include_str!("../../../src/sample/dws_user_info_all_di.sql"), &[]),
        sql("profiles", include_str!("../../../src/sample/ads_user_info_1d.sql"), &[]),
    ]
}

/// Takes out the worker that is running a node.
async fn take_busy(admin: &User, workers: &mut Vec<(&str, Worker)>) -> Worker {
    let mut busy = None;
    eventually("a worker is busy", async || {
        let listed = admin.call(ListWorkers {}).await.workers;
        let is_busy = |name: &str| listed.iter().any(|it| it.name == name && it.busy_slots > 0);
        busy = workers.iter().position(|(name, _)| is_busy(name));
        busy.is_some()
    })
    .await;
    workers.remove(busy.unwrap()).1
}

#[tokio::test]
async fn the_tutorial_outlives_a_killed_server_a_killed_worker_and_a_frozen_one() {
    let site = Site::create().await;
    let launch = || -> Launch {
        let mut launch = site.launch();
        launch.variables.push(("HEADRACE_TEST_LEASE_MS", "3000".into()));
        launch
    };
    let mut leader = Server::launch(launch()).await;
    leader.set_clock(utc("2027-03-01T00:20:00"));
    let (survivor, database) = tokio::join!(beside(&leader, launch()), TestMysql::start());
    let balancer = Balancer::start(vec![address_in(&leader.url), address_in(&survivor.url)]);
    let token = leader.log_in("admin").await.token;
    let through_balancer = || User {
        client: Client::new(&balancer.url()).unwrap().with_token(token.clone()),
        ..User::new(&survivor, "admin", token.clone())
    };
    let admin = through_balancer().create_workspace("shop").await;

    let browser = Browser::signed_out(&survivor);
    let users = browser.text("/sample/users.csv").await;
    let log = browser.text(&format!("/sample/{DAY}/user_log.txt")).await;
    let log: String = log.split_inclusive('\n').take(600).collect();
    let rows = users.lines().skip(1).map(|line| format!("('{}')", line.replace(',', "','")));
    let table = "user (uid VARCHAR(32) PRIMARY KEY, gender TEXT, age_range TEXT, zodiac TEXT)";
    let rows = rows.collect::<Vec<_>>().join(",");
    database.execute(&format!("CREATE TABLE {table}; INSERT INTO user VALUES {rows}")).await;
    let files = HttpMock::start();
    let stall = |text: &str| {
        let gate = Gate::default();
        files.reply("/user_log.txt", Reply::Stall(text.into(), text.len() / 2, gate.clone()));
        gate
    };
    for &env in Env::ALL {
        admin.add_source(env, "users", &database.url()).await;
        admin.add_source(env, "logs", &files.url()).await;
    }
    let tables = include_str!("../../../src/sample/tables.sql").trim_end().split_terminator(';');
    for ddl in tables.chain(["CREATE TABLE ticks (at_time STRING)"]) {
        admin.create_table(ddl).await;
    }
    let key = group_token(&admin, GROUP).await;
    deploy(&admin, "profiles", "30 0 * * *", nodes()).await;
    deploy(&admin, "ticks", "30-32 0 * * *", vec![sql("tick", TICK, &[])]).await;

    let for_the_killed = stall(&log);
    leader.set_clock(utc("2027-03-01T00:30:00"));
    let start = async |name: &'static str| {
        (name, Worker::start(&balancer.url(), GROUP, &key, &["--name", name, "--slots", "2"]).await)
    };
    let mut workers = Vec::from(<[_; 2]>::from(tokio::join!(start("one"), start("two"))));
    for_the_killed.reached().await;

    // The leader and the log's worker die as the next tick comes due.
    let for_the_frozen = stall(&log.replace("GET", "LATE"));
    let mut killed = take_busy(&admin, &mut workers).await;
    leader.set_clock(utc("2027-03-01T00:31:00"));
    leader.kill();
    killed.kill();
    let admin = through_balancer();

    // The other takes the job over, and freezes. What it is about to read must never be seen.
    for_the_frozen.reached().await;
    let mut frozen = take_busy(&admin, &mut workers).await;
    let its_runners = frozen.runners();
    let processes = [&[frozen.id()], &its_runners[..]].concat();
    processes.iter().for_each(|&process| signal(process, "STOP"));
    files.file("/user_log.txt", log.clone());
    let _replacement = start("three").await;
    let landed = reaches(&admin, "log", DAY, Succeeded).await;
    assert_eq!(states_of_attempts(&landed), [Failed, Failed, Succeeded]);

    // The runners wake first, so that nothing but the servers keeps them from committing.
    for_the_killed.release();
    for_the_frozen.release();
    processes.iter().rev().for_each(|&process| signal(process, "CONT"));
    leader.set_clock(utc("2027-03-01T00:32:00"));
    lineup_is(&admin, &[&survivor]).await;
    for node in ["users", "requests", "joined", "profiles"] {
        reaches(&admin, node, DAY, Succeeded).await;
    }
    assert_eq!(all_reach(&admin, "tick", DAY, Succeeded).await.len(), 3);
    // A worker ends only once its runners have done all that they would.
    signal(frozen.id(), "TERM");
    frozen.ended().await;

    let ticks = admin.rows(Prod, "SELECT at_time FROM ticks").await;
    assert_eq!(ticks, ["20270301003000", "20270301003100", "20270301003200"]);
    let mut lines: Vec<_> = log.lines().collect();
    lines.sort_unstable();
    assert!(admin.rows(Prod, "SELECT col FROM ods_raw_log_d").await == lines);
    assert_profiles(&admin, DAY, &users, &log).await;
}
