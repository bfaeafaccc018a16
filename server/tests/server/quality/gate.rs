//! Rows that fail a strong rule are never seen, until an operator publishes them.

use std::cell::Cell;

use chrono::TimeDelta;
use futures::future::join_all;
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, NeedsConfirmation},
    access::Role,
    instance::{ActOnInstance, Action},
    quality::BatchState,
    run::{Run, State},
};
use headrace_testkit::eventually;
use serde_json::json;

use super::{discarding, listing, publishing, saving};
use crate::{
    alerts::{alerts_until, start},
    deployments::{applying, ship, sql},
    streams::support::{Engine, SOURCE, Source},
    support::{Shop, Store, User, assert_mentions, file_job, orders, orders_csv, problem_of, shop},
};

on_both_stores!(a_held_node_blocks_its_descendants_until_it_is_published);

fn unique_ids() -> serde_json::Value {
    json!([{"name": "key", "kind": "unique", "columns": ["id"]}])
}

fn states(run: &Run) -> Vec<String> {
    run.nodes.iter().map(|it| format!("{} {} {}", it.name, it.state, it.attempts)).collect()
}

async fn succeeds_at_last(user: &User, run: &Run) -> Run {
    user.watch_until(user.get_run(run), |run| run.summary.state == State::Succeeded).await
}

#[tokio::test]
async fn a_concurrent_reader_never_sees_a_failing_batch() {
    let mut fixture = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, files, .. } = &fixture;
    fixture.load("1", 0..3).await;
    let published = server.data_files(fixture.orders);

    // A rule holds for a write that was under way when it was saved.
    let (run, gate) = fixture.overwrite_halfway("1").await;
    admin.call(saving("orders", json!([{"name": "few", "kind": "row-count", "max": 9}]))).await;
    gate.release();
    assert_mentions(problem_of(&admin.ends_as(&run, State::Failed).await), &["`few`"]);

    admin.enforce("orders", unique_ids()).await;
    files.file("/twice.csv", orders_csv(0..20_000) + &orders_csv(7..8));
    let is_writing = Cell::new(true);
    let write = async {
        for _ in 0..3 {
            let run = admin.sync(Dev, &file_job("/twice.csv", "1"), State::Failed).await;
            assert_mentions(problem_of(&run), &["`key`: 1 of 20,001 rows"]);
        }
        is_writing.set(false);
    };
    let read = async {
        while is_writing.get() {
            assert_eq!(fixture.partition("1").await, orders(0..3));
        }
    };
    tokio::join!(write, read);
    let batches = admin.call(listing(Dev, "orders")).await;
    let kept = Vec::from_iter(batches.iter().map(|batch| batch.state));
    assert_eq!((kept[0], &kept[1..]), (BatchState::Held, &[BatchState::Superseded; 3][..]));

    // Each of these is unique by itself.
    let append = "INSERT INTO orders PARTITION (dt = '2') VALUES (1, 'once')";
    let outcomes = join_all((0..4).map(|_| admin.query(Dev, append))).await;
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1, "{outcomes:?}");
    assert_eq!(fixture.partition("2").await, ["1|once"]);

    // The files outlast a restart and its tidying. Newer rows are replaced only on request.
    fixture.server.kill();
    fixture.server.start_again().await;
    fixture.admin = User::new(&fixture.server, "admin", fixture.admin.token.clone());
    let admin = &fixture.admin;
    fixture.load("1", 0..2).await;
    let mut publish = publishing(Dev, &batches[0]);
    assert_mentions(admin.refused(NeedsConfirmation, publish.clone()).await, &["newer rows"]);
    assert_eq!(fixture.partition("1").await, orders(0..2));
    publish.confirm = true;
    admin.call(publish.clone()).await;
    let tally = "SELECT count(*), sum(id) FROM orders WHERE dt = '1'";
    assert_eq!(admin.rows(Dev, tally).await, ["20001|199990007"]);
    admin.refused(Conflict, publish).await;

    // The three appends that lost are let go, and with them their files.
    fixture.server.kill();
    fixture.server.move_clock(TimeDelta::days(7) + TimeDelta::hours(1));
    let staged = fixture.server.data_files(fixture.orders).len();
    fixture.server.start_again().await;
    let admin = User::new(&fixture.server, "admin", fixture.admin.token.clone());
    let left = async || fixture.server.data_files(fixture.orders).len() <= staged - 3;
    eventually("the expired files are removed", left).await;
    assert_eq!(admin.last_batch(Dev, "orders").await.state, BatchState::Expired);
    assert!(published.iter().all(|file| file.exists()));
    assert_eq!(admin.rows(Dev, tally).await, ["20001|199990007"]);
}

async fn a_held_node_blocks_its_descendants_until_it_is_published(store: Store) {
    let Shop { server, admin, .. } = &Shop::open(store).await;
    let operator = admin.add_member(server, Role::Operator).await;
    admin.create_table("CREATE TABLE steps (step STRING)").await;
    admin.enforce("orders", unique_ids()).await;
    let weak = json!([{"name": "short", "kind": "row-count", "max": 3, "strength": "weak"}]);
    admin.enforce("steps", weak).await;
    let script = "INSERT INTO steps VALUES ('before');
        INSERT INTO orders PARTITION (dt = '1') VALUES (1, 'a'), (1, 'b');
        INSERT INTO steps VALUES ('after')";
    let (mut load, mut child) =
        (sql("load", script), sql("child", "INSERT INTO steps VALUES ('child')"));
    (load.settings.retries, child.after) = (3, vec!["load".into()]);
    admin.call(applying("daily", [load, child])).await;
    ship(admin, "daily").await;

    let run = operator.ends_as(&start(&operator, Prod, "daily").await, State::Failed).await;
    assert_eq!(states(&run), ["load failed 1", "child blocked 0"]);
    let first = operator.last_batch(Prod, "orders").await;
    assert_eq!(first.writer.as_ref().map(|it| it.run), Some(run.summary.id));
    assert!(first.checks[0].partitions.is_empty() && !first.checks[0].results[0].has_offenders);

    let (instance, action) = (run.nodes[0].id, Action::Rerun);
    operator
        .call(ActOnInstance { workspace: shop(), env: Prod, instance, action, preview: false })
        .await;
    let has_failed_again = |run: &Run| states(run) == ["load failed 2", "child blocked 0"];
    operator.watch_until(operator.get_run(&run), has_failed_again).await;
    assert_mentions(operator.refused(Conflict, publishing(Prod, &first)).await, &["ran again"]);
    assert_eq!(admin.table(Prod, "orders").await.rows, 0);

    operator.call(publishing(Prod, &operator.last_batch(Prod, "orders").await)).await;
    let run = succeeds_at_last(&operator, &run).await;
    assert_eq!(states(&run), ["load succeeded 3", "child succeeded 1"]);
    assert_eq!(admin.rows(Prod, "SELECT id, note FROM orders").await, ["1|a", "1|b"]);
    assert_eq!(
        admin.rows(Prod, "SELECT * FROM steps").await,
        ["after", "before", "before", "child"]
    );

    let alerts = alerts_until(admin, |all| all[0].title.contains("weak")).await;
    assert_eq!(alerts[0].cause, "`steps` fails the weak rule `short`: It has 4 rows.");
    assert_mentions(&alerts[1].cause, &["`orders` fails the strong rule `key`"]);
}

#[tokio::test]
async fn cursors_and_whole_databases_go_on_from_a_published_batch() {
    let (Shop { server: _server, admin, files, .. }, source) =
        &tokio::join!(Shop::open(Store::Sqlite), Source::start(Engine::Mysql));
    admin.rows(Dev, "CREATE TABLE notes (id BIGINT)").await;
    admin.call(saving("notes", unique_ids())).await;
    files.file("/notes.csv", "1\n1\n");
    let increment = crate::increments::new_files("/notes.csv", "notes");
    admin.sync(Dev, &increment, State::Failed).await;
    let discarded = admin.call(discarding(Dev, &admin.last_batch(Dev, "notes").await)).await;
    admin.refused(Conflict, publishing(Dev, &discarded)).await;
    // The cursor has not moved, so the file is read again. Once it is published, it is not.
    let run = admin.sync(Dev, &increment, State::Failed).await;
    admin.call(publishing(Dev, &admin.last_batch(Dev, "notes").await)).await;
    assert_eq!(succeeds_at_last(admin, &run).await.summary.rows_written, 2);
    admin.sync(Dev, &increment, State::Succeeded).await;
    assert_eq!(admin.rows(Dev, "SELECT * FROM notes").await, ["1", "1"]);

    source
        .execute(
            "CREATE TABLE parts (id INT PRIMARY KEY, size INT); INSERT INTO parts VALUES (1, 1);
             CREATE TABLE tools (id INT PRIMARY KEY); INSERT INTO tools VALUES (1)",
        )
        .await;
    admin.add_source(Dev, SOURCE, &source.url()).await;
    let copy = || crate::databases::running(json!({"increment": {"columns": ["id"]}}));
    admin.ends_as(&admin.call(copy()).await, State::Succeeded).await;
    admin
        .call(saving("parts", json!([{"name": "sized", "kind": "not-null", "column": "size"}])))
        .await;
    source.execute("INSERT INTO parts VALUES (2, NULL); INSERT INTO tools VALUES (2)").await;
    let run = admin.ends_as(&admin.call(copy()).await, State::Failed).await;
    assert_eq!(admin.rows(Dev, "SELECT * FROM parts").await, ["1|1"]);
    admin.call(publishing(Dev, &admin.last_batch(Dev, "parts").await)).await;
    succeeds_at_last(admin, &run).await;
    assert_eq!(admin.rows(Dev, "SELECT * FROM parts").await, ["1|1", "2|NULL"]);
    assert_eq!(admin.rows(Dev, "SELECT * FROM tools").await, ["1", "2"]);
}
