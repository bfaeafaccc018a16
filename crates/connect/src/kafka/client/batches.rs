//! Kafka's record batches. kafka-protocol would allocate for each message, so they are cut up here.

use std::{io::Read, ops::Range};

use bytes::{Buf, Bytes};
use headrace_api::{Problem, Result};
use kafka_protocol::{
    compression::{Decompressor, Lz4, Snappy},
    records::RecordBatchDecoder,
};

const MOST_BATCH_BYTES: usize = 64 << 20;

// Where the header's fields are.
const LENGTH: usize = 8;
const MAGIC: usize = 16;
const ATTRIBUTES: usize = 21;
const LAST_DELTA: usize = 23;
const FIRST_TIME: usize = 27;
const LAST_TIME: usize = 35;
const PRODUCER: usize = 43;
const COUNT: usize = 57;
const RECORDS: usize = 61;

const CODEC: u16 = 0b111;
const DATED_BY_BROKER: u16 = 1 << 3;
const TRANSACTIONAL: u16 = 1 << 4;
const CONTROL: u16 = 1 << 5;

/// As it was stored, with its header.
#[derive(Clone)]
pub struct RecordBatch(Bytes);

#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    pub offset: i64,
    /// In milliseconds since 1970.
    pub time: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

#[derive(Default)]
pub struct Messages {
    bytes: Bytes,
    places: Vec<Place>,
}

struct Place {
    offset: i64,
    time: i64,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
}

impl RecordBatch {
    /// Takes the first off a fetch's bytes, which may end in a part of one.
    pub(super) fn cut(bytes: &mut Bytes) -> Result<Option<Self>> {
        if bytes.len() <= MAGIC {
            return Ok(None);
        }
        if bytes[MAGIC] != 2 {
            return Err(Problem::invalid("The topic has messages in the format of Kafka 0.10.")
                .fix("Copy them into a new topic."));
        }
        match LENGTH + 4 + (&bytes[LENGTH..]).get_u32() as usize {
            ..RECORDS => Err(damaged((&bytes[..]).get_i64())),
            length => Ok((length <= bytes.len()).then(|| Self(bytes.split_to(length)))),
        }
    }

    /// The offset after its last, even if compaction has removed that one.
    pub fn end(&self) -> i64 {
        self.at(0).get_i64().saturating_add(i64::from(self.at(LAST_DELTA).get_i32()) + 1)
    }

    /// The producer whose transaction it is part of.
    pub(super) fn transaction_of(&self) -> Option<i64> {
        self.has(TRANSACTIONAL).then(|| self.at(PRODUCER).get_i64())
    }

    pub(super) fn is_marker(&self) -> bool {
        self.has(CONTROL)
    }

    pub(super) fn is_abort_marker(&self) -> bool {
        let mut record = Scanner { bytes: &self.0, at: RECORDS };
        let key = record.head().and_then(|_| record.span());
        // Its key is a version and then a type.
        key.flatten().is_some_and(|key| self.0[key].get(2..4) == Some(&[0, 0]))
    }

    /// Its messages within these offsets.
    pub fn open(&self, offsets: Range<i64>) -> Result<Messages> {
        let base = self.at(0).get_i64();
        // This checks the checksum.
        RecordBatchDecoder::decode_batch_info(&mut self.0.clone()).map_err(|_| damaged(base))?;
        let bytes = self.unpacked().ok_or_else(|| damaged(base))?;
        if bytes.len() > MOST_BATCH_BYTES {
            let message = format!("The batch of messages at offset {base} is larger than 64 MiB.");
            return Err(Problem::invalid(message).fix("Have the producer send smaller ones."));
        }
        let (first_time, count) = (self.at(FIRST_TIME).get_i64(), self.at(COUNT).get_u32());
        let appended = self.has(DATED_BY_BROKER).then(|| self.at(LAST_TIME).get_i64());
        let mut records = Scanner { bytes: &bytes, at: 0 };
        let mut next = || {
            let (end, later, further) = records.head()?;
            let (key, value) = (records.span()?, records.span()?);
            records.at =
                Some(end).filter(|end| (records.at..=records.bytes.len()).contains(end))?;
            let time = appended.unwrap_or(first_time.saturating_add(later));
            Some(Place { offset: base.saturating_add(further), time, key, value })
        };
        let mut places = Vec::with_capacity((count as usize).min(bytes.len() / 7));
        for _ in 0..count {
            let place = next().ok_or_else(|| damaged(base))?;
            if offsets.contains(&place.offset) {
                places.push(place);
            }
        }
        Ok(Messages { bytes, places })
    }

    fn unpacked(&self) -> Option<Bytes> {
        let mut packed = self.0.slice(RECORDS..);
        let read = |unpacking: &mut dyn Read| {
            let mut bytes = Vec::new();
            unpacking.take(MOST_BATCH_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
            Some(bytes.into())
        };
        match self.at(ATTRIBUTES).get_u16() & CODEC {
            _ if packed.is_empty() => Some(packed),
            0 => Some(packed),
            1 => read(&mut flate2::bufread::MultiGzDecoder::new(&packed[..])),
            2 => Snappy::decompress(&mut packed, |bytes| Ok(bytes.clone())).ok(),
            3 => Lz4::decompress(&mut packed, |bytes| Ok(bytes.clone())).ok(),
            4 => read(&mut zstd::Decoder::with_buffer(&packed[..]).ok()?),
            _ => None,
        }
    }

    fn at(&self, field: usize) -> &[u8] {
        &self.0[field..]
    }

    fn has(&self, attribute: u16) -> bool {
        self.at(ATTRIBUTES).get_u16() & attribute != 0
    }
}

impl Messages {
    pub fn get(&self, index: usize) -> Option<Message<'_>> {
        let Place { offset, time, key, value } = self.places.get(index)?;
        let bytes = |span: &Option<Range<usize>>| span.clone().map(|span| &self.bytes[span]);
        Some(Message { offset: *offset, time: *time, key: bytes(key), value: bytes(value) })
    }

    pub fn iter(&self) -> impl Iterator<Item = Message<'_>> {
        (0..).map_while(|index| self.get(index))
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Scanner<'_> {
    /// Where a record ends, and how far its time and its offset are from its batch's.
    fn head(&mut self) -> Option<(usize, i64, i64)> {
        let length = usize::try_from(self.number()?).ok()?;
        let end = self.at.checked_add(length)?;
        self.at += 1;
        Some((end, self.number()?, self.number()?))
    }

    /// The inner `None` is a null.
    fn span(&mut self) -> Option<Option<Range<usize>>> {
        let Ok(length) = usize::try_from(self.number()?) else { return Some(None) };
        let span = self.at..self.at.checked_add(length).filter(|end| *end <= self.bytes.len())?;
        self.at = span.end;
        Some(Some(span))
    }

    /// A zigzag varint.
    fn number(&mut self) -> Option<i64> {
        let mut bits = 0u64;
        for shift in (0..64).step_by(7) {
            let byte = *self.bytes.get(self.at)?;
            self.at += 1;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
        }
        None
    }
}

fn damaged(offset: i64) -> Problem {
    Problem::invalid(format!("The batch of messages at offset {offset} is damaged."))
        .fix("Check the broker's disk. `kafka-delete-records.sh` removes it and all before it.")
}
