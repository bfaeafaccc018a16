//! A thin Kafka client on kafka-protocol's messages. It joins no consumer group: whoever reads
//! keeps the offsets.

mod batches;
mod broker;
mod cluster;
mod create;
mod dialer;
mod errors;
mod fetch;
mod offsets;
mod producer;
mod request;
mod sign_in;
mod spans;

pub use batches::{Message, Messages, RecordBatch};
pub use cluster::{Cluster, Partition, Topic};
pub use fetch::{Fetched, Wanted};
use kafka_protocol::{messages::TopicName, protocol::StrBytes};
pub use offsets::Bound;
pub use producer::{Outgoing, Producer};
pub use spans::{Span, SpanReader};

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}

fn topic_name(name: &str) -> TopicName {
    TopicName(text(name))
}

/// Requests list partitions under their topics.
fn by_topic<'a, T: 'a, P>(
    items: impl IntoIterator<Item = (&'a Partition, T)>,
    describe: impl Fn(i32, T) -> P,
) -> Vec<(TopicName, Vec<P>)> {
    let mut topics = std::collections::BTreeMap::<&str, Vec<P>>::new();
    for (partition, item) in items {
        topics.entry(&partition.topic).or_default().push(describe(partition.index, item));
    }
    topics.into_iter().map(|(name, partitions)| (topic_name(name), partitions)).collect()
}
