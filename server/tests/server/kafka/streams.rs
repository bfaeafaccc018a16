//! A stream of JSON messages.

use serde_json::json;

use super::{Site, cluster::FETCH, message, sorted};
use crate::support::assert_mentions;

#[tokio::test]
async fn each_message_lands_once_through_kills_new_fields_and_retention() {
    let mut site = Site::open().await;
    site.kafka.create("shop.clicks", 3);
    let clicks = |ids: std::ops::Range<u32>| {
        ids.map(|id| message(id % 3, json!({"id": id, "n": id, "secret": 1})))
    };
    site.kafka.produce("shop.clicks", "lz4", clicks(0..300));
    site.run("stream create live --source queue --tables shop.clicks --exclude shop.clicks.secret")
        .await;
    site.wait().await;
    assert_eq!(site.rows("SELECT id FROM clicks").await, sorted(0..300));

    site.kafka.produce("shop.clicks", "zstd", clicks(300..600));
    site.restart().await;
    site.kafka.produce("shop.clicks", "commit", clicks(600..900));
    site.wait().await;
    site.kafka.move_leader("shop.clicks", 0, 3);
    site.kafka.move_leader("shop.clicks", 2, 1);
    site.kafka.fail(FETCH, &[6, 7]);
    let odd = [
        r#"{"id": 900, "n": 0.5, "tags": ["a"]}"#,
        r#"{"id": 901, "n": null, "tags": "b"}"#,
        "<xml/>",
    ];
    site.kafka.produce("shop.clicks", "none", odd.map(|it| message(0, it)));
    site.wait().await;
    let all = "SELECT id FROM clicks WHERE id IS NOT NULL";
    assert_eq!(site.rows(all).await, sorted(0..902));
    assert_eq!(
        site.rows("SELECT count(*) FROM clicks_log WHERE new_dts_sync_record_id > 0").await,
        ["603"]
    );
    let late = "SELECT id, n * 2 = 1, tags, cast(kafka_unreadable AS STRING) FROM clicks WHERE nvl(id, 999) >= 899";
    assert_eq!(
        site.rows(late).await,
        [
            "899|false|NULL|NULL",
            r#"900|true|["a"]|NULL"#,
            "901|NULL|b|NULL",
            "NULL|NULL|NULL|<xml/>"
        ]
    );
    assert!(!site.run("sql DESC\tclicks").await.contains("secret"));
    assert_mentions(site.refused("stream verify live").await, &["no state to compare"]);

    // Retention takes all of partition 1 that was read, and id 1000, which was not.
    site.run("stream pause live").await;
    site.kafka.produce("shop.clicks", "none", clicks(1000..1003));
    site.kafka.produce("shop.clicks", "none", clicks(1003..1006));
    site.kafka.expire("shop.clicks", 1, 302);
    site.run("stream resume live").await;
    assert_mentions(site.stopped("clicks").await, &["offset 301 of partition 1", "retention"]);
    site.run("stream resync live --tables clicks").await;
    site.wait().await;
    let kept = sorted((0..902).chain(1001..1006));
    assert_eq!(site.rows(all).await, kept, "a resync keeps the rows that Kafka has forgotten");
    assert_eq!(
        site.rows("SELECT count(*) FROM clicks_log WHERE new_dts_sync_record_id > 0").await,
        ["608"]
    );

    site.kafka.delete("shop.clicks");
    site.kafka.create("shop.clicks", 1);
    assert_mentions(site.stopped("clicks").await, &["`shop.clicks`"]);
    site.kafka.produce("shop.clicks", "gzip", [message(0, json!({"id": 2000}))]);
    site.run("stream resync live --tables clicks").await;
    site.wait().await;
    assert_eq!(site.rows(all).await, sorted(kept.into_iter().chain(["2000".into()])));
}

#[tokio::test]
async fn changes_only_leaves_out_what_the_topic_had() {
    let site = Site::open().await;
    site.kafka.create("clicks", 2);
    site.kafka.produce("clicks", "none", [message(0, r#"{"id": 1}"#)]);
    assert_mentions(
        site.refused("stream create live --source queue --tables click").await,
        &["no topic `click`", "`clicks`"],
    );
    site.run("stream create live --source queue --tables clicks --changes-only").await;
    site.wait().await;
    site.kafka.produce("clicks", "none", [message(0, r#"{"id": 2}"#), message(1, r#"{"id": 3}"#)]);
    site.wait().await;
    assert_eq!(
        site.rows("SELECT id, kafka_partition, kafka_offset FROM clicks").await,
        ["2|0|1", "3|1|0"]
    );
}
