//! Rate limits, retries and stops.

use std::{
    thread,
    time::{Duration, Instant},
};

use headrace_api::{
    ProblemKind,
    job::OpenSource,
    source::{Connection, DatabaseConnection},
    sync::{Reader, Target},
};
use headrace_testkit::{Fault, Proxy, TestMysql, eventually};

use super::support::*;
use crate::warehouse::Warehouse;

fn through(db: &TestMysql, proxy: &Proxy) -> OpenSource {
    let at = DatabaseConnection {
        host: "127.0.0.1".into(),
        port: proxy.port(),
        ..db.mysql_connection()
    };
    OpenSource { connection: Connection::Mysql(at), ..source_of(db) }
}

/// Runs the job, and `then` once `holds`.
fn run_and(job: Job, holds: impl AsyncFnMut() -> bool, then: impl FnOnce()) -> Ran {
    thread::scope(|scope| {
        let running = scope.spawn(|| job.run());
        wait(eventually("the job gets that far", holds));
        then();
        running.join().unwrap()
    })
}

fn has_logged(warehouse: &Warehouse, words: &str) -> bool {
    warehouse.catalog.log.lock().unwrap().iter().any(|entry| entry.message.contains(words))
}

#[test]
fn a_low_rate_lets_a_few_rows_through_at_a_time() {
    let warehouse = table("n INT");

    let ran = warehouse.sevens(50).with(|job| job.channel.rows_per_second = Some(100)).succeeds();

    let mut read: Vec<_> = ran.progress.iter().map(|now| now.rows_read).collect();
    read.dedup();
    assert_eq!(read, [10, 20, 30, 40, 50]);
    assert!(ran.progress.iter().all(|now| now.rows_expected == Some(50)));
}

#[test]
fn the_load_into_a_database_keeps_to_the_rate_too() {
    let db = mysql("CREATE TABLE t (n INT)");
    let warehouse = table("unused INT");
    let job = warehouse.sevens(100).into_mysql(source_of(&db), &[]);
    let start = Instant::now();

    job.with(|job| job.channel.rows_per_second = Some(100)).succeeds();

    // A second to read and one to write. A busy machine can only add to that.
    assert!(start.elapsed() >= Duration::from_secs(2));
    assert_eq!(mysql_lines(&db, "SELECT count(*) FROM t"), ["100"]);
}

#[test]
fn a_stop_ends_the_wait_for_the_rate_limit() {
    let warehouse = table("n INT");
    let job = warehouse.sevens(1_000_000).with(|job| job.channel.bytes_per_second = Some(80));
    let has_read = async || !warehouse.catalog.progress.lock().unwrap().is_empty();

    let ran = run_and(job, has_read, || warehouse.stop.cancel());

    assert_eq!(ran.outcome.unwrap_err().kind, ProblemKind::Cancelled);
}

#[test]
fn a_broken_connection_starts_the_job_over_from_nothing() {
    let rows: Vec<_> =
        (0..30_000).map(|id| format!("({id}, {})", if id == 1 { 999 } else { 1 })).collect();
    let db = mysql(&format!(
        "CREATE TABLE s (id INT PRIMARY KEY, n INT); INSERT INTO s VALUES {}",
        rows.join(",")
    ));
    let (warehouse, proxy) = (table("id INT, n TINYINT"), db.proxy());
    let job = |retries| {
        let job = warehouse.mysql(through(&db, &proxy)).allowing(1);
        job.with(|job| (job.channel.concurrency, job.channel.retries) = (Some(1), Some(retries)))
    };
    proxy.set(Fault::CutAfter(250_000));

    let gave_up = job(1).run();
    assert_eq!((gave_up.logged("retry 1 of 1"), gave_up.dirty.len()), (1, 1));
    assert_eq!(gave_up.outcome.unwrap_err().kind, ProblemKind::Interrupted);

    let healed = run_and(
        job(9),
        async || has_logged(&warehouse, "Starting over"),
        || proxy.set(Fault::None),
    );
    assert_eq!(healed.outcome.as_ref().err(), None);
    assert_eq!(healed.counts(), [30_000, 29_999, 1, 0]);
    assert_eq!(warehouse.lines("SELECT count(*), count(DISTINCT id) FROM t"), ["29999 | 29999"]);
}

#[test]
fn a_job_that_may_have_changed_its_target_is_not_retried() {
    let db = mysql("CREATE TABLE t (n INT)");
    let warehouse = table("unused INT");
    let job = warehouse.sevens(3).into_mysql(source_of(&db), &[]).with(|job| {
        let Target::Mysql(target) = &mut job.writer.target else { unreachable!() };
        target.post_sql = texts(&["CREATE TABLE done (n INT)", "KILL CONNECTION_ID()"]);
    });

    let ran = job.run();

    assert!(ran.outcome.is_err());
    assert_eq!(ran.logged("Starting over"), 0);
    assert_eq!(mysql_lines(&db, "SELECT count(*) FROM t"), ["3"]);
}

#[test]
fn the_first_address_that_answers_is_used() {
    let db = mysql("CREATE TABLE s (n INT); CREATE TABLE t (n INT); INSERT INTO s VALUES (1)");
    let (warehouse, dead) = (table("unused INT"), db.proxy());
    dead.set(Fault::CutAfter(0));
    let source = OpenSource { alternatives: vec![db.connection()], ..through(&db, &dead) };

    let ran = warehouse.mysql(source.clone()).into_mysql(source, &[]).succeeds();

    assert_eq!((ran.logged("Trying the next address"), ran.logged("Starting over")), (2, 0));
    assert_eq!(mysql_lines(&db, "SELECT n FROM t"), ["1"]);
}

#[test]
fn a_stop_ends_the_source_s_query() {
    let db = mysql("CREATE TABLE s (n INT); INSERT INTO s VALUES (1)");
    let warehouse = table("n INT");
    let job = warehouse.mysql(source_of(&db)).with(|job| {
        let Reader::Mysql(reader) = &mut job.reader else { unreachable!() };
        reader.filter = "SLEEP(600 + n) = 0".into();
    });
    let sleepers = format!(
        "SELECT id FROM information_schema.processlist WHERE user = '{}' AND state = 'User sleep'",
        db.user
    );
    let is_asleep = async || !db.query(&sleepers).await.is_empty();

    let ran = run_and(job, is_asleep, || warehouse.stop.cancel());

    assert_eq!(ran.outcome.unwrap_err().kind, ProblemKind::Cancelled);
    wait(eventually("the query has ended", async || !is_asleep().await));
}
