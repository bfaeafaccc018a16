//! What each kind of event means to a stream.

use std::borrow::Cow;

use headrace_api::{Result, Timestamp, Uuid};
use mysql_common::io::ParseBuf;

use super::{Query, damaged, malformed, packed::inflate};
use crate::mysql::capture::{
    gtids::Gtid,
    position::{FIRST_EVENT, Spot},
    rows::little,
};

pub const HEADER: usize = 19;
const ROTATE: u8 = 4;
pub const FORMAT: u8 = 15;
const HEARTBEAT: u8 = 27;
pub const PAYLOAD: u8 = 40;
const MAY_BE_IGNORED: u16 = 0x80;

#[derive(Debug, Clone, Copy, Default)]
pub struct Header {
    pub seconds: u32,
    pub kind: u8,
    server: u32,
    pub size: u32,
    /// The low half of where it ends in its file, or zero.
    end: u32,
    pub flags: u16,
}

pub struct Event<'a> {
    pub header: Header,
    pub body: &'a [u8],
    /// It is too large, and this is only its start.
    pub is_cut: bool,
}

pub enum Meaning<'a> {
    Nothing,
    NewFile,
    Begin(Begin),
    Commit,
    Prepare {
        commits: bool,
    },
    Query(Query<'a>),
    Map {
        table: u64,
        database: &'a [u8],
        name: &'a [u8],
        layout: &'a [u8],
    },
    Rows(RowsEvent<'a>),
    /// The server could not log some changes.
    Incident,
}

/// The start of a transaction, or of a statement that stands alone.
#[derive(Default)]
pub struct Begin {
    pub gtid: Option<Gtid>,
    /// Only MySQL tells it. Any other time in the log is a session's own.
    pub committed: Option<Timestamp>,
    pub has_commit: bool,
    pub is_xa: bool,
    /// An ALTER that has only started, or was given up.
    pub is_void: bool,
}

pub struct RowsEvent<'a> {
    pub table: u64,
    event: Event<'a>,
}

impl Header {
    pub fn read(bytes: &[u8; HEADER]) -> Self {
        let number = |at: usize| little(&bytes[at..at + 4]) as u32;
        let (kind, flags) = (bytes[4], little(&bytes[17..]) as u16);
        Self {
            seconds: number(0),
            kind,
            server: number(5),
            size: number(9),
            end: number(13),
            flags,
        }
    }

    /// Takes a spot to the end of this event.
    pub fn move_on(self, spot: &mut Spot, body: &[u8]) -> Option<()> {
        let ahead = self.end.wrapping_sub(spot.place.offset as u32);
        if self.kind == ROTATE {
            let (offset, file) = body.split_at_checked(8)?;
            *spot = Spot::new(str::from_utf8(file).ok()?, little(offset))?;
            return Some(());
        }
        let counts = match self.kind {
            // It is sent first even when the log is asked for from further on.
            FORMAT => {
                spot.begun = Some(self.seconds);
                spot.place.offset == FIRST_EVENT
            }
            HEARTBEAT => body == spot.file.as_bytes() && ahead < 1 << 31,
            _ => true,
        };
        spot.place.offset += u64::from(if counts && self.end != 0 { ahead } else { 0 });
        Some(())
    }
}

impl<'a> Event<'a> {
    pub fn meaning(self) -> Result<Meaning<'a>> {
        let (Header { kind, flags, .. }, mut body) = (self.header, ParseBuf(self.body));
        let meaning = match kind {
            2 | 18 | 165 => return Query::read(&self).map(Meaning::Query),
            ROTATE | FORMAT => Some(Meaning::NewFile),
            16 => Some(Meaning::Commit),
            19 => table_map(body),
            23..=25 | 30..=32 | 39 | 166..=171 => body
                .checked_eat_u48_le()
                .map(|table| Meaning::Rows(RowsEvent { table, event: self })),
            26 => Some(Meaning::Incident),
            33 | 34 => mysql_begin(body, kind == 33).map(Meaning::Begin),
            42 => tagged_begin(self.body).map(Meaning::Begin),
            162 => mariadb_begin(body, self.header.server).map(Meaning::Begin),
            38 => body.checked_eat_u8().map(|commits| Meaning::Prepare { commits: commits != 0 }),
            // Notes about the server and the log, and what a logged statement needs to run again.
            3 | 5 | 9 | 11 | 13 | 14 | 17 | 27..=29 | 35..=37 | 41 | 160 | 161 | 163 | 164 => {
                Some(Meaning::Nothing)
            }
            _ if flags & MAY_BE_IGNORED != 0 => Some(Meaning::Nothing),
            _ => return Err(damaged(&format!("it has an event of the unknown type {kind}"))),
        };
        meaning.ok_or_else(malformed)
    }
}

impl<'a> RowsEvent<'a> {
    /// 0 for an insert, 1 for an update and 2 for a delete.
    pub fn operation(&self) -> u8 {
        match self.event.header.kind {
            39 => 1,
            kind @ 166.. => (kind - 166) % 3,
            kind @ 30.. => kind - 30,
            kind => kind - 23,
        }
    }

    /// The inner error tells why the rows can't be known in full.
    pub fn rows(&self) -> Result<Result<Cow<'a, [u8]>, &'static str>> {
        let (kind, is_cut) = (self.event.header.kind, self.event.is_cut);
        if kind == 39 {
            return Ok(Err(
                "a session whose binlog_row_value_options is PARTIAL_JSON has changed it",
            ));
        }
        let (rows, is_full) = self.after_columns().ok_or_else(malformed)?;
        let (rows, is_cut) = match kind {
            166.. => inflate(rows, is_cut).map(|(rows, is_cut)| (rows.into(), is_cut))?,
            _ => (rows.into(), is_cut),
        };
        Ok(match (is_full, is_cut) {
            (false, _) => Err("a session whose binlog_row_image is not FULL has changed it"),
            (_, true) => Err("a change of one of its rows is larger than 64 MiB"),
            _ => Ok(rows),
        })
    }

    /// And whether each image has every column.
    fn after_columns(&self) -> Option<(&'a [u8], bool)> {
        let mut body = ParseBuf(self.event.body.get(8..)?);
        if matches!(self.event.header.kind, 30..=32 | 169..) {
            let extra = body.checked_eat_u16_le()?.checked_sub(2)?;
            body.checked_eat(extra.into())?;
        }
        let columns = usize::try_from(body.checked_eat_lenenc_int()?).ok().filter(|it| *it > 0)?;
        let mut is_full = true;
        for _ in 0..if self.operation() == 1 { 2 } else { 1 } {
            let present = body.checked_eat(columns.div_ceil(8))?;
            is_full &= (0..columns).all(|index| present[index / 8] & (1 << (index % 8)) != 0);
        }
        Some((body.0, is_full))
    }
}

fn table_map(mut body: ParseBuf<'_>) -> Option<Meaning<'_>> {
    let (table, _flags) = (body.checked_eat_u48_le()?, body.checked_eat(2)?);
    let mut name = || body.checked_eat_u8_str().filter(|_| body.checked_eat_u8() == Some(0));
    let (database, name) = (name()?, name()?);
    Some(Meaning::Map { table, database, name, layout: body.0 })
}

fn mysql_begin(mut body: ParseBuf, has_id: bool) -> Option<Begin> {
    let (_flags, server) = (body.checked_eat_u8()?, Uuid::from_slice(body.checked_eat(16)?).ok()?);
    let gtid = Gtid::Mysql { server, tag: String::new(), number: body.checked_eat_u64_le()? };
    // It follows the logical clock. Its top bit says that the first source's time comes next.
    let micros = body.0.get(17..24).map(|micros| little(micros) & !(1 << 55));
    Some(Begin {
        gtid: has_id.then_some(gtid),
        committed: micros.and_then(instant),
        ..Begin::default()
    })
}

/// It has numbered fields, after a version, its size and the last field that has to be known.
fn tagged_begin(mut body: &[u8]) -> Option<Begin> {
    let field =
        |body: &mut &[u8], number| varying(body).filter(|it| *it == number).and(varying(body));
    let body = &mut body;
    (0..3).try_for_each(|_| varying(body).map(drop))?;
    field(body, 0)?;
    let mut server = [field(body, 1)? as u8; 16];
    for byte in &mut server[1..] {
        *byte = varying(body)? as u8;
    }
    let (number, length) = (field(body, 2)? >> 1, field(body, 3)?);
    let tag = str::from_utf8(body.split_off(..usize::try_from(length).ok()?)?).ok()?.into();
    let (_, _, micros) = (field(body, 4)?, field(body, 5)?, field(body, 6)?);
    let gtid = Gtid::Mysql { server: Uuid::from_bytes(server), tag, number };
    Some(Begin { gtid: Some(gtid), committed: instant(micros), ..Begin::default() })
}

/// A number whose lowest bits tell how many more bytes it has.
fn varying(body: &mut &[u8]) -> Option<u64> {
    let more = body.first()?.trailing_ones() as usize;
    let bytes = body.split_off(..=more)?;
    Some(if more == 8 { little(&bytes[1..]) } else { little(bytes) >> (more + 1) })
}

fn instant(micros: u64) -> Option<Timestamp> {
    Timestamp::from_timestamp_micros(micros.try_into().ok().filter(|micros| *micros > 0)?)
}

fn mariadb_begin(mut body: ParseBuf, server: u32) -> Option<Begin> {
    const STANDALONE: u8 = 1;
    const HAS_COMMIT_ID: u8 = 2;
    const PREPARED_XA: u8 = 64;
    const COMPLETED_XA: u8 = 128;
    const STARTED_OR_UNDONE_ALTER: u8 = 2 | 8;
    let (number, domain) = (body.checked_eat_u64_le()?, body.checked_eat_u32_le()?);
    let flags = body.checked_eat_u8()?;
    let more_flags = body.0.get(if flags & HAS_COMMIT_ID == 0 { 0 } else { 8 });
    let more_flags = more_flags.filter(|_| flags & (PREPARED_XA | COMPLETED_XA) == 0);
    Some(Begin {
        gtid: Some(Gtid::Mariadb { domain, server, number }),
        committed: None,
        has_commit: flags & STANDALONE == 0,
        is_xa: flags & PREPARED_XA != 0,
        is_void: more_flags.is_some_and(|flags| flags & STARTED_OR_UNDONE_ALTER != 0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_rises_past_four_gibibytes_and_is_not_asked_for_until_the_next_file() {
        let mut spot = Spot::new("binlog.000007", u64::from(u32::MAX) - 99).unwrap();
        let event = |kind, end| Header { kind, end, ..Header::default() };

        event(30, 400).move_on(&mut spot, &[]).unwrap();
        event(HEARTBEAT, 300).move_on(&mut spot, b"binlog.000007").unwrap();

        let beyond = spot.place;
        assert_eq!((beyond.offset, spot.can_be_asked_for()), ((1 << 32) + 400, false));
        event(ROTATE, 450).move_on(&mut spot, b"\x04\0\0\0\0\0\0\0binlog.000008").unwrap();
        assert!(spot.place > beyond && spot.can_be_asked_for());
    }
}
