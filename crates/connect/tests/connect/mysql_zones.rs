//! Users' SQL sees the session's zone, and a TIMESTAMP is the same instant in any.

use headrace_api::sync::{DatabaseReader, DatabaseTarget};
use headrace_testkit::TestMysql;

use crate::{mysql_writer::*, support::*};

/// The first two are both 01:30 in New York.
const INSTANTS: [[&str; 2]; 5] = [
    ["1", "2027-11-07T05:30:00.250Z"],
    ["2", "2027-11-07T06:30:00.250Z"],
    ["3", "2027-11-07T07:00:00Z"],
    ["4", "outlier 0000-00-00 00:00:00.000"],
    ["5", "NULL"],
];

/// Gives the statement that puts a session in a zone with summer time.
async fn with_instants() -> (TestMysql, Vec<String>) {
    let db = TestMysql::start().await;
    db.execute(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP(3) NULL);
         INSERT INTO t VALUES (1, '2027-11-07 05:30:00.25'), (2, '2027-11-07 06:30:00.25'),
           (3, '2027-11-07 07:00:00'), (4, 0), (5, NULL);
         CREATE VIEW v AS SELECT * FROM t",
    )
    .await;
    let zone = format!("SET time_zone = '{}'", db.add_summer_time_zone().await);
    (db, vec![zone])
}

async fn read_in(db: &TestMysql, session_sql: &[String], reader: DatabaseReader) -> Vec<Row> {
    let reader = DatabaseReader { session_sql: session_sql.into(), ..reader };
    sorted(read_table(db, reader, EIGHT_READERS).await.unwrap().rows())
}

fn query(sql: &str) -> DatabaseReader {
    DatabaseReader { query: sql.into(), ..table("") }
}

#[tokio::test]
async fn sql_means_what_it_does_for_any_other_client() {
    let (db, summer_time) = with_instants().await;
    let defaults = "SELECT @@time_zone = @@global.time_zone, @@sql_mode = @@global.sql_mode";
    assert_eq!(read_in(&db, &[], query(defaults)).await, rows(&[["1", "1"]]));

    let east = ["SET time_zone = '+08:00'".into()];
    for (zone, filter) in
        [(&east[..], "at = '2027-11-07 15:00:00'"), (&summer_time, "HOUR(at) = 2")]
    {
        let reader = DatabaseReader { filter: filter.into(), ..table("t") };
        assert_eq!(read_in(&db, zone, reader).await, rows(&INSTANTS[2..3]), "{filter}");
    }
}

#[tokio::test]
async fn a_table_s_instant_is_exact_in_the_repeated_hour() {
    let (db, summer_time) = with_instants().await;
    let listed = |number: &str| DatabaseReader { columns: texts(&[number, "at"]), ..table("t") };
    let filter = "id IN (SELECT DISTINCT id + 0 FROM t)".into();
    for reader in
        [table("t"), DatabaseReader { filter, ..listed("id") }, listed("RANK() OVER (ORDER BY id)")]
    {
        for zone in [&summer_time[..], &[]] {
            assert_eq!(read_in(&db, zone, reader.clone()).await, rows(&INSTANTS), "{reader:?}");
        }
    }
}

#[tokio::test]
async fn any_other_instant_is_set_aside_in_the_repeated_hour() {
    let (db, summer_time) = with_instants().await;
    let listed = DatabaseReader { columns: texts(&["id", "t.at AS x"]), ..table("t") };
    let mut expected = INSTANTS;
    for row in &mut expected[..2] {
        row[1] = "outlier 2027-11-07 01:30:00.250 in a repeated hour";
    }
    for reader in [table("v"), query("SELECT * FROM t"), listed] {
        assert_eq!(read_in(&db, &summer_time, reader.clone()).await, rows(&expected), "{reader:?}");
        let utc = ["SET time_zone = '+00:00'".into()];
        assert_eq!(read_in(&db, &utc, reader).await, rows(&INSTANTS));
    }
}

#[tokio::test]
async fn a_written_instant_is_exact_and_now_keeps_its_zone() {
    let (db, mut session_sql) = with_instants().await;
    db.execute("CREATE TABLE copy (id INT, at TIMESTAMP(3) NULL, added DATETIME DEFAULT NOW())")
        .await;
    // Noon UTC on 1 July 2027.
    session_sql.push("SET sql_mode = '', timestamp = 1814443200".into());
    for emptying in ["DELETE FROM copy", "TRUNCATE copy"] {
        let target = DatabaseTarget {
            session_sql: session_sql.clone(),
            ..before(&[emptying], into("copy"))
        };

        let mut staged = TestRows::new(&["id", "at"], rows(&INSTANTS));
        load(&db, target, &mut staged).await.unwrap();

        assert_eq!(staged.refusals, []);
        let expected = db.query("SELECT *, '2027-07-01 08:00:00' FROM t").await;
        assert_eq!(db.query("SELECT * FROM copy ORDER BY id").await, expected, "{emptying}");
    }
}
