//! Fetching partitions' committed messages.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use headrace_api::{Problem, Result};
use kafka_protocol::{
    ResponseError as Code,
    messages::{
        FetchRequest,
        fetch_request::{FetchPartition, FetchTopic},
        fetch_response::PartitionData,
    },
};

use super::{
    Cluster, Partition, RecordBatch, by_topic,
    errors::{Retries, check},
};

/// Shared among all brokers that are asked. Each sends at least one whole batch.
const FETCH_BYTES: usize = 8 << 20;
const LEAST_BYTES: usize = 1 << 20;

pub struct Wanted {
    pub partition: Partition,
    pub offset: i64,
}

#[derive(Default)]
pub struct Fetched {
    /// Without those of aborted transactions. The first may begin before the offset.
    pub batches: Vec<RecordBatch>,
    /// Where the next fetch begins.
    pub next: i64,
    /// How far the partition can be read.
    pub stable: i64,
    /// The partition has no such offset, or no longer.
    pub is_out_of_range: bool,
    /// Why it can be read no further.
    pub damage: Option<Problem>,
}

impl Cluster {
    /// One for each partition. A broker that has nothing yet answers after `wait`.
    pub async fn fetch(
        &mut self,
        wanted: &[Wanted],
        partition_bytes: usize,
        wait: Duration,
    ) -> Result<Vec<Fetched>> {
        let mut retries = Retries::new();
        loop {
            match self.try_fetch(wanted, partition_bytes, wait).await {
                Ok(fetched) => return Ok(fetched),
                Err(problem) => {
                    let partitions = Vec::from_iter(wanted.iter().map(|it| &it.partition));
                    self.recover(&mut retries, problem, &partitions).await?;
                }
            }
        }
    }

    async fn try_fetch(
        &mut self,
        wanted: &[Wanted],
        partition_bytes: usize,
        wait: Duration,
    ) -> Result<Vec<Fetched>> {
        let groups = self.by_leader(wanted.iter().map(|it| (&it.partition, it.offset)));
        let broker_bytes = (FETCH_BYTES / groups.len().max(1)).max(LEAST_BYTES);
        let mut requests = Vec::new();
        for (leader, led) in groups {
            let topics = by_topic(led, |index, offset| {
                FetchPartition::default()
                    .with_partition(index)
                    .with_fetch_offset(offset)
                    .with_partition_max_bytes(partition_bytes as i32)
            });
            let topic = |(name, all)| FetchTopic::default().with_topic(name).with_partitions(all);
            let request = FetchRequest::default()
                .with_max_wait_ms(wait.as_millis() as i32)
                .with_min_bytes(1)
                .with_max_bytes(broker_bytes as i32)
                .with_isolation_level(1)
                .with_topics(topics.into_iter().map(topic).collect());
            requests.push((leader, request));
        }
        let (mut answers, mut throttled) = (HashMap::new(), 0);
        for reply in self.send_all(requests).await {
            let reply = reply?;
            check(reply.error_code, || "a fetch".into())?;
            throttled = throttled.max(reply.throttle_time_ms);
            for topic in reply.responses {
                for data in topic.partitions {
                    let topic = topic.topic.as_str().into();
                    answers.insert(Partition { topic, index: data.partition_index }, data);
                }
            }
        }
        if throttled > 0 {
            let pause = Duration::from_millis(throttled as u64).min(self.control.patience / 2);
            self.control.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        let mut all = Vec::new();
        for it in wanted {
            all.push(match answers.remove(&it.partition) {
                Some(data) => committed(it, data)?,
                // A broker that throttles leaves partitions out.
                None => Fetched { next: it.offset, ..Fetched::default() },
            });
        }
        Ok(all)
    }
}

fn committed(wanted: &Wanted, data: PartitionData) -> Result<Fetched> {
    let mut fetched =
        Fetched { next: wanted.offset, stable: data.last_stable_offset, ..Fetched::default() };
    if data.error_code == Code::OffsetOutOfRange.code() {
        return Ok(Fetched { is_out_of_range: true, ..fetched });
    }
    check(data.error_code, || wanted.partition.to_string())?;
    let mut aborted = data.aborted_transactions.unwrap_or_default();
    aborted.sort_by_key(|it| std::cmp::Reverse(it.first_offset));
    let (mut aborting, mut records) = (HashSet::new(), data.records.unwrap_or_default());
    while let Some(batch) = RecordBatch::cut(&mut records).transpose() {
        let batch = match batch {
            Ok(batch) => batch,
            Err(problem) => {
                fetched.damage = Some(problem);
                break;
            }
        };
        while let Some(begun) = aborted.pop_if(|it| it.first_offset < batch.end()) {
            aborting.insert(begun.producer_id.0);
        }
        fetched.next = fetched.next.max(batch.end());
        match batch.transaction_of() {
            Some(producer) if batch.is_marker() => {
                if batch.is_abort_marker() {
                    aborting.remove(&producer);
                }
            }
            Some(producer) if aborting.contains(&producer) => {}
            _ if batch.is_marker() => {}
            _ => fetched.batches.push(batch),
        }
    }
    Ok(fetched)
}
