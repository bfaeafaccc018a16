//! What survives a stop, a kill or a power cut.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use headrace_api::{
    Env::Dev,
    access::Role,
    query::{GetQuery, StartQuery},
    run::{ListRuns, State, StopRun},
    table::GetTable,
    workspace::{RemoveMember, SetMember},
};
use headrace_testkit::eventually;

use crate::support::{
    Cli, Launch, STALLED_IDS, Server, Shop, Store, User, assert_mentions, orders, problem_of, shop,
    signal,
};

on_both_stores!(
    a_killed_runner_costs_one_job_and_no_rows,
    a_killed_server_leaves_the_old_partition_and_no_run_running,
    a_stopped_run_publishes_nothing,
    a_job_publishes_nothing_once_its_user_has_lost_the_right,
);

/// A shop whose partition `1` has 100 rows, and the files that hold them.
async fn stocked(store: Store) -> (Shop, Vec<PathBuf>) {
    let shop = Shop::open(store).await;
    shop.load("1", 0..100).await;
    let files = shop.server.data_files(shop.orders);
    (shop, files)
}

/// Checks that nothing of an overwrite is left, and that the next one works.
async fn assert_untouched(shop: &Shop, files: &[PathBuf]) {
    eventually("staged files are gone", async || shop.server.data_files(shop.orders) == files)
        .await;
    assert_eq!(shop.partition("1").await, orders(0..100));
    shop.load("1", 7..9).await;
    assert_eq!(shop.partition("1").await, orders(7..9));
}

async fn a_killed_runner_costs_one_job_and_no_rows(store: Store) {
    let (shop, files) = stocked(store).await;
    let (run, gate) = shop.overwrite_halfway("1").await;
    assert_eq!(shop.partition("1").await, orders(0..100), "staged rows are not seen");
    shop.server.runners().into_iter().for_each(|runner| signal(runner, "KILL"));
    let run = shop.admin.ends_as(&run, State::Failed).await;
    assert_mentions(problem_of(&run), &["process", "Run it again"]);
    gate.release();
    assert_untouched(&shop, &files).await;
}

async fn a_killed_server_leaves_the_old_partition_and_no_run_running(store: Store) {
    let (mut fixture, files) = stocked(store).await;
    let (run, gate) = fixture.overwrite_halfway("1").await;
    let runners = fixture.server.runners();
    fixture.server.kill();
    // A process that has ended has no command line, even while nobody has collected it.
    let has_ended = |id| fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty();
    eventually("the runners follow their server", async || runners.iter().all(has_ended)).await;
    gate.release();

    fixture.server.start_again().await;
    fixture.admin = User::new(&fixture.server, "admin", fixture.admin.token.clone());
    let list = ListRuns {
        workspace: shop(),
        env: Dev,
        workflow: None,
        state: None,
        kind: None,
        before: None,
    };
    let states: Vec<_> = fixture.admin.call(list).await.iter().map(|run| run.state).collect();
    assert_eq!(states, [State::Failed, State::Succeeded]);
    assert_mentions(
        problem_of(&fixture.admin.ends_as(&run, State::Failed).await),
        &["server stopped"],
    );
    assert_untouched(&fixture, &files).await;
}

async fn a_stopped_run_publishes_nothing(store: Store) {
    let (fixture, files) = stocked(store).await;
    let (run, gate) = fixture.overwrite_halfway("1").await;
    fixture.admin.call(StopRun { workspace: shop(), env: Dev, run: run.summary.id }).await;
    // The job now gets all its rows, perhaps before it hears of the stop.
    gate.release();
    fixture.admin.ends_as(&run, State::Stopped).await;
    assert_untouched(&fixture, &files).await;
}

async fn a_job_publishes_nothing_once_its_user_has_lost_the_right(store: Store) {
    let (fixture, files) = stocked(store).await;
    let Shop { server, admin, .. } = &fixture;
    let developer = admin.add_member(server, Role::Developer).await;
    let user = || developer.name.clone();
    let set = |role| SetMember { workspace: shop(), user: user(), roles: vec![role] };
    for ending in [State::Failed, State::Stopped] {
        admin.call(set(Role::Developer)).await;
        let (job, gate) = fixture.stalling_job("1");
        let run = developer.call(developer.sync_request(Dev, &job)).await;
        gate.reached().await;
        match ending {
            State::Failed => _ = admin.call(set(Role::Viewer)).await,
            _ => _ = admin.call(RemoveMember { workspace: shop(), user: user() }).await,
        }
        gate.release();
        admin.ends_as(&run, ending).await;
    }
    assert_untouched(&fixture, &files).await;
}

#[tokio::test]
async fn a_runner_that_hangs_is_killed_once_its_run_is_stopped() {
    let (fixture, files) = stocked(Store::Sqlite).await;
    let (run, gate) = fixture.overwrite_halfway("1").await;
    let frozen = fixture.server.runners();
    frozen.iter().for_each(|&runner| signal(runner, "STOP"));
    fixture.admin.call(StopRun { workspace: shop(), env: Dev, run: run.summary.id }).await;
    let alive = || fixture.server.runners().into_iter().filter(|runner| frozen.contains(runner));
    eventually("the job's runner is gone", async || alive().count() < frozen.len()).await;
    alive().for_each(|runner| signal(runner, "CONT"));
    gate.release();
    assert_untouched(&fixture, &files).await;
}

#[tokio::test]
async fn a_statement_shows_as_done_from_the_moment_that_its_rows_do() {
    let Shop { server: _server, admin, .. } = Shop::open(Store::Sqlite).await;
    let sql = "SELECT 1; INSERT INTO orders PARTITION (dt = '1') VALUES (1, 'once');
               SELECT count(*) FROM orders WHERE id = 1"
        .into();
    let start = StartQuery {
        workspace: shop(),
        env: Dev,
        sql,
        params: Default::default(),
        time_limit: None,
        unlisted: false,
    };
    let query = admin.call(start).await.id;
    let table = GetTable { workspace: shop(), table: "orders".into() };
    admin.watch_until(table, |pair| pair.dev.as_ref().unwrap().rows == 1).await;
    let results = admin.call(GetQuery { workspace: shop(), env: Dev, query }).await.results;
    assert_eq!(results.iter().map(|result| result.statement).take(2).collect::<Vec<_>>(), [0, 1]);
}

#[tokio::test]
async fn metadata_is_refused_with_another_data_directory() {
    let server = Server::on_disk(Store::Postgres).await;
    let url = server.data_arguments().pop().unwrap();
    let serve = ["serve", "--listen", "127.0.0.1:0", "--data", "other", "--database-url", &url];
    assert_mentions(server.cli().fails(&serve).await, &["another data directory"]);
    // Nor does a copy pass while the original is in use.
    let id = fs::read(server.storage().root.join("installation")).unwrap();
    server.cli().write_file("other/installation", id);
    assert_mentions(server.cli().fails(&serve).await, &["is using this metadata", "bucket"]);
}

#[tokio::test]
async fn ctrl_c_stops_the_run() {
    let (shop, files) = stocked(Store::Sqlite).await;
    let (job, gate) = shop.stalling_job("1");
    let command = shop.admin.cli.stdin(job.to_string()).spawn(&["sync", "run", "-"]).await;
    gate.reached().await;
    signal(command.id().unwrap(), "INT");
    assert_mentions(Cli::finish(command, 1).await.stderr, &["Stopped on request"]);
    assert_eq!(shop.admin.cli.json(&["run", "list"]).await[0]["state"], "stopped");
    assert_untouched(&shop, &files).await;
    gate.release();
}

#[tokio::test]
async fn a_held_run_shows_its_progress_and_then_lands_whole() {
    let shop = Shop::open(Store::Sqlite).await;
    let (run, gate) = shop.overwrite_halfway("1").await;
    let watch = shop.admin.get_run(&run);
    let seen = shop.admin.watch_until(watch, |run| run.nodes[0].progress.rows_read > 0).await;
    assert_eq!(seen.summary.state, State::Running);
    gate.release();
    let run = shop.admin.ends_as(&run, State::Succeeded).await;
    assert_eq!(run.summary.rows_written, STALLED_IDS.len() as u64);
    let sum: u64 = STALLED_IDS.map(u64::from).sum();
    assert_eq!(shop.admin.rows(Dev, "SELECT sum(id) FROM orders").await, [sum.to_string()]);
}

/// The calls in strace's output: a sync where it returned, and any other where it began.
pub fn calls_in_order(trace: &str) -> Vec<&str> {
    let mut unfinished = HashMap::new();
    let mut calls = Vec::new();
    for (thread, call) in trace.lines().filter_map(|line| line.split_once(' ')) {
        let call = call.trim_start();
        if call.starts_with("<...") {
            calls.extend(unfinished.remove(thread));
        } else if is_sync(call) && call.ends_with("<unfinished ...>") {
            unfinished.insert(thread, call);
        } else {
            calls.push(call);
        }
    }
    calls
}

pub fn is_sync(call: &str) -> bool {
    call.starts_with("fsync(") || call.starts_with("fdatasync(")
}

/// Has its syncs and writes, and its runners', traced into a file. Binary data is in hex there.
pub async fn traced_server(trace: &Path) -> Server {
    let calls = "trace=fsync,fdatasync,/^rename,write,writev,sendto,sendmsg";
    let strace = ["strace", "-D", "-f", "--seccomp-bpf", "-xy", "-s", "1000", "-e", calls, "-o"];
    let mut wrapper = strace.map(String::from).to_vec();
    wrapper.push(trace.display().to_string());
    Server::launch(Launch { wrapper, on_disk: true, ..Launch::default() }).await
}

#[tokio::test]
async fn files_log_entry_and_folders_are_synced_before_success_is_reported() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let shop = Shop::on(traced_server(trace.path()).await).await;
    shop.load("1", 0..100).await;

    let reports_success =
        |call: &str| call.contains("<socket:") && call.contains(r#"\"state\":\"succeeded\""#);
    let read = || fs::read_to_string(trace.path()).unwrap();
    eventually("the reply is traced", async || read().lines().any(reports_success)).await;
    let trace = read();
    let calls = calls_in_order(&trace);
    let mut before_success = calls.iter().take_while(|call| !reports_success(call));
    let mut next = |what: &str, matches: &dyn Fn(&str) -> bool| {
        before_success.find(|call| matches(call)).unwrap_or_else(|| panic!("{what} is not next"));
    };
    let syncs = |path: PathBuf| {
        move |call: &str| is_sync(call) && call.contains(&format!("<{}>", path.display()))
    };

    let storage = shop.server.storage();
    let (folder, [file]) =
        (storage.table(shop.orders), shop.server.data_files(shop.orders).try_into().unwrap());
    next("a write", &|call| call.contains(&*file.to_string_lossy()));
    let unsynced = RefCell::new(vec![syncs(file), syncs(folder.clone())]);
    next("the data file and its folder, in any order", &|call| {
        unsynced.borrow_mut().retain(|is_its_sync| !is_its_sync(call));
        unsynced.borrow().is_empty()
    });
    next("the commit", &syncs(storage.root.join("headrace.db-wal")));
    next("the log entry", &|call| is_sync(call) && call.contains("/_delta_log/"));
    next("its name", &|call| {
        call.starts_with("rename") && call.contains("00000000000000000001.json")
    });
    next("the log's folder", &syncs(folder.join("_delta_log")));
}
