//! Real workers, from their start to each kind of end.

use std::fs;

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    ProblemKind::Unavailable,
    group::{ListGroupTokens, RevokeGroupToken},
    run::{
        Run,
        State::{Failed, Succeeded},
    },
    server::SAMPLE_FILES_URL,
    source::TestSource,
    worker::{ListWorkers, WorkerState},
};
use headrace_testkit::{Gate, Reply, eventually};
use serde_json::json;

use super::{GROUP, append};
use crate::support::{
    Launch, Server, Shop, Store, assert_mentions, file_job, job, orders, orders_csv, problem_of,
    shop, signal,
    worker::{Worker, group_token},
};

/// Appends the orders 0 to 9 to a partition, once the gate is released.
async fn held(it: &Shop, dt: &str) -> (Run, Gate) {
    let (path, gate) = (format!("/{dt}.csv"), Gate::default());
    it.files.reply(&path, Reply::Stall(orders_csv(0..10).into_bytes(), 20, gate.clone()));
    (append(&it.admin, file_job(&path, dt)).await, gate)
}

async fn says(it: &Shop, run: &Run, waiting: &str) {
    let says = |run: &Run| run.nodes[0].waiting.as_deref() == Some(waiting);
    it.admin.watch_until(it.admin.get_run(run), says).await;
}

#[tokio::test]
async fn a_job_lands_once_whether_its_worker_freezes_drains_or_is_dismissed() {
    let it = Shop::open(Store::Postgres).await;
    let Shop { server, admin, .. } = &it;
    let token = group_token(admin, GROUP).await;
    let start = async |name| {
        Worker::start(&server.url, GROUP, &token, &["--name", name, "--slots", "1"]).await
    };
    let test = TestSource {
        workspace: shop(),
        env: Dev,
        source: "files".into(),
        group: Some(GROUP.into()),
    };
    assert_mentions(admin.refused(Unavailable, test.clone()).await, &["`east` has no worker"]);
    let (run, gate) = held(&it, "1").await;
    says(&it, &run, "Waits for a worker in the group `east`, which has none.").await;

    // Its one slot is taken, which holds up no connection test.
    let frozen = start("frozen").await;
    gate.reached().await;
    assert!(!admin.call(test).await.is_empty());
    for runner in frozen.runners() {
        let variables = fs::read(format!("/proc/{runner}/environ")).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&variables).contains(token.expose()));
    }

    let processes = [vec![frozen.id()], frozen.runners()].concat();
    processes.iter().for_each(|&process| signal(process, "STOP"));
    gate.release();
    let mut drained = start("drained").await;
    server.move_clock(TimeDelta::seconds(61));
    assert_eq!(admin.ends_as(&run, Succeeded).await.nodes[0].attempts, 2);
    // It ends only once its runner has done all that it would.
    processes.iter().rev().for_each(|&process| signal(process, "CONT"));
    frozen.stop().await;
    assert_eq!(it.partition("1").await, orders(0..10));

    let (first, first_gate) = held(&it, "2").await;
    first_gate.reached().await;
    let (second, gate) = held(&it, "3").await;
    says(&it, &second, "Waits for a free slot in the group `east`.").await;
    signal(drained.id(), "TERM");
    let is_draining = |it: &headrace_api::worker::Worker| it.state == WorkerState::Draining;
    let fleet = admin.watch_until(ListWorkers {}, |it| it.workers.iter().any(is_draining)).await;
    let workers =
        fleet.workers.iter().map(|it| (&*it.group, it.is_server, it.slots, it.busy_slots));
    assert_eq!(Vec::from_iter(workers), [("default", true, 4, 0), (GROUP, false, 1, 1)]);
    assert_eq!((fleet.queues[1].waiting, fleet.queues[1].running), (1, 1));
    first_gate.release();
    assert!(drained.ended().await.success());
    assert_eq!(admin.ends_as(&first, Succeeded).await.nodes[0].attempts, 1);
    assert_eq!(fs::read_dir(drained.work_folder()).unwrap().count(), 0);

    // A second signal stops a worker at once, and so does the end of its token.
    let mut stopped = start("stopped").await;
    gate.reached().await;
    signal(stopped.id(), "TERM");
    eventually("it drains", async || stopped.log().contains("second signal")).await;
    signal(stopped.id(), "INT");
    assert!(stopped.ended().await.success());
    let mut dismissed = start("dismissed").await;
    admin.watch_until(ListWorkers {}, |it| it.queues[1].running == 1).await;
    let only = admin.call(ListGroupTokens { group: GROUP.into() }).await[0].id;
    admin.call(RevokeGroupToken { group: GROUP.into(), token: only }).await;
    gate.release();
    assert!(!dismissed.ended().await.success());
    assert_mentions(dismissed.log(), &["revoked"]);
    assert_eq!(admin.call(admin.get_run(&second)).await.nodes[0].attempts, 3);
    assert_eq!(
        admin.rows(Dev, "SELECT dt, count(*) FROM orders GROUP BY dt").await,
        ["1|10", "2|10"]
    );
}

#[tokio::test]
async fn a_worker_has_its_own_folders_and_rules_and_still_reads_the_sample() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [servers, workers] =
        folders.each_ref().map(|it| it.path().canonicalize().unwrap().display().to_string());
    let arguments = vec!["--allow-read".into(), servers.clone()];
    let it = Shop::on(Server::launch(Launch { arguments, ..Launch::default() }).await).await;
    let Shop { server, admin, .. } = &it;
    let token = group_token(admin, GROUP).await;

    let cli = server.cli().variable("HEADRACE_WORKER_TOKEN", token.expose());
    for (cli, options, refusal) in [
        (&server.cli(), &["--group", GROUP][..], "needs one of its group's tokens"),
        (&cli.variable("HEADRACE_WORKER_TOKEN", "guess"), &["--group", GROUP], "no group's token"),
        (&cli, &["--group", "default"], "is for the group `east`"),
        (&cli, &["--group", GROUP, "--allow-read", "work"], "overlaps the work folder"),
    ] {
        assert_mentions(cli.fails(&[&["worker"], options].concat()).await, &[refusal]);
    }

    let url = server.url.replace("127.0.0.1", "localhost");
    let options = ["--allow-read", &workers, "--outbound-deny", "loopback"];
    let _worker = Worker::start(&url, GROUP, &token, &options).await;
    let load = async |folder: &str, state| {
        let path = format!("{folder}/orders.csv");
        fs::write(&path, orders_csv(0..3)).unwrap();
        let job = job("txtfile", json!({"path": [path], "column": ["*"]}), "orders", "dt=1");
        admin.ends_as(&append(admin, job).await, state).await
    };
    assert_mentions(problem_of(&load(&servers, Failed).await), &["worker --allow-read", &workers]);
    load(&workers, Succeeded).await;
    assert_eq!(it.partition("1").await, orders(0..3));

    admin.add_source(Dev, "sample", SAMPLE_FILES_URL).await;
    admin.create_table("CREATE TABLE users (a STRING, b STRING, c STRING, d STRING)").await;
    let reader = json!({"datasource": "sample", "fileName": "/users.csv", "column": ["*"]});
    let run = append(admin, job("httpfile", reader, "users", "")).await;
    // Its 5,000 users, and the header.
    assert_eq!(admin.ends_as(&run, Succeeded).await.summary.rows_written, 5001);
}
