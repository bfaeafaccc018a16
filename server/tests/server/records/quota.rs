//! A full workspace refuses to grow, and loses nothing.

use headrace_api::{
    Env::Dev,
    ProblemKind,
    run::State,
    upload::SaveFile,
    usage::{ConsumerKind, GetStorageUse, SetQuota},
};
use headrace_testkit::{HttpMock, eventually};

use super::report;
use crate::{
    alerts::{channel, json, request},
    quality::publishing,
    streams::support::{Engine, Streaming},
    support::{Shop, Store, User, assert_mentions, file_job, orders, orders_csv, problem_of, shop},
};

on_both_stores!(growing_writes_are_refused_whole_and_others_go_on);

async fn limit(admin: &User, bytes: Option<u64>) {
    admin.call(SetQuota { name: shop(), bytes }).await;
}

async fn held(admin: &User) -> u64 {
    admin.call(GetStorageUse { workspace: shop() }).await.bytes
}

async fn growing_writes_are_refused_whole_and_others_go_on(store: Store) {
    let fixture = Shop::open(store).await;
    let (Shop { server, admin, files, .. }, listener) = (&fixture, HttpMock::start());
    listener.file("/hook", "");
    let hook = format!("{}/hook", listener.url());
    admin.call(channel("hook", headrace_api::alert::ChannelKind::Webhook, &hook)).await;
    fixture.load("1", 0..1000).await;
    let partition = held(admin).await;
    assert_eq!(partition, server.data_files(fixture.orders)[0].metadata().unwrap().len());
    admin.refused(ProblemKind::Invalid, SetQuota { name: shop(), bytes: Some(0) }).await;

    // Exactly the quota fits, and the write that passes 80% of it is warned of.
    let set = admin.cli.run(&["quota", "set", &(2 * partition).to_string()], 0).await;
    assert_eq!(set.stderr, "");
    fixture.load("2", 0..1000).await;
    let alert = json(&request(&listener, "/hook", 1).await)["alerts"][0].clone();
    assert_eq!(
        (&alert["event"], &alert["quota"]),
        (&"storage-nearly-full".into(), &(2 * partition).into())
    );
    assert_mentions(admin.cli.run(&["quota", "show"], 0).await.stderr, &["storage quota"]);

    files.file("/more.csv", orders_csv(0..2000));
    let run = admin.sync(Dev, &file_job("/more.csv", "1"), State::Failed).await;
    assert_mentions(
        problem_of(&run),
        &["no room for `orders`", "storage quota", "raise the quota"],
    );
    for sql in [
        "INSERT INTO orders PARTITION (dt='1') VALUES (-1, 'more')",
        "CREATE TABLE copied AS SELECT id FROM orders",
        "UPDATE orders SET note = md5(note) WHERE dt = '1'",
    ] {
        assert_mentions(admin.query(Dev, sql).await.unwrap_err(), &["storage quota"]);
    }
    let upload = admin.upload(Dev, "1\n").await;
    let save =
        SaveFile { workspace: shop(), env: Dev, name: "a.csv".into(), upload, confirm: false };
    admin.refused(ProblemKind::TooLarge, save.clone()).await;
    assert_eq!((fixture.partition("1").await, held(admin).await), (orders(0..1000), 2 * partition));
    eventually("the refused files are gone", async || server.data_files(fixture.orders).len() == 2)
        .await;

    let batch = admin.hold_a_batch(Dev).await;
    assert_mentions(
        admin.refused(ProblemKind::TooLarge, publishing(Dev, &batch)).await,
        &["raise the quota"],
    );

    limit(admin, Some(1)).await;
    fixture.load("1", 0..10).await;
    let shrinking = "DELETE FROM orders WHERE dt = '1' AND id > 2; CREATE TABLE blank (n BIGINT);
                     ALTER TABLE orders DROP PARTITION (dt='2')";
    admin.rows(Dev, shrinking).await;
    assert_eq!(admin.rows(Dev, "SELECT id, note FROM orders").await, orders(0..3));
    admin.cli.ok(&["quota", "remove"]).await;
    admin.call(save.clone()).await;
    assert_eq!(held(admin).await, admin.table(Dev, "orders").await.bytes + 2);
    admin.call(publishing(Dev, &batch)).await;
    assert_eq!(admin.rows(Dev, "SELECT * FROM gated").await, ["NULL"]);
    limit(admin, Some(1)).await;
    admin.call(SaveFile { upload: admin.upload(Dev, "2\n").await, confirm: true, ..save }).await;
}

#[tokio::test]
async fn a_stream_waits_for_room_and_then_has_every_change_once() {
    let setup =
        "CREATE TABLE items (id INT PRIMARY KEY, n INT); INSERT INTO items VALUES (1, 0), (2, 0)";
    let streaming = Streaming::start(Engine::Postgres, setup, &["items"]).await;
    let Streaming { admin, source, .. } = &streaming;
    limit(admin, Some(held(admin).await)).await;
    source.execute("INSERT INTO items VALUES (3, 0); UPDATE items SET n = 1 WHERE id = 1").await;
    eventually("it waits", async || streaming.events().await.contains("waits for room")).await;
    source.execute("DELETE FROM items WHERE id = 2").await;
    assert_eq!(streaming.rows("SELECT * FROM items").await, ["1|0", "2|0"]);

    limit(admin, None).await;
    streaming.assert_same(&["items"]).await;
    let consumers = report(admin).await.consumers;
    let stream = consumers.iter().find(|it| it.kind == ConsumerKind::Stream).unwrap();
    assert_eq!((stream.name.as_deref(), stream.amounts.rows_written), (Some("live"), 2 + 3));
    assert_eq!(stream.stored_bytes, held(admin).await);
}
