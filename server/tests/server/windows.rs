//! Copying only recent rows: windows that overlap, merged by key.

use headrace_api::{
    Env::Dev,
    run::{RunSync, State},
};
use headrace_testkit::TestMysql;
use serde_json::json;

use crate::support::{Shop, Store, lines};

#[tokio::test]
async fn rows_that_commit_late_or_on_a_windows_edge_arrive_once() {
    let (Shop { server: _server, admin, .. }, database) =
        (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    admin.add_source(Dev, "database", &database.url()).await;
    database
        .execute(
            "CREATE TABLE events (id INT PRIMARY KEY, at DATETIME); CREATE TABLE copy LIKE events;
             INSERT INTO events VALUES (1, '2027-01-31 10:00:05')",
        )
        .await;
    let job = json!({"type": "job", "steps": [
        {"stepType": "mysql", "category": "reader", "parameter": {"datasource": "database",
            "table": "events", "column": ["*"], "where": "at >= '${seen}' - INTERVAL 1 MINUTE"}},
        {"stepType": "mysql", "category": "writer", "parameter": {"datasource": "database",
            "table": "copy", "column": ["*"], "writeMode": "update"}},
    ]});
    let copy_since = async |seen: &str| {
        let params = [("seen".into(), seen.into())].into();
        let run = admin.call(RunSync { params, ..admin.sync_request(Dev, &job) }).await;
        admin.ends_as(&run, State::Succeeded).await;
        lines(database.query("SELECT id FROM copy").await)
    };

    let slow = database.begin("INSERT INTO events VALUES (2, '2027-01-31 10:00:00')").await;
    assert_eq!(copy_since("2027-01-31 00:00:00").await, ["1"]);
    slow.await;
    database.execute("INSERT INTO events VALUES (3, '2027-01-31 10:00:05')").await;
    assert_eq!(copy_since("2027-01-31 10:00:05").await, ["1", "2", "3"]);
}
