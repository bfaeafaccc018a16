//! Vacuum removes what nobody can ask for any more, and nothing else.

use std::{
    fs::File,
    time::{Duration, SystemTime},
};

use headrace_api::{Env::Dev, Uuid, run::State};
use headrace_testkit::eventually;

use super::{held::Held, ids_by_python, joined, restart};
use crate::{
    history::{past::pass_days, undo},
    support::{STALLED_IDS, Server, Shop, Store, orders},
};

on_both_stores!(restored_files_stay_while_replaced_ones_and_dropped_tables_go);

async fn restored_files_stay_while_replaced_ones_and_dropped_tables_go(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, orders: id, .. } = &fixture;
    fixture.load("1", 0..2).await;
    let first = server.data_files(*id);
    fixture.load("1", 5..6).await;
    admin.call(undo("orders", 2)).await;
    let brief = admin.create_table("CREATE TABLE brief (id BIGINT)").await.id;
    admin.rows(Dev, "INSERT INTO brief VALUES (1); DROP TABLE brief").await;
    pass_days(server, 9).await;
    eventually("the replaced file and the dropped table are gone", async || {
        server.data_files(*id) == first && !server.table_folder(brief).exists()
    })
    .await;
    assert_eq!(fixture.partition("1").await, orders(0..2));
    assert_eq!(ids_by_python(server, *id, &[]).await, [joined(0..2)]);
    assert_eq!(admin.operations("orders").await.len(), 4, "its versions stay listed");
}

#[tokio::test]
async fn a_reader_and_an_uncommitted_write_outlast_a_vacuum() {
    let mut fixture = Shop::open(Store::Sqlite).await;
    fixture.load("1", 100..101).await;
    fixture.load("1", 0..30).await;
    restart(&mut fixture).await;
    let Shop { server, admin, orders: id, .. } = &fixture;
    let [garbage, being_read] = server.data_files(*id).try_into().unwrap();
    pass_days(server, 2).await;
    let mut held = Held::default();
    let reader = held.copy(&fixture, "1", "copy").await;
    let (writer, gate) = fixture.overwrite_halfway("2").await;
    fixture.load("1", 200..201).await;
    pass_days(server, 7).await;
    eventually("vacuum has run", async || !server.data_files(*id).contains(&garbage)).await;
    assert!(being_read.exists(), "a job that began within the seven days may still need it");

    drop(held);
    gate.release();
    admin.ends_as(&writer, State::Succeeded).await;
    admin.ends_as(&reader, State::Succeeded).await;
    assert_eq!(fixture.partition("copy").await, orders(0..30));
    let count = admin.rows(Dev, "SELECT count(*) FROM orders WHERE dt = '2'").await;
    assert_eq!(count, [STALLED_IDS.len().to_string()]);
}

#[tokio::test]
async fn a_file_that_nothing_knows_of_goes_once_it_is_old() {
    let mut fixture = Shop::on(Server::on_disk(Store::Sqlite).await).await;
    fixture.load("1", 0..2).await;
    let Shop { server, orders: id, .. } = &mut fixture;
    server.kill();
    let [live] = server.data_files(*id).try_into().unwrap();
    let [young, old] =
        [1, 2].map(|job| live.with_file_name(format!("{}-0.parquet", Uuid::from_u128(job))));
    File::create(&young).unwrap();
    for path in [&old, &live] {
        let file = File::options().create(true).append(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(9 * 24 * 60 * 60)).unwrap();
    }
    server.start_again().await;
    eventually("the old one is gone", async || !old.exists()).await;
    assert_eq!(server.data_files(*id), [young, live]);
}
