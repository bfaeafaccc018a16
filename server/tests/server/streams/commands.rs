//! `headrace stream`.

use headrace_api::{
    capture::LogPartition,
    stream::{StreamDefinition, TableChoice, TablePattern},
};
use serde_json::{Value, json};

use super::support::{Engine, Streaming, definition};
use crate::support::assert_mentions;

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Some fields of each row that a command has printed as JSON.
fn fields<const N: usize>(rows: Value, names: [&str; N]) -> Value {
    let pick = |row: &Value| Value::from_iter(names.map(|name| row[name].clone()));
    rows.as_array().unwrap().iter().map(pick).collect()
}

#[tokio::test]
async fn a_stream_is_defined_changed_and_deleted() {
    let setup = "CREATE TABLE users (id INT PRIMARY KEY, secret TEXT, name TEXT);
        CREATE TABLE log_a (id INT PRIMARY KEY); CREATE TABLE log_b (id INT PRIMARY KEY);
        CREATE TABLE log_c (id INT PRIMARY KEY); CREATE TABLE items (id INT PRIMARY KEY);
        INSERT INTO users VALUES (1, 'canary', 'Ann')";
    let streaming = Streaming::open(Engine::Mysql, setup).await;
    let (cli, source) = (&streaming.admin.cli, &streaming.source);
    let refusal = cli.fails(&words("stream create live --source database --tables user")).await;
    assert_mentions(refusal, &["failed", "user", "Nothing was changed"]);
    let checks = cli.ok(&words("stream precheck --source database --tables users")).await;
    assert_mentions(checks, &["passed"]);
    assert_eq!(cli.json(&words("stream list")).await, json!([]));

    let create = "stream create live --source database --except log_c --rename users=People \
        --exclude users.secret --partition-by day --copy-readers 2 --copy-rows-per-second 5000 \
        --unfit-as-null --history-days 30 --alert-lag-seconds 60 --alert-retained-bytes 1.5GB";
    cli.ok(&[words(create), vec!["--tables", "users, log_*,"]].concat()).await;
    let (target, exclude) = (Some("people".into()), vec!["secret".into()]);
    let (pattern, except) = ("log_*".into(), vec!["log_c".into()]);
    let mut expected = StreamDefinition {
        tables: vec![TableChoice { table: "users".into(), target, exclude, ..Default::default() }],
        patterns: vec![TablePattern { pattern, except, ..Default::default() }],
        partition_by: LogPartition::Day,
        copy_readers: 2,
        copy_rows_per_second: Some(5000),
        unfit_as_null: true,
        history_days: Some(30),
        alert_lag_seconds: 60,
        alert_retained_bytes: 1_500_000_000,
        ..definition(&[])
    };
    assert_eq!(streaming.stream().await.definition, expected);
    assert_eq!(cli.ok(&words("stream wait live")).await, "");
    assert_eq!(streaming.rows("SELECT * FROM people").await, source.rows("SELECT 1, 'Ann'").await);

    cli.ok(&words("stream add live --tables items")).await;
    cli.ok(&words("stream remove live --tables log_a, people")).await;
    cli.ok(&words("stream update live --history-days unlimited --unfit-as-null=false")).await;
    expected.tables = definition(&["items"]).tables;
    expected.patterns[0].except.push("log_a".into());
    (expected.history_days, expected.unfit_as_null) = (None, false);
    assert_eq!(streaming.stream().await.definition, expected);
    assert_mentions(cli.fails(&words("stream remove live --tables item")).await, &["`items`?"]);
    cli.ok(&words("stream wait live --timeout 100")).await;
    let mut tables = fields(cli.json(&words("stream show live")).await, ["table", "phase"]);
    tables.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(
        tables,
        json!([["items", "live"], ["log_a", "removed"], ["log_b", "live"], ["people", "removed"]])
    );
    assert_mentions(cli.ok(&words("stream show live")).await, &["streaming", "items, log_*"]);
    let shown = cli.run(&words("table show items_log"), 0).await;
    assert_mentions(shown.stderr, &["the log of", "the stream `live`"]);
    assert_mentions(cli.ok(&words("stream events live")).await, &["Created."]);

    cli.ok(&words("stream pause live")).await;
    assert_mentions(cli.fails(&words("stream wait live")).await, &["paused"]);
    let listed = fields(cli.json(&words("stream list")).await, ["name", "state"]);
    assert_eq!(listed, json!([["live", "paused"]]));
    cli.ok(&words("stream resume live")).await;
    assert_mentions(cli.fails(&words("stream delete live")).await, &["--yes"]);
    cli.ok(&words("stream delete live --yes")).await;
    assert_mentions(cli.fails(&words("stream wait live")).await, &["no stream `live`"]);
}

#[tokio::test]
async fn verify_fails_until_the_rows_that_differ_are_repaired() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, 'old')";
    let streaming = Streaming::open(Engine::Mysql, setup).await;
    let cli = &streaming.admin.cli;
    // Without a snapshot, the warehouse lacks the row that was there before.
    cli.ok(&words("stream create live --source database --tables t --changes-only")).await;
    cli.ok(&words("stream wait live")).await;
    streaming.source.execute("INSERT INTO t VALUES (2, 'new')").await;

    let printed = cli.run(&words("stream verify live"), 1).await;
    assert_mentions(printed.stdout, &["t, 1 of 1 differing row", "missing     source  1   old"]);
    assert_mentions(printed.stderr, &["differ in 1 row", "--repair"]);
    assert_eq!(
        cli.json(&words("stream differences live t")).await,
        json!([{"difference": "missing", "side": "source", "id": "1", "note": "old"}])
    );
    let counts = ["table", "source_rows", "warehouse_rows", "missing"];
    let repaired = cli.json(&words("stream verify live --tables T --repair")).await;
    assert_eq!(fields(repaired, counts), json!([["t", 2, 1, 1]]));
    let again = cli.json(&words("stream verify live")).await;
    assert_eq!(fields(again, counts), json!([["t", 2, 2, 0]]));
}

#[tokio::test]
async fn wait_gives_up_after_its_timeout() {
    let streaming = Streaming::open(Engine::Mysql, "CREATE TABLE t (id INT PRIMARY KEY)").await;
    let (cli, source) = (&streaming.admin.cli, &streaming.source);
    source.execute(&format!("INSERT INTO t SELECT n FROM {}", source.numbers(100_000))).await;
    cli.ok(&words("stream create live --source database --tables t --copy-rows-per-second 1"))
        .await;
    let refusal = cli.fails(&words("stream wait live --timeout 1")).await;
    assert_mentions(refusal, &["has not caught up within 1 second"]);
}
