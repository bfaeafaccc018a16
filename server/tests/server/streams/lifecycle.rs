//! Stopping, mending and deleting a stream, and what becomes of its slot and its tables.

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    ProblemKind::{Conflict, Invalid, NotFound},
    history::{ListDroppedTables, RestoreTable},
    source::{DeleteSource, ListSourceDependents, UpdateConnection, from_url},
    stream::{
        CreateStream, DeleteStream, ListStreams, Stream, StreamDefinition, StreamState,
        StreamStatus, TablePattern, TablePhase, UpdateStream,
    },
    table::ListTables,
    workspace::{DeleteWorkspace, DependentKind},
};
use headrace_testkit::eventually;

use super::{
    catalog::ITEMS,
    support::{Engine, SOURCE, STREAM, Source, Streaming, definition},
};
use crate::support::{Server, Store, assert_mentions, shop};

const SLOTS: &str = "FROM pg_replication_slots WHERE database = current_database()";

fn delete(force: bool) -> DeleteStream {
    DeleteStream { workspace: shop(), env: Dev, stream: STREAM.into(), force }
}

fn status(stream: &Stream) -> &StreamStatus {
    stream.summary.status.as_ref().unwrap()
}

async fn started(store: Store) -> Streaming {
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Postgres));
    let streaming = Streaming::on(server, source, ITEMS).await;
    streaming.create(definition(&["t"])).await;
    streaming.wait().await;
    streaming
}

impl Streaming {
    async fn slots(&self) -> usize {
        self.source.rows(&format!("SELECT slot_name {SLOTS}")).await.len()
    }

    async fn table_names(&self) -> Vec<String> {
        let tables = self.admin.call(ListTables { workspace: shop() }).await;
        tables.into_iter().map(|table| table.name).collect()
    }

    /// Saves the data source's connection with its own password, or with a wrong one.
    async fn save_connection(&self, is_right: bool) {
        let (connection, mut credentials) = from_url(&self.source.url()).unwrap();
        if !is_right {
            credentials.password = "not this one".into();
        }
        let (source, credentials) = (SOURCE.into(), Some(credentials));
        self.admin
            .call(UpdateConnection {
                workspace: shop(),
                env: Dev,
                source,
                connection,
                credentials,
                confirm: true,
            })
            .await;
    }
}

on_both_stores!(deleting_drops_the_slot_and_leaves_tables_that_another_stream_goes_on_with);

async fn deleting_drops_the_slot_and_leaves_tables_that_another_stream_goes_on_with(store: Store) {
    let streaming = started(store).await;
    let Streaming { admin, source, .. } = &streaming;
    source.execute("UPDATE t SET v = 11 WHERE id = 1").await;
    let (time, then) = (source.now().await, source.rows("SELECT * FROM t").await);
    streaming.wait().await;
    let users = admin.call(ListSourceDependents { workspace: shop(), source: SOURCE.into() }).await;
    assert_eq!((users[0].kind, &*users[0].name), (DependentKind::Stream, STREAM));
    let delete_source = DeleteSource { workspace: shop(), source: SOURCE.into(), confirm: true };
    assert_mentions(admin.refused(Conflict, delete_source).await, &["`live` in development"]);
    assert_eq!(streaming.slots().await, 1);

    admin.call(delete(false)).await;
    assert_eq!(streaming.slots().await, 0);
    assert_eq!(admin.call(ListStreams { workspace: shop(), env: Dev }).await, []);
    admin.refused(NotFound, delete(false)).await;
    source.execute("DELETE FROM t WHERE id = 2").await;
    let missed = source.now().await;
    assert_eq!(streaming.rows("SELECT * FROM t").await, then);
    assert_eq!(admin.table(Dev, "t").await.captured.unwrap().phase, TablePhase::Removed);
    assert_mentions(streaming.refusal_as_of(&missed).await, &["no longer captured"]);

    assert_mentions(admin.query(Dev, "DROP TABLE t_log").await.unwrap_err(), &["Drop `t`"]);
    for name in ["kept", "t"] {
        let present = streaming.table_names().await.remove(0);
        admin.rows(Dev, &format!("DROP TABLE {present}")).await;
        assert_eq!(streaming.table_names().await, [""; 0]);
        let dropped = admin.call(ListDroppedTables { workspace: shop(), env: Dev }).await;
        assert_eq!((dropped.len(), dropped[0].rows), (1, 3));
        let (id, to) = (dropped[0].id, Some(name.into()));
        admin.call(RestoreTable { workspace: shop(), env: Dev, id, name: to }).await;
        let four = ["", "_base", "_history", "_log"].map(|ending| format!("{name}{ending}"));
        assert_eq!(streaming.table_names().await, four);
        assert_eq!(streaming.as_of(name, &time).await, then);
    }

    let patterns = vec![TablePattern { pattern: "*".into(), ..TablePattern::default() }];
    let all = StreamDefinition { patterns, ..definition(&[]) };
    let create = CreateStream { workspace: shop(), env: Dev, name: STREAM.into(), definition: all };
    assert_mentions(admin.refused(Invalid, create).await, &["choose the table by name"]);
    streaming.create(definition(&["t"])).await;
    streaming.assert_same(&["t"]).await;
    assert_eq!(streaming.as_of("t", &time).await, then);
    assert_mentions(streaming.refusal_as_of(&missed).await, &["were missed"]);
    admin.call(DeleteWorkspace { workspace: shop(), confirm: true }).await;
    assert_eq!(streaming.slots().await, 0);
}

#[tokio::test]
async fn a_stopped_stream_is_mended_by_its_password_or_by_a_resync() {
    let streaming = started(Store::Postgres).await;
    let Streaming { server, admin, source } = &streaming;
    let reaches = async |state| streaming.until(|it| status(it).state == state).await;
    let update = |definition, revision| UpdateStream {
        workspace: shop(),
        env: Dev,
        stream: STREAM.into(),
        definition,
        revision: Some(revision),
    };
    let moved = StreamDefinition { source: "other".into(), ..definition(&["t"]) };
    assert_mentions(admin.refused(Conflict, update(moved, 1)).await, &["can't change its source"]);
    assert_mentions(admin.refused(Conflict, update(definition(&["t"]), 0)).await, &["changed"]);

    streaming.save_connection(false).await;
    reaches(StreamState::Stopped).await;
    assert_mentions(streaming.try_wait().await.unwrap_err(), &["has stopped", "password"]);
    assert_mentions(admin.client.call(&delete(false)).await.unwrap_err(), &["--force"]);
    streaming.save_connection(true).await;
    source.execute("UPDATE t SET v = 11 WHERE id = 1").await;
    streaming.assert_same(&["t"]).await;

    streaming.pause().await;
    assert_mentions(streaming.try_wait().await.unwrap_err(), &["is paused"]);
    let held = status(&streaming.stream().await).retained_bytes.unwrap_or_default();
    let bulk = format!("CREATE TABLE other AS SELECT n FROM {}", source.numbers(20_000));
    source.execute(&format!("{bulk}; DELETE FROM t WHERE id = 2")).await;
    server.move_clock(TimeDelta::minutes(1));
    streaming
        .until(|it| status(it).retained_bytes.is_some_and(|bytes| bytes != held && bytes > 500_000))
        .await;
    let missed = source.now().await;
    let idle = format!("SELECT slot_name {SLOTS} AND NOT active");
    eventually("the slot is free", async || source.rows(&idle).await.len() == 1).await;
    source.execute(&format!("SELECT pg_drop_replication_slot(slot_name) {SLOTS}")).await;
    streaming.resume().await;
    reaches(StreamState::Stopped).await;
    streaming.resync(&[]).await;
    streaming.assert_same(&["t"]).await;
    assert_mentions(streaming.refusal_as_of(&missed).await, &["were missed"]);
    assert_mentions(
        streaming.events().await,
        &["Paused by admin", "Stopped: ", "present position"],
    );

    streaming.save_connection(false).await;
    admin.call(delete(true)).await;
    assert_eq!(streaming.slots().await, 1, "a forced deletion leaves it");
}
