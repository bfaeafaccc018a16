//! Looking at the rows that a sync has set aside.

use headrace_api::{
    Env::Dev,
    run::State,
    sync::dirty::{DIRTY_PAGE_SIZE, ListDirtyRows},
};
use serde_json::json;

use crate::support::{Shop, Store, assert_mentions, file_job, orders, orders_csv, shop};

on_both_stores!(dirty_rows_are_counted_paged_and_downloaded_as_text);

async fn dirty_rows_are_counted_paged_and_downloaded_as_text(store: Store) {
    let fixture = Shop::open(store).await;
    let admin = &fixture.admin;
    let bad: String = (0..250).map(|number| format!("=x{number},\"a, \"\"b\"\"\"\n")).collect();
    fixture.files.file("/orders.csv", orders_csv(0..5) + &bad);
    let mut job = file_job("/orders.csv", "1");
    job["setting"] = json!({"errorLimit": {"record": 250}});
    let run = admin.sync(Dev, &job, State::Succeeded).await;
    let counts = run.nodes[0].progress;
    assert_eq!((counts.rows_read, counts.rows_written, counts.rows_dirty), (255, 5, 250));
    assert_eq!(fixture.partition("1").await, orders(0..5));

    let (id, mut next, mut rows) = (run.summary.id, Some(0), Vec::new());
    while let Some(from) = next {
        let node = "orders".into();
        let page =
            admin.call(ListDirtyRows { workspace: shop(), env: Dev, run: id, node, from }).await;
        assert!(page.rows.len() <= DIRTY_PAGE_SIZE);
        rows.extend(page.rows);
        next = page.next;
    }
    let values: Vec<_> = rows.iter().map(|row| row.value.clone().unwrap()).collect();
    assert_eq!(values, (0..250).map(|number| format!("=x{number}")).collect::<Vec<_>>());
    assert_mentions(&rows[0].position, &["orders.csv", "line 6"]);

    let csv = admin.cli.ok(&["run", "dirty", &id.to_string()]).await;
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!(lines.len(), 251);
    assert!(lines[0].starts_with("position,column,reason,value,"), "{csv}");
    assert!(lines[250].ends_with(r#",'=x249,'=x249,"a, ""b""""#), "{csv}");
}

#[tokio::test]
async fn the_row_that_failed_a_job_can_be_looked_at() {
    let fixture = Shop::open(Store::Sqlite).await;
    fixture.load("1", 0..3).await;
    fixture.files.file("/orders.csv", "1,one\n12x,two\n");
    let run = fixture.admin.sync(Dev, &file_job("/orders.csv", "1"), State::Failed).await;
    let csv = fixture.admin.cli.ok(&["run", "dirty", &run.summary.id.to_string()]).await;
    assert_mentions(csv, &["line 2", "12x", "BIGINT"]);
    assert_eq!(fixture.partition("1").await, orders(0..3));
}
