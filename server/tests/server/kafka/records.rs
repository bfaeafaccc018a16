//! Streams of Canal's and Debezium's change records.

use serde_json::{Value, json};

use super::{Site, message};
use crate::support::assert_mentions;

fn canal(table: &str, action: &str, data: Value, old: Value) -> Value {
    let types = json!({"id": "bigint(20) unsigned", "price": "decimal(10,2)", "at": "datetime", "blob": "varbinary(8)", "late": "int(11)"});
    let record = json!({
        "database": "shop", "table": table, "type": action, "isDdl": action == "TRUNCATE",
        "pkNames": ["id"], "mysqlType": types, "data": data, "old": old, "es": 1, "ts": 2,
    });
    message(0, record)
}

#[tokio::test]
async fn canal_records_of_tables_that_share_a_topic_give_each_its_state() {
    let site = Site::open().await;
    site.kafka.create("canal", 1);
    let item = |id: u64, price: &str| json!({"id": id.to_string(), "price": price, "at": "2027-01-02 03:04:05", "blob": "\u{0}ÿ"});
    let insert = |table, rows| canal(table, "INSERT", rows, Value::Null);
    let backlog = [
        insert("items", json!([item(7, "7.00")])),
        insert("users", json!([{"id": "1"}])),
        canal("items", "TRUNCATE", Value::Null, Value::Null),
        insert("items", json!([item(1, "1.10"), item(2, "2.20"), item(u64::MAX, "-0.01")])),
        canal("items", "DELETE", json!([item(2, "2.20")]), Value::Null),
    ];
    site.kafka.produce("canal", "snappy", backlog);
    let create = "stream create live --source queue --set format=canal --tables";
    assert_mentions(
        site.refused(&format!("{create} canal")).await,
        &["both", "`canal.shop.items`"],
    );
    site.run(&format!("{create} canal.items,canal.shop.users --rename canal.shop.users=users"))
        .await;
    site.wait().await;
    assert_eq!(
        site.rows("SELECT id, price, at, hex(blob) FROM items").await,
        ["18446744073709551615|-0.01|2027-01-02 03:04:05|00FF", "1|1.10|2027-01-02 03:04:05|00FF"]
    );

    let mut moved = item(3, "1.25");
    moved["late"] = "5".into();
    let update = canal("items", "UPDATE", json!([moved]), json!([{"id": "1", "price": "1.10"}]));
    let users = [
        canal("users", "TRUNCATE", Value::Null, Value::Null),
        insert("users", json!([{"id": "2"}])),
    ];
    site.kafka.produce("canal", "none", [update].into_iter().chain(users));
    site.wait().await;
    let items = "SELECT id, price, late FROM items";
    assert_eq!(site.rows(items).await, ["18446744073709551615|-0.01|NULL", "3|1.25|5"]);
    let log = "SELECT id, price, new_dts_sync_before_flag FROM items_log WHERE new_dts_sync_record_id > 0";
    assert_eq!(site.rows(log).await, ["1|1.10|Y", "3|1.25|N"]);
    assert_eq!(site.rows("SELECT id FROM users").await, ["2"]);

    let delete = canal("items", "DELETE", json!([item(3, "1.25")]), Value::Null);
    site.kafka.produce("canal", "none", [message(0, "{}"), delete]);
    assert_mentions(site.stopped("items").await, &["offset 8 of partition 0", "skip_unreadable"]);
    site.stopped("users").await;
    site.kafka.expire("canal", 0, 5);
    site.run("stream update live --set skip_unreadable=true").await;
    site.run("stream resync live").await;
    site.wait().await;
    assert_eq!(site.rows(items).await, ["18446744073709551615|-0.01|NULL"]);
    assert_eq!(site.rows("SELECT id FROM users").await, ["2"]);
}

fn debezium(op: &str, id: u32, before: Value, after: Value) -> Value {
    let named = |field, kind, name| json!({"field": field, "type": kind, "name": name});
    let fields = json!([
        {"field": "id", "type": "int32"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": {"scale": "2", "connect.decimal.precision": "10"}},
        named("day", "int32", "io.debezium.time.Date"),
        named("at", "int64", "io.debezium.time.MicroTimestamp"),
        named("took", "int64", "io.debezium.time.MicroTime"),
        named("seen", "string", "io.debezium.time.ZonedTimestamp"),
        {"field": "body", "type": "string"},
        {"field": "tags", "type": "array", "items": {"type": "string"}},
        {"field": "sizes", "type": "array", "items": {"type": "int32"}},
    ]);
    let part = |field| json!({"field": field, "type": "struct", "fields": fields});
    let source =
        json!({"connector": "postgresql", "db": "shop", "schema": "public", "table": "items"});
    let value = json!({
        "schema": {"type": "struct", "fields": [part("before"), part("after")]},
        "payload": {"op": op, "before": before, "after": after, "source": source},
    });
    let key = json!({"schema": {"type": "struct", "fields": [fields[0]]}, "payload": {"id": id}});
    json!({"key": key.to_string(), "value": value.to_string()})
}

#[tokio::test]
async fn debezium_records_are_decoded_by_their_schema_and_completed_from_the_warehouse() {
    let site = Site::open().await;
    site.kafka.create("pg.public.items", 2);
    // 0x3039 is 12345, and 0xcfc7 its negative.
    let item = |id: u32, price: &str, body: &str| json!({"id": id, "price": price, "day": 20819, "at": -1, "took": -90_061_000_001i64, "seen": "2027-01-01T08:00:00+08:00", "body": body, "tags": ["a"], "sizes": [7]});
    let new = |op, id| debezium(op, id, Value::Null, item(id, "MDk=", "long"));
    site.kafka.produce("pg.public.items", "none", [new("r", 1), new("r", 2), new("c", 3)]);
    site.run("stream create live --source queue --set format=debezium --tables pg.public.items --rename pg.public.items=items").await;
    site.wait().await;
    assert_eq!(
        site.rows("SELECT * FROM items WHERE id = 1").await,
        [
            r#"1|123.45|2027-01-01|1969-12-31 23:59:59.999999|-25:01:01.000001|2027-01-01 00:00:00|long|["a"]|[7]"#
        ]
    );

    let delete = |id| debezium("d", id, json!({"id": id, "body": ""}), Value::Null);
    let tombstone = |id| json!({"key": delete(id)["key"], "value": null});
    let unavailable = "__debezium_unavailable_value";
    let mut after = item(1, "z8c=", unavailable);
    (after["tags"], after["sizes"]) = (json!([unavailable]), json!(unavailable.as_bytes()));
    let update = debezium("u", 1, Value::Null, after);
    // Debezium may send a change twice.
    site.kafka.produce(
        "pg.public.items",
        "none",
        [update, delete(2), tombstone(2), new("c", 3), delete(9)],
    );
    site.wait().await;
    let items = "SELECT id, price, body, tags, sizes FROM items";
    let state = [r#"1|-123.45|long|["a"]|[7]"#, r#"3|123.45|long|["a"]|[7]"#];
    assert_eq!(site.rows(items).await, state);
    let old = "SELECT id, price, body FROM items_log WHERE new_dts_sync_before_flag = 'Y'";
    assert_eq!(site.rows(old).await, ["1|123.45|long", "2|123.45|long", "9|NULL|NULL"]);

    // Retention takes a deletion that is unread, and leaves its tombstone.
    site.run("stream pause live").await;
    site.kafka.produce("pg.public.items", "none", [delete(3)]);
    let written = site.kafka.consume("pg.public.items");
    let deletion = written.iter().find(|it| it["value"] == delete(3)["value"]).unwrap();
    let partition = deletion["partition"].as_u64().unwrap() as u32;
    let end = written.iter().filter(|it| it["partition"] == partition).count();
    site.kafka.produce("pg.public.items", "none", [tombstone(3)]);
    site.kafka.expire("pg.public.items", partition, end as u64);
    site.run("stream resume live").await;
    site.stopped("items").await;
    site.run("stream resync live").await;
    site.wait().await;
    assert_eq!(site.rows(items).await, state[..1]);
}
