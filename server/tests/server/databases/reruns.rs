//! Each table commits alone, and a rerun takes only those that have not.

use headrace_api::{
    Env::Dev,
    access::Role,
    database_sync::TableCopy,
    instance::{ActOnInstance, Action},
    run::{Run, State},
    table::ListTables,
};
use serde_json::json;

use super::{Copying, listing, running};
use crate::{
    streams::support::Engine,
    support::{Store, assert_mentions, problem_of, shop},
};

on_both_stores!(a_rerun_copies_only_the_tables_that_have_not_landed);

async fn rerun(copying: &Copying, run: &Run) {
    let (instance, action) = (run.nodes[0].id, Action::Rerun);
    let act = ActOnInstance { workspace: shop(), env: Dev, instance, action, preview: false };
    assert_eq!(copying.admin.call(act).await.notes.iter().find(|it| it.contains("the top")), None);
}

async fn a_rerun_copies_only_the_tables_that_have_not_landed(store: Store) {
    let setup =
        "CREATE TABLE a (id INT); CREATE TABLE b (id INT, day DATE); CREATE TABLE c (id INT);
        INSERT INTO a VALUES (1); INSERT INTO c VALUES (1), (2);
        INSERT INTO b VALUES (1, '2027-01-01'), (2, 'infinity')";
    let mut copying = Copying::open(store, Engine::Postgres, setup).await;
    let admin = copying.admin.clone();
    let run = admin.ends_as(&admin.call(running(json!({}))).await, State::Failed).await;
    assert_mentions(problem_of(&run), &["1 of 3 tables failed: `b`", "`day`", "only the tables"]);
    assert_eq!(copying.copies(&run).await, ["a succeeded 1 1", "b failed 1 0", "c succeeded 1 2"]);
    let written = |run: &Run| [run.summary.rows_written, run.nodes[0].progress.rows_written];
    assert_eq!(written(&run), [3, 3]);
    assert_eq!(admin.call(ListTables { workspace: shop() }).await.len(), 2);
    let viewer = admin.add_member(&copying.server, Role::Viewer).await;
    assert!(admin.call(listing(&admin, &run)).await[1].problem.is_some());
    assert_eq!(viewer.call(listing(&viewer, &run)).await[1].problem, None);

    // The server dies while `b` waits for a lock, and after the new `d` has landed.
    let mend = "UPDATE b SET day = NULL WHERE id = 2; INSERT INTO a VALUES (2);
        CREATE TABLE d AS SELECT 4 AS id";
    copying.source.execute(mend).await;
    let unlock = copying.source.begin("LOCK TABLE b").await;
    rerun(&copying, &run).await;
    let has_d = |all: &Vec<TableCopy>| all.get(3).is_some_and(|it| it.state == State::Succeeded);
    admin.watch_until(listing(&admin, &run), has_d).await;
    copying.server.kill();
    unlock.await;
    copying.server.start_again().await;
    copying.admin = copying.server.log_in("admin").await;
    assert_eq!(written(&copying.admin.ends_as(&run, State::Failed).await), [4, 4]);
    assert!(!copying.copies(&run).await[1].contains("waiting"));
    rerun(&copying, &run).await;
    assert_eq!(written(&copying.admin.ends_as(&run, State::Succeeded).await), [6, 6]);
    assert_eq!(
        copying.copies(&run).await,
        ["a succeeded 1 1", "b succeeded 3 2", "c succeeded 1 2", "d succeeded 2 1"]
    );
    copying.assert_same("SELECT * FROM b").await;
    assert_eq!(copying.rows("SELECT * FROM a").await, ["1"]);

    // After a success it starts from the top.
    rerun(&copying, &run).await;
    assert_eq!(written(&copying.admin.ends_as(&run, State::Succeeded).await), [7, 7]);
    copying
        .assert_same("SELECT * FROM a UNION ALL SELECT * FROM c UNION ALL SELECT * FROM d")
        .await;
    let id = run.summary.id.to_string();
    let tables = copying.admin.cli.json(&["sync", "tables", &id, "--workspace", "shop"]).await;
    assert_eq!([&tables[0]["attempt"], &tables[0]["rows_written"]], [4, 2]);
}
