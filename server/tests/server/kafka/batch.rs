//! Batch reads of a topic, and the connection.

use headrace_api::{
    Env::Dev,
    connector::{ConnectorReader, FormValue},
    run::State,
    source::PreviewSource,
    sync::Reader,
};
use serde_json::{Value, json};

use super::{PASSWORD, Site, cluster::FETCH, message, sorted};
use crate::support::{assert_mentions, job, problem_of, shop};

/// 2027-01-01 00:00 in UTC.
const NEW_YEAR: i64 = 1_798_761_600_000;
const NOT_LEADER: i16 = 6;

fn reading(topic: &str, settings: Value, table: &str) -> Value {
    let reader = json!({"connector": "kafka", "datasource": "queue", "table": topic, "column": ["*"], "settings": settings});
    job("connector", reader, table, "")
}

impl Site {
    async fn create_for(&self, job: &Value) -> String {
        let ddl = self.admin.cli.stdin(job.to_string()).ok(&["sync", "ddl", "-"]).await;
        self.admin.query(Dev, &ddl).await.unwrap();
        ddl
    }
}

#[tokio::test]
async fn a_topic_is_read_once_through_every_compression_and_a_change_of_leader() {
    let site = Site::open().await;
    site.kafka.create("orders", 3);
    // Enough for two readers, which then meet inside a batch.
    let order = |id: i64| {
        let value = json!({"id": id, "note": format!("東京 {}", id % 7), "price": 0.5 + id as f64});
        json!({"partition": id % 3, "key": format!("k{id}"), "timestamp": NEW_YEAR + id * 1000, "value": value.to_string()})
    };
    for (codec, from) in
        ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(4200))
    {
        site.kafka.produce("orders", codec, (from..from + 4200).map(order));
    }
    let whole = reading("orders", json!({}), "orders");
    let ddl = site.create_for(&whole).await.replace('`', "");
    assert_mentions(
        ddl,
        &["id BIGINT", "note STRING", "price DOUBLE", "kafka_timestamp TIMESTAMP"],
    );

    site.kafka.move_leader("orders", 0, 2);
    site.kafka.fail(FETCH, &[0, NOT_LEADER, 0, 0, 0, 0, 0, 0, NOT_LEADER]);
    site.admin.sync(Dev, &whole, State::Succeeded).await;
    let exact = "note = concat('東京 ', id % 7) AND price = id + 0.5 AND kafka_key = concat('k', id) \
        AND kafka_partition = id % 3 AND kafka_offset * 3 + id % 3 = id \
        AND unix_timestamp(kafka_timestamp) = 1798761600 + id";
    let counts =
        format!("SELECT count(*), count(DISTINCT id), max(id), count_if({exact}) FROM orders");
    assert_eq!(site.rows(&counts).await, ["21000|21000|20999|21000"]);

    let window = json!({"from": "2027-01-01 08:00:10", "until": "2027-01-01T00:00:13Z", "timezone": "Asia/Shanghai"});
    site.admin.sync(Dev, &reading("orders", window, "orders"), State::Succeeded).await;
    assert_eq!(site.rows("SELECT id FROM orders").await, ["10", "11", "12"]);

    site.kafka.produce("orders", "none", [message(1, r#"{"id": "seven"}"#)]);
    let run = site.admin.sync(Dev, &whole, State::Failed).await;
    assert_mentions(format!("{:?}", problem_of(&run)), &["orders, partition 1, offset 7000"]);

    let run = site.admin.sync(Dev, &reading("order", json!({}), "orders"), State::Failed).await;
    assert_mentions(problem_of(&run), &["no topic `order`"]);
}

#[tokio::test]
async fn each_login_works_over_tls_and_only_committed_messages_are_read() {
    let site = Site::open_locked().await;
    site.kafka.create("lines", 1);
    for (how, line) in [("commit", "one"), ("abort", "void"), ("none", "two"), ("commit", "three")]
    {
        site.kafka.produce("lines", how, [message(0, line)]);
    }
    let committed =
        sorted(site.kafka.consume("lines").iter().map(|it| it["value"].as_str().unwrap()));
    assert_eq!(committed, ["one", "three", "two"], "as librdkafka reads them");
    let lines = reading("lines", json!({"format": "text"}), "lines");
    site.create_for(&lines).await;
    site.admin.sync(Dev, &lines, State::Succeeded).await;
    assert_eq!(site.rows("SELECT value FROM lines").await, committed);

    let reader = Reader::Connector(ConnectorReader {
        connector: "kafka".into(),
        source: "queue".into(),
        table: "lines".into(),
        columns: vec!["kafka_offset".into(), "value".into()],
        settings: [("format".into(), FormValue::Text("text".into()))].into(),
        ..ConnectorReader::default()
    });
    let params = Default::default();
    let preview =
        PreviewSource { workspace: shop(), env: Dev, reader, propose: false, params, group: None };
    let preview = site.admin.call(preview).await;
    // The markers of transactions take offsets too.
    assert_eq!(crate::support::lines(preview.rows), ["0|one", "4|two", "5|three"]);

    for (name, password, query, refusal) in [
        ("plain", PASSWORD, "tls=required", None),
        ("scram", PASSWORD, "tls=required&login=scram-sha-256", None),
        ("wrong", "wrong-sesame", "tls=required&login=scram-sha-256", Some("refused the user")),
        ("untrusted", PASSWORD, "login=plain", Some("certificate")),
        ("clear", PASSWORD, "tls=disabled", Some("TLS mode")),
    ] {
        site.add_source(name, &site.locked_url(password, query), &[]).await;
        let printed = site.admin.cli.run(&["source", "test", name], refusal.is_some().into()).await;
        let printed = printed.stdout + &printed.stderr;
        assert_mentions(&printed, &[refusal.unwrap_or("1 broker, 1 topic")]);
        assert!(!printed.contains("sesame"), "{printed}");
    }
    assert!(!site.server.everything_kept().await.contains("sesame"));
}
