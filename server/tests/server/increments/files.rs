//! Only the files that were not loaded before.

use headrace_api::{Env::Dev, ProblemKind};
use headrace_testkit::TestS3;
use serde_json::json;

use super::{append, by_cursor, job_of};
use crate::support::{Shop, Store, assert_mentions};

#[tokio::test]
async fn each_file_is_loaded_once_and_a_changed_one_is_never_doubled() {
    let (shop, bucket) = (Shop::open(Store::Sqlite).await, TestS3::start().await);
    let (admin, cli) = (&shop.admin, &shop.admin.cli);
    admin.add_source(Dev, "lake", &bucket.url("")).await;
    admin.create_tables(&["appended", "merged", "uploaded"], "(id BIGINT, note STRING)").await;
    let new_files = |writer| {
        let reader = json!({"datasource": "lake", "object": ["in/*.csv"]});
        job_of("s3", reader, writer, json!({"by": "files"}))
    };
    let mut appending = new_files(append("appended"));
    let merging = new_files(json!({"table": "merged", "writeMode": "merge", "key": "id"}));
    let run_both = async || tokio::join!(admin.increment(&appending), admin.increment(&merging));
    bucket.put("in/b.csv", "1,first\n2,two\n").await;
    bucket.put("in/c.csv", "1,second\n").await;
    assert_eq!(run_both().await, (3, 3));
    bucket.put("in/a.csv", "3,sorts first\n").await;
    assert_eq!(run_both().await, (1, 1));
    assert_eq!(run_both().await, (0, 0));
    assert_eq!(admin.cursors("appended").await, ["3 files"]);

    bucket.put("in/a.csv", "3,corrected\n").await;
    assert_eq!(admin.increment(&merging).await, 1);
    assert_eq!(admin.all_of("merged").await, ["1|second", "2|two", "3|corrected"]);
    assert_mentions(admin.failure(&appending).await, &["in/a.csv", "has changed"]);
    appending["setting"]["increment"]["changedFiles"] = json!("skip");
    assert_eq!(admin.increment(&appending).await, 0);
    assert_eq!(admin.all_of("appended").await, ["1|first", "1|second", "2|two", "3|sorts first"]);
    let overwriting = new_files(json!({"table": "merged", "truncate": true}));
    let refusal = admin.refused(ProblemKind::Invalid, admin.sync_request(Dev, &overwriting)).await;
    assert_mentions(refusal, &["would lose"]);

    // The command line uploads its files anew for each run.
    let local =
        job_of("txtfile", json!({"path": "day*.csv"}), append("uploaded"), json!({"by": "files"}));
    cli.write_file("job.json", local.to_string());
    for day in 1..=2 {
        cli.write_file(&format!("day{day}.csv"), format!("{day},day {day}\n"));
        cli.ok(&["sync", "run", "job.json"]).await;
    }
    assert_eq!(admin.all_of("uploaded").await, ["1|day 1", "2|day 2"]);

    // A source that takes no filter is read whole, and its times may be text.
    admin.create_tables(&["stamped"], "(id BIGINT, note STRING)").await;
    let reader = json!({"datasource": "files", "fileName": "/all.csv", "skipHeader": true});
    let stamped = job_of("httpfile", reader, append("stamped"), by_cursor("note"));
    let mut file = "id,note\n1,2026-01-01T00:00:00Z\n2,2026-03-01T10:00:00+08:00\n".to_owned();
    for (more, rows) in [("", 2), ("3,2026-03-01T01:59:00Z\n4,\n", 2), ("", 0)] {
        file += more;
        shop.files.file("/all.csv", file.clone());
        assert_eq!(admin.increment(&stamped).await, rows);
    }
    assert_eq!(admin.rows(Dev, "SELECT id FROM stamped").await, ["1", "2", "3", "4"]);
}
