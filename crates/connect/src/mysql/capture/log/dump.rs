//! A connection on which the server sends its log, as to a replica.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    ops::Range,
    time::Duration,
};

use headrace_api::{Problem, Result, Uuid};
use mysql_common::constants::Command;

use super::{
    damaged,
    event::{self, Event, HEADER, Header},
    malformed,
    packed::{self, Packed},
};
use crate::mysql::{
    capture::{
        gtids::Gtids,
        link::Link,
        position::{FIRST_EVENT, Spot, lost},
    },
    errors,
    server::Server,
    wire::{Error, Session},
};

const HEARTBEAT: Duration = Duration::from_secs(1);
const CHECKSUM: usize = 4;
/// The CRC-32 of any bytes that end in their own.
const RESIDUE: u32 = 0x2144_df1c;
const BY_GTID: u16 = 4;
const DUMP_FAILED: u16 = 1236;
const MARIADB_SAME_ID: u16 = 4052;

/// The server ends a dump when another one comes with its id. Real replicas have low ones.
pub fn standing_id(subscription: Uuid) -> u32 {
    crc32fast::hash(subscription.as_bytes()) | 1 << 31
}

pub fn passing_id() -> u32 {
    rand::random::<u32>() >> 2 | 1 << 30
}

pub struct Dump {
    session: Session,
    /// Where the last event ends.
    pub spot: Spot,
    has_checksums: bool,
    header: Header,
    /// The event's body in the session's packet, unless it is in `unpacked`.
    body: Option<Range<usize>>,
    unpacked: Vec<u8>,
    /// What has come of an event that fills several packets.
    spool: Option<(File, crc32fast::Hasher)>,
    packed: Option<Packed>,
}

impl Dump {
    /// Asks for the transactions that are not among `gtids`, or else for all from `spot` on.
    pub async fn open(mut link: Link, id: u32, spot: &Spot, gtids: Option<&Gtids>) -> Result<Self> {
        let period = HEARTBEAT.min(link.server.control.patience / 4).as_nanos().max(1_000_000);
        let mut settings = format!(
            "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', \
             @master_heartbeat_period = {period}, @source_heartbeat_period = {period}, \
             @mariadb_slave_capability = 4"
        );
        let (id, encoded) = (id.to_le_bytes(), gtids.map(Gtids::encoded).unwrap_or_default());
        let (command, request) = match gtids {
            Some(Gtids::Mysql(_)) => {
                let (flags, size) = (BY_GTID.to_le_bytes(), (encoded.len() as u32).to_le_bytes());
                let parts = [&flags[..], &id, &[0; 4], &FIRST_EVENT.to_le_bytes(), &size, &encoded];
                (Command::COM_BINLOG_DUMP_GTID, parts.concat())
            }
            Some(Gtids::Mariadb(_)) => {
                let state = String::from_utf8_lossy(&encoded);
                settings +=
                    &format!(", @slave_connect_state = '{state}', @slave_gtid_strict_mode = 1");
                (Command::COM_BINLOG_DUMP, [&[FIRST_EVENT as u8, 0, 0, 0, 0, 0][..], &id].concat())
            }
            None => {
                let offset = u32::try_from(spot.place.offset).map_err(|_| {
                    Problem::interrupted("The binary log's file has grown beyond 4 GiB.")
                        .fix("Try again once the source has begun the next one.")
                })?;
                let parts = [&offset.to_le_bytes()[..], &[0; 2], &id, spot.file.as_bytes()];
                (Command::COM_BINLOG_DUMP, parts.concat())
            }
        };
        link.query(&settings).await?;
        let mut dump = Self {
            session: link.session,
            spot: Spot::default(),
            has_checksums: true,
            header: Header::default(),
            body: None,
            unpacked: Vec::new(),
            spool: None,
            packed: None,
        };
        let Server { name, control, .. } = &*link.server;
        let start = async {
            dump.session.command(command, &request).await.map_err(failed)?;
            while dump.spot.begun.is_none() {
                dump.advance().await?;
            }
            Ok(())
        };
        let started: Result<()> = control.wait(name, start).await?;
        started.map(|()| dump)
    }

    pub fn event(&self) -> Event<'_> {
        let body = self.body.clone().map_or(&*self.unpacked, |body| &self.session.part()[body]);
        let is_cut = self.body.is_none() && body.len() > packed::MOST_EVENT_BYTES;
        Event { header: self.header, body, is_cut }
    }

    /// Whether more events of a compressed transaction are to come before `spot`.
    pub fn is_unpacking(&self) -> bool {
        self.packed.is_some()
    }

    /// Waits for the next event. Nothing is lost if the wait is dropped.
    pub async fn advance(&mut self) -> Result<()> {
        self.unpacked.clear();
        self.unpacked.shrink_to(1 << 20);
        while self.packed.is_none() {
            let is_first = self.spool.is_none();
            let goes_on = self.session.next_part(is_first).await.map_err(failed)?;
            if is_first && self.session.part().first() != Some(&0) {
                return Err(failed(Error::Garbled));
            }
            let is_ready = match is_first && !goes_on {
                true => self.take_small()?,
                false => self.take_large(is_first, goes_on)?,
            };
            if is_ready {
                return Ok(());
            }
        }
        if let Some(mut packed) = self.packed.take() {
            (self.header, self.body) = (packed.next(&mut self.unpacked)?, None);
            self.packed = packed.unless_done()?;
        }
        Ok(())
    }

    fn take_small(&mut self) -> Result<bool> {
        let whole = &self.session.part()[1..];
        let header = whole.first_chunk().map(Header::read).ok_or_else(malformed)?;
        if header.kind == event::FORMAT {
            self.has_checksums = whole[whole.len() - CHECKSUM - 1] != 0;
        }
        let length = self.body_length(header, whole.len() as u64, crc32fast::hash(whole))? as usize;
        let body = &whole[HEADER..][..length];
        header.move_on(&mut self.spot, body).ok_or_else(malformed)?;
        if header.kind == event::PAYLOAD {
            self.packed = Some(Packed::open(io::Cursor::new(body.to_vec()))?);
        }
        (self.header, self.body) = (header, Some(1 + HEADER..1 + HEADER + length));
        Ok(self.packed.is_none())
    }

    /// An event may have a gigabyte, and none of it can be trusted before its end.
    fn take_large(&mut self, is_first: bool, goes_on: bool) -> Result<bool> {
        let part = &self.session.part()[usize::from(is_first)..];
        let (mut file, mut sum) = match self.spool.take() {
            Some(spool) => spool,
            None => (tempfile::tempfile().map_err(no_room)?, crc32fast::Hasher::new()),
        };
        sum.update(part);
        file.write_all(part).map_err(no_room)?;
        if goes_on {
            self.spool = Some((file, sum));
            return Ok(false);
        }
        let (mut head, size) = ([0; HEADER], file.stream_position().map_err(no_room)?);
        file.rewind().and_then(|()| file.read_exact(&mut head)).map_err(no_room)?;
        let header = Header::read(&head);
        let length = self.body_length(header, size, sum.finalize())?;
        header.move_on(&mut self.spot, &[]).ok_or_else(malformed)?;
        match header.kind {
            event::PAYLOAD => {
                self.packed = Some(Packed::open(io::BufReader::new(file.take(length)))?)
            }
            _ => packed::read_body(&mut file, length, &mut self.unpacked).map_err(no_room)?,
        }
        (self.header, self.body) = (header, None);
        Ok(self.packed.is_none())
    }

    fn body_length(&self, header: Header, size: u64, sum: u32) -> Result<u64> {
        if self.has_checksums && sum != RESIDUE {
            let Spot { file, place, .. } = &self.spot;
            let after = place.offset;
            return Err(damaged(&format!("the event after {file}:{after} has a wrong checksum")));
        }
        let around = HEADER + if self.has_checksums { CHECKSUM } else { 0 };
        size.checked_sub(around as u64)
            .filter(|_| size == u64::from(header.size))
            .ok_or_else(malformed)
    }
}

fn failed(error: Error) -> Problem {
    match &error {
        Error::Server(it) if it.code == MARIADB_SAME_ID || it.message.contains("same server_") => {
            Problem::interrupted("Another reader of the binary log has taken this stream's place.")
                .fix("Check that no copy of this installation runs the same stream.")
        }
        Error::Server(it) if it.code == DUMP_FAILED => lost(
            "The source can't send its binary log from there on, as when it is purged or reset",
        )
        .row_data(&it.message),
        Error::Server(it) if [errors::ACCESS_DENIED, errors::RIGHT_NEEDED].contains(&it.code) => {
            Problem::forbidden("The account may not read the binary log.")
                .fix("Grant it REPLICATION SLAVE.")
        }
        _ => errors::reading(&error, "the binary log", "source"),
    }
}

fn no_room(error: io::Error) -> Problem {
    Problem::unavailable(format!("A large event can't be kept in a temporary file: {error}."))
        .fix("Free some space in the server's temporary folder.")
}
