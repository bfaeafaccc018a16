//! Folds, compaction and vacuum leave every answer as it was. Only a retention forgets.

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    capture::LogPartition,
    history::Operation,
    stream::{ListStreamSamples, StreamDefinition},
};
use headrace_testkit::eventually;

use super::{
    catalog::ITEMS,
    support::{Engine, STREAM, Source, Streaming, definition},
};
use crate::{
    support::{Server, Store, assert_mentions, shop},
    upkeep::ids_by_python,
};

const DIGEST: &str = "SELECT COUNT(*), SUM(id), SUM(v) FROM t";

/// Its log has one partition, whenever the test runs.
fn by_year() -> StreamDefinition {
    StreamDefinition { partition_by: LogPartition::Year, ..definition(&["t"]) }
}

impl Streaming {
    /// Has a change committed by itself. Gives a time after it, and the source's digest of then.
    async fn change(&self, sql: &str) -> (String, Vec<String>) {
        self.source.execute(sql).await;
        let moment = (self.source.now().await, self.source.rows(DIGEST).await);
        self.wait().await;
        moment
    }

    async fn assert_past(&self, moments: &[(String, Vec<String>)]) {
        for (time, expected) in moments {
            let found = self.rows(&format!("{DIGEST} TIMESTAMP AS OF '{time}'")).await;
            assert_eq!(found, *expected, "as of {time}");
        }
    }

    /// Lets time pass, until upkeep has given a table so many versions of this kind.
    async fn await_upkeep(&self, table: &str, operation: Operation, times: usize) {
        self.server.move_clock(TimeDelta::minutes(11));
        eventually(&format!("`{table}` has {times} of {operation}"), async || {
            let operations = self.admin.operations(table).await;
            operations.into_iter().filter(|it| *it == operation).count() >= times
        })
        .await;
    }
}

on_both_stores!(
    past_answers_outlast_folds_compaction_and_forty_days,
    an_idle_stream_makes_no_version_and_a_retention_moves_the_start_of_history,
);

async fn past_answers_outlast_folds_compaction_and_forty_days(store: Store) {
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Postgres));
    let setup = format!("{ITEMS}; ALTER TABLE t REPLICA IDENTITY FULL");
    let streaming = Streaming::on(server, source, &setup).await;
    let Streaming { server, admin, source } = &streaming;
    streaming.create(by_year()).await;
    streaming.wait().await;
    let load = format!("INSERT INTO t SELECT n + 10, n FROM {}", source.numbers(16_000));
    let mut past = vec![streaming.change("DELETE FROM t WHERE id = 3").await];
    past.push(streaming.change(&load).await);
    streaming.await_upkeep("t", Operation::Compact, 1).await;
    for sql in [
        "UPDATE t SET v = 11 WHERE id = 1",
        "ALTER TABLE t ADD note TEXT; UPDATE t SET v = 12, note = 'a' WHERE id = 1",
        "DELETE FROM t WHERE id = 11",
        "INSERT INTO t VALUES (3, 33, 'b')",
    ] {
        past.push(streaming.change(sql).await);
    }
    streaming.await_upkeep("t_log", Operation::Compact, 1).await;
    past.push(streaming.change("UPDATE t SET v = v + 1 WHERE id > 8000").await);
    streaming.await_upkeep("t", Operation::Compact, 2).await;

    let log = admin.table(Dev, "t_log").await;
    assert!(server.data_files(log.id).len() as u64 > log.files, "joined files stay for readers");
    server.move_clock(TimeDelta::days(40));
    eventually("they are gone", async || server.data_files(log.id).len() as u64 == log.files).await;
    streaming.assert_past(&past).await;
    assert_eq!(streaming.rows(DIGEST).await, source.rows(DIGEST).await);
    let versions = streaming.rows("SELECT v, operation FROM t_history WHERE id = 1").await;
    assert_eq!(versions, ["10|snapshot", "11|update", "12|update"]);
    let logged = ids_by_python(server, log.id, &[]).await.remove(0);
    assert_eq!(logged.split(',').count(), 1 + 16_000 + 6 + 2 * 8010, "rows in the Delta table");
}

async fn an_idle_stream_makes_no_version_and_a_retention_moves_the_start_of_history(store: Store) {
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Mysql));
    let streaming = Streaming::on(server, source, ITEMS).await;
    let Streaming { server, admin, .. } = &streaming;
    streaming.create(StreamDefinition { history_days: Some(30), ..by_year() }).await;
    streaming.wait().await;
    let forgotten = streaming.change("UPDATE t SET v = 11 WHERE id = 1").await;
    let kept = streaming.change("DELETE FROM t WHERE id = 2").await;
    let before = admin.table(Dev, "t_log").await;
    streaming.wait().await;
    let after = admin.table(Dev, "t_log").await;
    assert_eq!(before.version, after.version);
    assert!(before.captured.unwrap().until < after.captured.unwrap().until);

    server.move_clock(TimeDelta::seconds(10));
    let samples = |minutes| ListStreamSamples {
        workspace: shop(),
        env: Dev,
        stream: STREAM.into(),
        minutes: Some(minutes),
    };
    for minutes in [60, 7 * 24 * 60] {
        admin
            .watch_until(samples(minutes), |all| all.iter().any(|it| it.changes_per_second > 0.0))
            .await;
    }

    let base = admin.table(Dev, "t_base").await.id;
    let snapshot = server.data_files(base);
    server.move_clock(TimeDelta::days(30));
    streaming.await_upkeep("t_log", Operation::Expire, 1).await;
    assert_mentions(streaming.refusal_as_of(&forgotten.0).await, &["history begins after"]);
    assert_eq!(streaming.rows("SELECT * FROM t_base").await, ["1|11", "3|30"]);
    let later = streaming.change("INSERT INTO t VALUES (4, 40)").await;
    streaming.assert_past(&[kept, later]).await;
    assert_eq!(streaming.rows("SELECT id FROM t_log").await, ["4"]);
    assert_eq!(ids_by_python(server, base, &[]).await, ["1,3"]);
    assert!(snapshot[0].exists(), "a query may still be reading it");
    server.move_clock(TimeDelta::hours(27));
    eventually("the first snapshot is gone", async || {
        !server.data_files(base).contains(&snapshot[0])
    })
    .await;
    streaming.assert_same(&["t"]).await;
}
