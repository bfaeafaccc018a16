//! Reading from and loading into a test's PostgreSQL database.

use headrace_api::{
    Result,
    sync::{DatabaseReader, DatabaseTarget, LoadMode, Reader, Target},
};
use headrace_connect::{Destination, Parallelism, Source};
use headrace_testkit::{TestPostgres, eventually};

use crate::support::{Read, Row, TestRows, control, destination, open, place, read};

pub async fn database(setup: &str) -> TestPostgres {
    let db = TestPostgres::start().await;
    db.execute(setup).await;
    db
}

pub fn source(db: &TestPostgres) -> Box<dyn Source> {
    open(db.connection(), db.credentials(), control())
}

pub async fn fetch(db: &TestPostgres, reader: DatabaseReader, most: Parallelism) -> Result<Read> {
    read(&*source(db), &Reader::Postgres(reader), most).await
}

pub fn texts(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

pub fn into(table: &str, mode: LoadMode) -> DatabaseTarget {
    DatabaseTarget { source: "shop".into(), table: table.into(), mode, ..DatabaseTarget::default() }
}

pub fn writer(db: &TestPostgres, target: DatabaseTarget, listed: &[&str]) -> Box<dyn Destination> {
    destination(&place(db.connection(), db.credentials()), Target::Postgres(target), listed)
}

pub async fn load(
    db: &TestPostgres,
    target: DatabaseTarget,
    listed: &[&str],
    rows: Vec<Row>,
) -> Result<TestRows> {
    let mut rows = TestRows::new(listed, rows);
    rows.load_into(&*writer(db, target, listed)).await?;
    Ok(rows)
}

/// Waits until this many of Headrace's sessions meet a condition on `pg_stat_activity`.
pub async fn await_sessions(db: &TestPostgres, count: usize, condition: &str) {
    let sql = format!(
        "SELECT FROM pg_stat_activity WHERE datname = current_database() \
         AND application_name = 'headrace' AND {condition}"
    );
    let session = db.session().await;
    let what = format!("{count} sessions have {condition}");
    eventually(&what, async || session.query(&sql, &[]).await.unwrap().len() == count).await;
}
