//! The requests that this client sends. kafka-protocol pairs them with answers only for brokers.

use std::ops::RangeInclusive;

use kafka_protocol::{
    messages::*,
    protocol::{Decodable, Encodable, HeaderVersion},
};

pub trait Request: Encodable + HeaderVersion + Send + Sync {
    const KEY: ApiKey;
    /// Those whose meaning this client knows.
    const VERSIONS: RangeInclusive<i16>;
    type Response: Decodable + HeaderVersion + Send;
}

macro_rules! requests {
    ($($key:ident $versions:expr, $request:ty => $response:ty;)+) => {$(
        impl Request for $request {
            const KEY: ApiKey = ApiKey::$key;
            const VERSIONS: RangeInclusive<i16> = $versions;
            type Response = $response;
        }
    )+};
}

requests! {
    AddPartitionsToTxn 0..=1, AddPartitionsToTxnRequest => AddPartitionsToTxnResponse;
    ApiVersions 0..=0, ApiVersionsRequest => ApiVersionsResponse;
    CreateTopics 4..=4, CreateTopicsRequest => CreateTopicsResponse;
    DescribeConfigs 1..=2, DescribeConfigsRequest => DescribeConfigsResponse;
    EndTxn 0..=1, EndTxnRequest => EndTxnResponse;
    Fetch 5..=11, FetchRequest => FetchResponse;
    FindCoordinator 1..=2, FindCoordinatorRequest => FindCoordinatorResponse;
    InitProducerId 0..=1, InitProducerIdRequest => InitProducerIdResponse;
    ListOffsets 2..=3, ListOffsetsRequest => ListOffsetsResponse;
    Metadata 4..=12, MetadataRequest => MetadataResponse;
    Produce 3..=7, ProduceRequest => ProduceResponse;
    SaslAuthenticate 0..=1, SaslAuthenticateRequest => SaslAuthenticateResponse;
    SaslHandshake 1..=1, SaslHandshakeRequest => SaslHandshakeResponse;
}
