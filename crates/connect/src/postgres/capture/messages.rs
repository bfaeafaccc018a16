//! The messages of a replication stream and of `pgoutput`, in version 1 of its protocol.
//! `None` means that one is malformed.

use bytes::Buf;
use headrace_api::{Timestamp, stream::SourceTable};

use super::moment::{Commit, Lsn};

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
/// Two positions and a clock come before each message of `pgoutput`.
const ENVELOPE: usize = 24;

pub enum Message<'a> {
    /// Every transaction that has its commit before this has been sent.
    Keepalive(Lsn),
    Begin(Commit, Timestamp),
    /// With the end of the commit record.
    Commit(Lsn),
    Relation(Relation),
    /// With the table's oid, and what `Tuples::read` takes.
    Row(Operation, u32, &'a [u8]),
    Truncate(Vec<u32>),
    /// An origin or a type's name.
    Remark,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

/// A table as it was for the rows that follow.
pub struct Relation {
    pub oid: u32,
    pub name: SourceTable,
    /// Whether its replica identity is FULL, which marks every field as part of it.
    pub is_full: bool,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    pub type_oid: u32,
    pub modifier: i32,
    pub is_identity: bool,
}

impl<'a> Message<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let rest = &mut bytes;
        match rest.try_get_u8().ok()? {
            b'k' => return Some(Self::Keepalive(Lsn(rest.try_get_u64().ok()?))),
            b'w' => rest.split_off(..ENVELOPE)?,
            _ => return None,
        };
        let operation = match rest.try_get_u8().ok()? {
            b'I' => Operation::Insert,
            b'U' => Operation::Update,
            b'D' => Operation::Delete,
            b'B' => {
                let lsn = Lsn(rest.try_get_u64().ok()?);
                let micros = rest.try_get_i64().ok()?.checked_add(EPOCH_MICROS)?;
                let commit = Commit { lsn, xid: rest.try_get_u32().ok()? };
                return Some(Self::Begin(commit, Timestamp::from_timestamp_micros(micros)?));
            }
            b'C' => return Some(Self::Commit(Lsn(rest.get(9..)?.try_get_u64().ok()?))),
            b'R' => return Relation::parse(rest).map(Self::Relation),
            b'T' => {
                let (oids, []) = rest.get(5..)?.as_chunks() else { return None };
                return Some(Self::Truncate(
                    oids.iter().copied().map(u32::from_be_bytes).collect(),
                ));
            }
            b'O' | b'Y' => return Some(Self::Remark),
            _ => return None,
        };
        Some(Self::Row(operation, rest.try_get_u32().ok()?, rest))
    }
}

impl Relation {
    fn parse(rest: &mut &[u8]) -> Option<Self> {
        let oid = rest.try_get_u32().ok()?;
        let name = SourceTable { database: text(rest)?, table: text(rest)? };
        let is_full = rest.try_get_u8().ok()? == b'f';
        let count = rest.try_get_u16().ok()?;
        let field = |_| {
            Some(Field {
                is_identity: rest.try_get_u8().ok()? & 1 == 1,
                name: text(rest)?,
                type_oid: rest.try_get_u32().ok()?,
                modifier: rest.try_get_i32().ok()?,
            })
        };
        Some(Self { oid, name, is_full, fields: (0..count).map(field).collect::<Option<_>>()? })
    }

    /// Whether the log has old rows of it with nothing but a key.
    pub fn logs_bare_keys(&self) -> bool {
        !self.is_full && self.fields.iter().any(|field| field.is_identity)
    }
}

fn text(rest: &mut &[u8]) -> Option<String> {
    let (_, text) = rest.split_off(..=memchr::memchr(0, rest)?)?.split_last()?;
    String::from_utf8(text.into()).ok()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Null,
    /// The log leaves it out.
    Absent,
    /// From and to, in the bytes that were read.
    Text(u32, u32),
}

/// The rows of one change, in buffers that the next one uses again.
#[derive(Default)]
pub struct Tuples {
    /// Empty for an insert, and for an update that keeps the key unless the identity is FULL.
    pub old: Vec<Value>,
    pub new: Vec<Value>,
}

impl Tuples {
    pub fn read(&mut self, bytes: &[u8]) -> Option<()> {
        self.old.clear();
        self.new.clear();
        let mut rest = bytes;
        while let Ok(tag) = rest.try_get_u8() {
            let values = match tag {
                b'K' | b'O' => &mut self.old,
                b'N' => &mut self.new,
                _ => return None,
            };
            for _ in 0..rest.try_get_u16().ok()? {
                values.push(match rest.try_get_u8().ok()? {
                    b't' => {
                        let length = rest.try_get_u32().ok()?;
                        let start = (bytes.len() - rest.len()) as u32;
                        rest = rest.get(length as usize..)?;
                        Value::Text(start, start + length)
                    }
                    b'n' => Value::Null,
                    b'u' => Value::Absent,
                    _ => return None,
                });
            }
        }
        Some(())
    }
}
