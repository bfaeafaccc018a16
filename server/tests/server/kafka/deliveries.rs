//! A database's changes out to Kafka.

use headrace_api::Env::Dev;
use headrace_testkit::eventually;
use serde_json::{Value, json};

use super::{
    Site,
    cluster::{END_TRANSACTION, PRODUCE},
    sorted,
};
use crate::streams::support::{Engine, Source};

const COORDINATOR_LOADING: i16 = 14;
const NOT_ENOUGH_REPLICAS: i16 = 19;

async fn database(site: &Site, setup: &str) -> Source {
    let source = Source::start(Engine::Mysql).await;
    source.execute(setup).await;
    site.admin.add_source(Dev, "database", &source.url()).await;
    source
}

#[tokio::test]
async fn no_record_is_doubled_by_a_kill_in_the_midst_of_a_transaction() {
    let mut site = Site::open_locked().await;
    let setup = "CREATE TABLE items (id INT PRIMARY KEY, price DECIMAL(6,2)); INSERT INTO items VALUES (1, 1.5), (22, NULL)";
    let source = database(&site, setup).await;
    site.kafka.fail(PRODUCE, &[NOT_ENOUGH_REPLICAS]);
    site.run("stream create live --source database --tables items --deliver-to queue").await;
    site.wait().await;

    site.kafka.fail(END_TRANSACTION, &[COORDINATOR_LOADING; 100]);
    let changes = "BEGIN; UPDATE items SET price = 2 WHERE id = 1; UPDATE items SET id = 333 WHERE id = 22; INSERT INTO items VALUES (4444, 4); COMMIT";
    source.execute(changes).await;
    eventually("the changes are written", async || site.kafka.written("items") == 7).await;
    assert_eq!(site.kafka.consume("items").len(), 2, "they are not committed");
    site.server.kill();
    site.kafka.stop_failing(END_TRANSACTION);
    site.restart().await;
    site.wait().await;
    site.restart().await;
    source.execute("DELETE FROM items WHERE id = 1").await;
    site.wait().await;

    let messages = site.kafka.consume("items");
    let changes_of = |id: u32| {
        let key = json!({"id": id}).to_string();
        let own = messages.iter().filter(|it| it["key"] == key);
        Vec::from_iter(own.map(|it| match it["value"].as_str() {
            None => "tombstone".into(),
            Some(record) => {
                let record: Value = serde_json::from_str(record).unwrap();
                format!(
                    "{} {} {}",
                    record["op"], record["before"]["price"], record["after"]["price"]
                )
                .replace('"', "")
            }
        }))
    };
    assert_eq!(changes_of(1), ["r null 1.50", "u 1.50 2.00", "d 2.00 null", "tombstone"]);
    assert_eq!(changes_of(22), ["r null null", "d null null", "tombstone"]);
    assert_eq!(
        (changes_of(333), changes_of(4444)),
        (vec!["c null null".into()], vec!["c null 4.00".into()])
    );
    assert_eq!(messages.len(), 9);

    site.kafka.create("twin", 3);
    site.kafka.produce("twin", "none", messages.iter().map(|it| json!({"key": it["key"]})));
    let places = |messages: &[Value]| {
        sorted(messages.iter().map(|it| format!("{} {}", it["key"], it["partition"])))
    };
    assert_eq!(places(&messages), places(&site.kafka.consume("twin")), "librdkafka's partitions");
}

#[tokio::test]
async fn canal_records_out_and_in_again_give_the_sources_values() {
    let site = Site::open().await;
    let setup = "CREATE TABLE items (id BIGINT PRIMARY KEY, note TEXT, price DECIMAL(30,4), raw BLOB, day DATE, at DATETIME(6), ratio DOUBLE); \
        INSERT INTO items VALUES (9007199254740993, '東京 \"🌊\"', -99999999999999999999999999.9999, x'00ff80', '1000-01-01', '2027-01-02 03:04:05.000006', 0.1), \
        (1, '', NULL, NULL, NULL, NULL, NULL), (2, 'gone', 1, '', NULL, NULL, NULL)";
    let source = database(&site, setup).await;
    site.kafka.create("cdc-items", 3);
    site.kafka.create("headrace-positions", 1);
    site.run("stream create live --source database --tables items").await;
    site.run("stream deliver live --to queue --set format=canal --set topic=cdc-{table}").await;
    source.execute("UPDATE items SET note = NULL, price = 1.0001 WHERE id = 1; DELETE FROM items WHERE id = 2").await;
    site.wait().await;
    site.run("stream create back --source queue --set format=canal --tables cdc-items").await;
    site.run("stream wait back --timeout 50").await;
    let values = "SELECT id, note, price, hex(raw), day, at, ratio FROM";
    assert_eq!(
        site.rows(&format!("{values} cdc_items")).await,
        source.rows(&format!("{values} items")).await
    );
}
