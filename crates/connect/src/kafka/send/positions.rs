//! How far each table is, kept in a compacted topic and written in its messages' transaction.

use std::collections::HashMap;

use headrace_api::{Problem, Result, Uuid, problem::OrInternal};
use serde::{Deserialize, Serialize};

use crate::kafka::{
    client::{Bound, Cluster, Outgoing, Partition, Producer, Topic},
    read::visit,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A topic that was made anew starts from the base again.
    pub topic_id: Uuid,
    /// The end of the last parcel that is there whole.
    pub whole: Option<i64>,
    /// The last record id that is there.
    pub record: i64,
    /// How many rows are there of a base that isn't whole, whose record id is `record`.
    pub base_rows: u64,
}

pub struct Positions {
    partition: Partition,
    by_key: HashMap<String, Position>,
    unsaved: Vec<String>,
}

impl Positions {
    /// It waits for every open transaction, so that it misses none that may yet commit.
    pub async fn load(cluster: &mut Cluster, name: &str) -> Result<Self> {
        cluster.look_up(&[name]).await?;
        let topic = cluster.ensure_topic(name, true).await?;
        check_kept(cluster, name).await?;
        let mut spans = cluster.spans(&topic, Bound::End).await?;
        spans.truncate(1);
        let mut by_key = HashMap::new();
        visit(cluster, spans, |_, message| {
            let key = String::from_utf8_lossy(message.key.unwrap_or_default()).into_owned();
            match message.value.and_then(|json| serde_json::from_slice(json).ok()) {
                Some(position) => by_key.insert(key, position),
                None => by_key.remove(&key),
            };
            true
        })
        .await?;
        Ok(Self {
            partition: Partition { topic: topic.name, index: 0 },
            by_key,
            unsaved: Vec::new(),
        })
    }

    pub fn get(&self, key: &str, topic: &Topic) -> Position {
        let stored = self.by_key.get(key).filter(|it| topic.is(it.topic_id));
        Position { topic_id: topic.id, ..stored.cloned().unwrap_or_default() }
    }

    pub fn set(&mut self, key: &str, position: Position) {
        self.by_key.insert(key.into(), position);
        self.unsaved.push(key.into());
    }

    pub async fn commit(&mut self, producer: &mut Producer) -> Result<()> {
        for key in std::mem::take(&mut self.unsaved) {
            let value = serde_json::to_vec(&self.by_key[&key]).or_internal()?;
            let message = Outgoing { key: Some(key.into()), value: Some(value.into()) };
            producer.write(&self.partition, message).await?;
        }
        producer.commit().await
    }
}

pub async fn check_kept(cluster: &mut Cluster, name: &str) -> Result<()> {
    if !cluster.expires(name).await? {
        return Ok(());
    }
    Err(Problem::invalid(format!("Retention would remove the positions in the topic `{name}`."))
        .fix("Set its `cleanup.policy` to `compact`."))
}
