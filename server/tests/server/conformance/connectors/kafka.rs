//! A Kafka topic of JSON objects.

use async_trait::async_trait;
use serde_json::json;

use super::Format;
use crate::{
    conformance::{Readable, Site, Step, Table},
    kafka::cluster::{Cluster, FETCH},
};

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;

pub struct Kafka(Cluster);

impl Kafka {
    pub async fn open(site: &Site) -> Self {
        let cluster = Cluster::start();
        site.add_source("queue", &cluster.url()).await;
        Self(cluster)
    }
}

#[async_trait(?Send)]
impl Readable for Kafka {
    async fn hold(&self, table: &Table) {
        let lines = String::from_utf8(Format::Jsonl.encode(table)).unwrap();
        let messages = Vec::from_iter(lines.lines().map(|line| json!({"value": line})));
        self.0.create(&table.name, 1);
        messages.chunks(151).for_each(|batch| self.0.produce(&table.name, "lz4", batch.to_vec()));
    }

    fn reader(&self, table: &Table) -> Step {
        let parameter = json!({
            "connector": "kafka",
            "datasource": "queue",
            "table": table.name,
            "column": table.column_names(),
        });
        Step { plugin: "connector", parameter }
    }

    async fn failing_reader(&self, table: &Table) -> (Step, &'static str) {
        // The mock gives a batch for each fetch, and both are first fetched for their types.
        self.0.fail(FETCH, &[0, 0, 0, TOPIC_AUTHORIZATION_FAILED]);
        (self.reader(table), "denies the account access")
    }
}
