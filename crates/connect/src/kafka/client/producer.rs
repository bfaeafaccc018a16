//! Writing messages in transactions.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem::take,
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use headrace_api::{Result, problem::OrInternal};
use kafka_protocol::{
    ResponseError as Code,
    messages::{
        AddPartitionsToTxnRequest, EndTxnRequest, FindCoordinatorRequest, InitProducerIdRequest,
        ProduceRequest, ProducerId, TransactionalId,
        add_partitions_to_txn_request::AddPartitionsToTxnTopic,
        produce_request::{PartitionProduceData, TopicProduceData},
    },
    records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType},
};

use super::{
    Cluster, Partition, by_topic,
    dialer::ANY,
    errors::{Retries, check, garbled},
    request::Request,
    text,
};
use crate::kafka::settings::Endpoint;

/// After this, the broker aborts a transaction whose producer has died, and readers go on.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
/// Well below the 1 MB that a topic takes unless it is told otherwise.
const BATCH_BYTES: usize = 512 << 10;
const HELD_BYTES: usize = 8 << 20;
/// About what a message takes in a batch besides its key and value.
const MESSAGE_BYTES: usize = 16;

pub struct Outgoing {
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
}

#[derive(Default)]
struct Held {
    messages: Vec<Outgoing>,
    bytes: usize,
}

/// After an error it is spent, and the next one of its name aborts what it has left open.
pub struct Producer {
    pub cluster: Cluster,
    name: TransactionalId,
    id: ProducerId,
    epoch: i16,
    coordinator: Option<i32>,
    held: BTreeMap<Partition, Held>,
    held_bytes: usize,
    /// Those of the open transaction.
    joined: HashSet<Partition>,
    sequences: HashMap<Partition, i32>,
}

impl Producer {
    /// Shuts out every earlier producer of this name, and settles its last transaction.
    pub async fn start(cluster: Cluster, name: &str) -> Result<Self> {
        let (held, joined, sequences) = Default::default();
        let (name, id) = (TransactionalId(text(name)), ProducerId(-1));
        let mut producer = Self {
            cluster,
            name,
            id,
            epoch: -1,
            coordinator: None,
            held,
            held_bytes: 0,
            joined,
            sequences,
        };
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(producer.name.clone()))
            .with_transaction_timeout_ms(TRANSACTION_TIMEOUT.as_millis() as i32);
        let reply = producer.coordinate(request, |reply| reply.error_code).await?;
        Ok(Self { id: reply.producer_id, epoch: reply.producer_epoch, ..producer })
    }

    /// Adds a message to the open transaction, or opens one.
    pub async fn write(&mut self, partition: &Partition, message: Outgoing) -> Result<()> {
        let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let bytes = size(&message.key) + size(&message.value) + MESSAGE_BYTES;
        let is_full = self.held.get(partition).is_some_and(|it| it.bytes + bytes > BATCH_BYTES);
        if is_full || self.held_bytes >= HELD_BYTES {
            self.flush().await?;
        }
        let held = self.held.entry(partition.clone()).or_default();
        held.messages.push(message);
        held.bytes += bytes;
        self.held_bytes += bytes;
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.flush().await?;
        if take(&mut self.joined).is_empty() {
            return Ok(());
        }
        let request = EndTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(true);
        self.coordinate(request, |reply| reply.error_code).await.map(drop)
    }

    async fn flush(&mut self) -> Result<()> {
        self.join().await?;
        self.held_bytes = 0;
        let mut unsent = BTreeMap::new();
        for (partition, held) in take(&mut self.held) {
            unsent.insert(partition.clone(), self.encode(partition, held.messages)?);
        }
        // A batch that is sent again has the same sequence numbers, so the broker keeps one.
        let mut retries = Retries::new();
        while !unsent.is_empty() {
            if let Err(problem) = self.produce(&mut unsent).await {
                self.cluster.recover(&mut retries, problem, &Vec::from_iter(unsent.keys())).await?;
            }
        }
        Ok(())
    }

    async fn join(&mut self) -> Result<()> {
        let new = self.held.keys().filter(|&it| self.joined.insert(it.clone()));
        let topics = by_topic(new.map(|it| (it, ())), |index, ()| index);
        if topics.is_empty() {
            return Ok(());
        }
        let topic =
            |(name, all)| AddPartitionsToTxnTopic::default().with_name(name).with_partitions(all);
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(topics.into_iter().map(topic).collect());
        let joining = self.coordinate(request, |reply| {
            let results = reply.results_by_topic_v3_and_below.iter();
            let codes = results.flat_map(|it| &it.results_by_partition);
            let mut codes = codes.map(|it| it.partition_error_code);
            codes.find(|it| ![0, Code::OperationNotAttempted.code()].contains(it)).unwrap_or(0)
        });
        joining.await.map(drop)
    }

    fn encode(&mut self, partition: Partition, messages: Vec<Outgoing>) -> Result<Bytes> {
        let next = self.sequences.entry(partition).or_default();
        let (first, timestamp) = (*next, chrono::Utc::now().timestamp_millis());
        *next = first.wrapping_add(messages.len() as i32) & i32::MAX;
        let record = |(Outgoing { key, value }, offset): (Outgoing, i32)| Record {
            transactional: true,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: -1,
            producer_id: self.id.0,
            producer_epoch: self.epoch,
            timestamp_type: TimestampType::Creation,
            offset: offset.into(),
            sequence: first.wrapping_add(offset),
            timestamp,
            key,
            value,
            headers: Default::default(),
        };
        let records = Vec::from_iter(messages.into_iter().zip(0..).map(record));
        let (mut batch, compression) = (BytesMut::new(), Compression::Snappy);
        let options = RecordEncodeOptions { version: 2, compression };
        RecordBatchEncoder::encode(&mut batch, &records, &options).or_internal()?;
        Ok(batch.freeze())
    }

    /// Removes the batches that are stored.
    async fn produce(&mut self, unsent: &mut BTreeMap<Partition, Bytes>) -> Result<()> {
        let mut requests = Vec::new();
        for (leader, led) in self.cluster.by_leader(unsent.iter()) {
            let topics = by_topic(led, |index, batch: &Bytes| {
                PartitionProduceData::default().with_index(index).with_records(Some(batch.clone()))
            });
            let topic =
                |(name, all)| TopicProduceData::default().with_name(name).with_partition_data(all);
            let request = ProduceRequest::default()
                .with_transactional_id(Some(self.name.clone()))
                .with_acks(-1)
                .with_timeout_ms(WRITE_TIMEOUT.as_millis() as i32)
                .with_topic_data(topics.into_iter().map(topic).collect());
            requests.push((leader, request));
        }
        let mut outcome = Ok(());
        for reply in self.cluster.send_all(requests).await {
            for topic in reply?.responses {
                for it in topic.partition_responses {
                    let partition =
                        Partition { topic: topic.name.as_str().into(), index: it.index };
                    match it.error_code {
                        code if code == 0 || code == Code::DuplicateSequenceNumber.code() => {
                            unsent.remove(&partition);
                        }
                        code => outcome = outcome.and(check(code, || partition.to_string())),
                    }
                }
            }
        }
        outcome.and(if unsent.is_empty() { Ok(()) } else { Err(garbled()) })
    }

    /// Asks the broker that keeps this producer's transactions, wherever that is by now.
    async fn coordinate<R: Request + Clone>(
        &mut self,
        request: R,
        code: fn(&R::Response) -> i16,
    ) -> Result<R::Response> {
        let mut retries = Retries::new();
        loop {
            let problem = match self.ask_coordinator(request.clone()).await {
                Ok(reply) => match check(code(&reply), || self.subject()) {
                    Ok(()) => return Ok(reply),
                    Err(problem) if is_shut_out(code(&reply)) => return Err(problem),
                    Err(problem) => problem,
                },
                Err(problem) => problem,
            };
            self.coordinator = None;
            retries.after(problem, &self.cluster.control).await?;
        }
    }

    async fn ask_coordinator<R: Request>(&mut self, request: R) -> Result<R::Response> {
        let node = match self.coordinator {
            Some(node) => node,
            None => {
                let find = FindCoordinatorRequest::default().with_key(self.name.0.clone());
                let found = self.cluster.send(ANY, find.with_key_type(1)).await?;
                check(found.error_code, || self.subject())?;
                let (host, port) = (found.host.to_string(), found.port as u16);
                let at = Endpoint { host, port };
                self.cluster.endpoints.insert(found.node_id.0, at);
                *self.coordinator.insert(found.node_id.0)
            }
        };
        self.cluster.send(node, request).await
    }

    fn subject(&self) -> String {
        format!("the transactional id `{}` or its topics", self.name.as_str())
    }
}

fn is_shut_out(code: i16) -> bool {
    [
        Code::ProducerFenced,
        Code::InvalidProducerEpoch,
        Code::InvalidProducerIdMapping,
        Code::InvalidTxnState,
    ]
    .iter()
    .any(|it| it.code() == code)
}
