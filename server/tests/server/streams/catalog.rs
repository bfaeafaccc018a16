//! Captured tables among the others: who may change them, and which times can be read.

use chrono::{TimeDelta, Utc};
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, Invalid, NotFound},
    capture::Facet,
    run::{Run, RunWorkflow, State},
    stream::{CreateStream, GetStream, Stream, StreamState, TableChoice},
    table::{CommitTable, DropTable, ListTables, PromoteTable},
    workflow::{CreateWorkflow, Node, Task},
};
use headrace_testkit::eventually;
use serde_json::json;

use super::support::{Engine, STREAM, Streaming, definition};
use crate::{
    history::undo,
    support::{assert_mentions, job, problem_of, shop},
};

pub const ITEMS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT);
    INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)";

impl Streaming {
    pub async fn refusal_as_of(&self, time: &str) -> String {
        let sql = format!("SELECT * FROM t TIMESTAMP AS OF '{time}'");
        self.admin.query(Dev, &sql).await.expect_err(&sql).to_string()
    }

    /// Starts the workflow `copy`, which writes `t` as of a time to `copied`.
    async fn copy_as_of(&self, time: &str) -> Run {
        self.admin
            .call(RunWorkflow {
                workspace: shop(),
                env: Dev,
                workflow: "copy".into(),
                params: [("at".into(), time.into())].into(),
                only: Vec::new(),
                to: None,
                from: None,
            })
            .await
    }
}

#[tokio::test]
async fn the_four_tables_are_listed_and_only_their_stream_changes_them() {
    let streaming = Streaming::start(Engine::Mysql, ITEMS, &["t"]).await;
    let admin = &streaming.admin;
    let changes = "UPDATE t SET v = 11 WHERE id = 1; DELETE FROM t WHERE id = 2;
        ALTER TABLE t RENAME COLUMN v TO price; INSERT INTO t VALUES (4, 40), (5, 50)";
    streaming.source.execute(changes).await;
    streaming.wait().await;
    let listed = admin.call(ListTables { workspace: shop() }).await;
    let sizes = listed.iter().map(|it| (&*it.name, it.dev.as_ref().unwrap().rows, it.differs));
    assert_eq!(
        Vec::from_iter(sizes),
        [("t", 4, false), ("t_base", 3, false), ("t_history", 7, false), ("t_log", 5, false)]
    );
    let base = admin.table(Dev, "t_base").await;
    let captured = base.captured.unwrap();
    assert_eq!((captured.facet, captured.stream.as_deref()), (Facet::Base, Some(STREAM)));
    assert_eq!((&*base.definition.columns[1].name, captured.key), ("price", vec!["id".into()]));
    assert!(captured.since.is_some() && captured.since < captured.until);

    for (sql, cause) in [
        ("INSERT INTO t VALUES (9, 9)", "only a stream changes it"),
        ("UPDATE t_base SET price = 0", "only a stream changes it"),
        ("TRUNCATE TABLE t_log", "only a stream changes it"),
        ("ALTER TABLE t_history ADD COLUMNS (more INT)", "only a stream changes it"),
        ("ALTER TABLE t_log SET LIFECYCLE 1", "only a stream changes it"),
        ("ALTER TABLE t SET COMMENT 'mine'", "only a stream changes it"),
        ("ALTER TABLE t RENAME TO u", "only a stream changes it"),
        ("DROP TABLE t_log", "Remove `t` from the stream"),
        ("SELECT * FROM t VERSION AS OF 0", "TIMESTAMP AS OF"),
    ] {
        assert_mentions(admin.query(Dev, sql).await.expect_err(sql), &[cause]);
    }
    let (table, confirm) = (|| "t".to_owned(), true);
    let definition_of_t = admin.definition("CREATE TABLE t (id INT)").await;
    let commit =
        CommitTable { workspace: shop(), definition: definition_of_t, fingerprint: None, confirm };
    admin.refused(Conflict, commit).await;
    let promote = PromoteTable { workspace: shop(), table: table(), fingerprint: None, confirm };
    assert_mentions(admin.refused(Conflict, promote).await, &["Deploy its stream"]);
    admin
        .refused(Conflict, DropTable { workspace: shop(), env: Dev, table: table(), confirm })
        .await;
    admin.refused(Conflict, undo("t_base", 1)).await;
    let load = job("odps", json!({"table": "t", "column": ["id", "price"]}), "t_base", "");
    assert_mentions(admin.refused(Conflict, admin.sync_request(Dev, &load)).await, &["a stream"]);
    streaming.assert_same(&["t"]).await;
}

#[tokio::test]
async fn every_name_clash_is_refused_at_once_and_its_statement_mends_it() {
    let setup = "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)";
    let streaming = Streaming::open(Engine::Mysql, setup).await;
    let admin = &streaming.admin;
    admin.rows(Prod, "CREATE TABLE a_history (id INT)").await;
    let create = |target: &str| {
        let mut definition = definition(&["a", "b"]);
        definition.tables[1] =
            TableChoice { target: Some(target.into()), ..definition.tables[1].clone() };
        CreateStream { workspace: shop(), env: Prod, name: STREAM.into(), definition }
    };
    let refusal = admin.refused(Invalid, create("a_log")).await.message;
    assert_mentions(&refusal, &["2 checks", "`shop.a_history`", "`a_log` is also a name"]);
    admin.rows(Prod, refusal.lines().find(|line| line.contains("ALTER TABLE")).unwrap()).await;
    assert_eq!(admin.call(create("b")).await.summary.deployed, Some(1));
    admin.refused(Conflict, create("b")).await;
    let get = |env| GetStream { workspace: shop(), env, stream: STREAM.into() };
    let streams = |it: &Stream| {
        it.summary.status.as_ref().is_some_and(|status| status.state == StreamState::Streaming)
    };
    assert_eq!(admin.watch_until(get(Prod), streams).await.tables.len(), 2);
    assert_eq!(admin.call(get(Dev)).await.summary.status, None, "it runs in production alone");
}

#[tokio::test]
async fn a_query_is_refused_a_time_that_a_node_waits_for() {
    let streaming = Streaming::open(Engine::Postgres, ITEMS).await;
    let Streaming { admin, source, .. } = &streaming;
    let too_early = source.now().await;
    streaming.create(definition(&["t"])).await;
    streaming.wait().await;
    let ahead = |by: TimeDelta| (Utc::now() + by).format("%Y-%m-%d %H:%M:%S%.6f").to_string();
    assert_mentions(streaming.refusal_as_of(&too_early).await, &["history begins after"]);
    assert_mentions(streaming.refusal_as_of(&ahead(TimeDelta::hours(1))).await, &["not reached"]);
    source.execute("UPDATE t SET v = 0 WHERE id = 1").await;
    let at_once = streaming.as_of("t", &source.now().await).await;
    assert_eq!(at_once, source.rows("SELECT * FROM t").await, "a time that has passed");

    admin.create_table("CREATE TABLE copied (id INT, v INT)").await;
    let code = "INSERT OVERWRITE TABLE copied SELECT * FROM t TIMESTAMP AS OF '${at}'".into();
    let mut node = Node::new("copy", Task::Sql { code }, Vec::new());
    node.settings.params.insert("at".into(), too_early);
    let (name, description, settings) = ("copy".into(), String::new(), Default::default());
    let nodes = vec![node];
    admin.call(CreateWorkflow { workspace: shop(), name, description, settings, nodes }).await;
    let on_an_idle_source = streaming.copy_as_of(&ahead(TimeDelta::milliseconds(700))).await;
    admin.ends_as(&on_an_idle_source, State::Succeeded).await;
    assert_eq!(streaming.rows("SELECT * FROM copied").await, at_once);
    let far_off = streaming.copy_as_of(&ahead(TimeDelta::days(2))).await;
    assert_mentions(problem_of(&admin.ends_as(&far_off, State::Failed).await), &["not reached"]);

    streaming.pause().await;
    source.execute("DELETE FROM t WHERE id = 2").await;
    let (time, then) = (source.now().await, source.rows("SELECT * FROM t").await);
    source.execute("DELETE FROM t").await;
    assert_mentions(streaming.refusal_as_of(&time).await, &["paused"]);
    let waiting = streaming.copy_as_of(&time).await;
    eventually("the node tells why it waits", async || {
        admin.log(&waiting).await.iter().any(|line| line.message.contains("is paused"))
    })
    .await;
    streaming.resume().await;
    admin.ends_as(&waiting, State::Succeeded).await;
    assert_eq!(streaming.rows("SELECT * FROM copied").await, then);

    source.execute("INSERT INTO t VALUES (7, 7)").await;
    streaming.wait().await;
    streaming.pause().await;
    source.execute("ALTER TABLE t ALTER v TYPE BIGINT USING v * 2").await;
    let before_the_repair = source.now().await;
    streaming.resume().await;
    streaming.wait().await;
    assert_mentions(streaming.refusal_as_of(&before_the_repair).await, &["were missed"]);

    source.execute("DROP TABLE t").await;
    streaming.stopped("t").await;
    assert_eq!(streaming.rows("SELECT * FROM t").await, ["7|14"], "its last good state");
    let of_now = job("odps", json!({"table": "t", "column": ["id", "v"]}), "copied", "");
    assert_mentions(problem_of(&admin.sync(Dev, &of_now, State::Failed).await), &["has stopped"]);

    let get = GetStream { workspace: shop(), env: Dev, stream: "lve".into() };
    assert_mentions(admin.refused(NotFound, get).await, &["Did you mean `live`?"]);
}
