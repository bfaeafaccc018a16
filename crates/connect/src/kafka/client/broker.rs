//! One connection to one broker, with one request at a time.

use std::{
    collections::HashMap,
    io,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use bytes::{BufMut, Bytes};
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    source::{DatabaseConnection, TlsMode},
};
use kafka_protocol::{
    messages::{ApiVersionsRequest, RequestHeader, ResponseHeader},
    protocol::{Decodable, Encodable, HeaderVersion},
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::{
    errors::{check, garbled},
    request::Request,
    sign_in::sign_in,
};
use crate::{
    control::{CONNECT_TIMEOUT, KEEPALIVE},
    database::socket::Stream,
    kafka::settings::{Address, Endpoint},
    outbound, tls,
};

const MOST_REPLY_BYTES: usize = 128 << 20;
const LONGEST_IDLE: Duration = Duration::from_secs(120);

pub struct Broker {
    at: Endpoint,
    stream: Box<dyn Stream>,
    versions: HashMap<i16, RangeInclusive<i16>>,
    requests: i32,
    last_used: Instant,
}

impl Broker {
    pub async fn open(at: &Endpoint, address: &Address) -> Result<Self> {
        let opening = async {
            let stream = connect(at, address).await?;
            let mut broker = Self {
                at: at.clone(),
                stream,
                versions: HashMap::new(),
                requests: 0,
                last_used: Instant::now(),
            };
            let offered = broker.exchange(&ApiVersionsRequest::default(), 0).await?;
            check(offered.error_code, || "its versions".into())?;
            let offered = offered.api_keys.iter();
            broker.versions =
                offered.map(|it| (it.api_key, it.min_version..=it.max_version)).collect();
            sign_in(&mut broker, address).await.map(|()| broker)
        };
        timeout(CONNECT_TIMEOUT, opening).await.map_err(|_| {
            Problem::interrupted(format!("No Kafka broker answered at {at} in time."))
                .fix("Check the host and the port, and that a firewall lets this machine through.")
                .field("brokers")
        })?
    }

    pub fn is_fresh(&self) -> bool {
        self.last_used.elapsed() < LONGEST_IDLE
    }

    /// The latest that both sides know.
    pub fn version<R: Request>(&self) -> Option<i16> {
        let (ours, theirs) = (R::VERSIONS, self.versions.get(&(R::KEY as i16))?);
        Some(*ours.end().min(theirs.end())).filter(|it| ours.contains(it) && theirs.contains(it))
    }

    /// After an error, or if it is dropped halfway, the connection is spent.
    pub async fn send<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        let version = self.version::<R>().ok_or_else(|| {
            let kind = R::KEY;
            Problem::unavailable(format!(
                "The broker at {} has no usable {kind:?} request.",
                self.at
            ))
            .fix("Use Kafka 1.0 or later, and a listener that has the chosen login.")
        })?;
        self.exchange(request, version).await
    }

    async fn exchange<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        (self.requests, self.last_used) = (self.requests.wrapping_add(1), Instant::now());
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.requests)
            .with_client_id(Some("headrace".into()));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(version)).or_internal()?;
        request.encode(&mut frame, version).or_internal()?;
        let length = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&length.to_be_bytes());

        let mut reply = self.transfer(&frame).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => garbled(),
            _ => Problem::interrupted(format!("The broker at {} hung up.", self.at))
                .fix("Check that it is up, and that the TLS mode and the login are its listener's.")
                .field("brokers"),
        })?;
        let header = ResponseHeader::decode(&mut reply, R::Response::header_version(version));
        if !header.is_ok_and(|header| header.correlation_id == self.requests) {
            return Err(garbled());
        }
        R::Response::decode(&mut reply, version).map_err(|_| garbled())
    }

    async fn transfer(&mut self, frame: &[u8]) -> io::Result<Bytes> {
        self.stream.write_all(frame).await?;
        self.stream.flush().await?;
        let length = self.stream.read_u32().await? as usize;
        if length > MOST_REPLY_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut reply = Vec::with_capacity(length).limit(length);
        while reply.has_remaining_mut() {
            if self.stream.read_buf(&mut reply).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(reply.into_inner().into())
    }
}

async fn connect(at: &Endpoint, address: &Address) -> Result<Box<dyn Stream>> {
    let unreachable = |error: io::Error| {
        Problem::interrupted(format!("The broker at {at} can't be reached: {error}."))
            .fix("Check the host and the port, and the cluster's `advertised.listeners`.")
            .field("brokers")
    };
    let allowed = outbound::resolve(&at.host, at.port).await.map_err(|it| it.field("brokers"))?;
    let stream =
        TcpStream::connect(&allowed.map_err(unreachable)?[..]).await.map_err(unreachable)?;
    stream.set_nodelay(true).map_err(unreachable)?;
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
    SockRef::from(&stream).set_tcp_keepalive(&keepalive).map_err(unreachable)?;
    if address.tls == TlsMode::Disabled {
        return Ok(Box::new(stream));
    }
    let party = DatabaseConnection {
        host: at.host.clone(),
        tls: address.tls,
        ca_certificate: address.ca_certificate.clone(),
        port: at.port,
        database: String::new(),
        user: String::new(),
        tunnel: None,
    };
    Ok(Box::new(tls::handshake(stream, &party).await?))
}
