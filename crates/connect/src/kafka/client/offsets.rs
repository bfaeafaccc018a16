//! Where partitions begin and end.

use std::collections::HashMap;

use headrace_api::Result;
use kafka_protocol::messages::{
    BrokerId, ListOffsetsRequest,
    list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
};

use super::{
    Cluster, Partition, by_topic,
    errors::{Retries, check, garbled},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bound {
    Start,
    /// Where the first open transaction begins, or else the end.
    Stable,
    End,
    /// The first message whose timestamp is at least this, in milliseconds. -1 if none is known.
    Time(i64),
}

impl Cluster {
    /// One for each partition, whose topics have been looked up.
    pub async fn offsets(&mut self, partitions: &[Partition], bound: Bound) -> Result<Vec<i64>> {
        let mut retries = Retries::new();
        loop {
            match self.list_offsets(partitions, bound).await {
                Ok(offsets) => return Ok(offsets),
                Err(problem) => {
                    self.recover(&mut retries, problem, &Vec::from_iter(partitions)).await?;
                }
            }
        }
    }

    async fn list_offsets(&mut self, partitions: &[Partition], bound: Bound) -> Result<Vec<i64>> {
        let timestamp = match bound {
            Bound::Start => -2,
            Bound::Stable | Bound::End => -1,
            Bound::Time(time) => time.max(0),
        };
        let mut requests = Vec::new();
        for (leader, led) in self.by_leader(partitions.iter().map(|it| (it, ()))) {
            let topics = by_topic(led, |index, ()| {
                ListOffsetsPartition::default()
                    .with_partition_index(index)
                    .with_timestamp(timestamp)
            });
            let topic =
                |(name, all)| ListOffsetsTopic::default().with_name(name).with_partitions(all);
            let request = ListOffsetsRequest::default()
                .with_replica_id(BrokerId(-1))
                .with_isolation_level((bound != Bound::End).into())
                .with_topics(topics.into_iter().map(topic).collect());
            requests.push((leader, request));
        }
        let mut found = HashMap::new();
        for reply in self.send_all(requests).await {
            for topic in reply?.topics {
                for it in topic.partitions {
                    let partition =
                        Partition { topic: topic.name.as_str().into(), index: it.partition_index };
                    check(it.error_code, || partition.to_string())?;
                    found.insert(partition, it.offset);
                }
            }
        }
        partitions.iter().map(|it| found.get(it).copied().ok_or_else(garbled)).collect()
    }
}
