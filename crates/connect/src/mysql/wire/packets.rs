//! Packets: a length of three bytes, a sequence number, and the payload.

use std::{io::ErrorKind, ops::Range};

use headrace_api::source::DatabaseConnection;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Error, Result, ServerError};
use crate::{database::socket::Stream, tls};

pub const MAX_ROW: usize = 64 << 20;
/// A payload of this length goes on in the next packet.
const FULL: usize = 0xff_ffff;
const HEADER: usize = 4;
const BUFFER: usize = 512 << 10;

pub struct Packets {
    stream: Box<dyn Stream>,
    buffer: Vec<u8>,
    /// The part of the buffer that has arrived and is not yet taken.
    unread: Range<usize>,
    part: Range<usize>,
    sequence: u8,
}

impl Packets {
    pub fn new(socket: impl Stream + 'static) -> Self {
        Self {
            stream: Box::new(socket),
            buffer: vec![0; BUFFER],
            unread: 0..0,
            part: 0..0,
            sequence: 0,
        }
    }

    pub async fn encrypt(self, at: &DatabaseConnection) -> Result<Self> {
        // Anyone could have sent these, and they would pass for encrypted ones.
        if !self.unread.is_empty() {
            return Err(Error::Garbled);
        }
        // By itself, rustls reads 4 KiB at a time.
        let stream = tls::handshake(BufReader::with_capacity(BUFFER, self.stream), at).await;
        let stream = stream.map_err(|problem| Error::Tls(problem.into()))?;
        Ok(Self { stream: Box::new(stream), ..self })
    }

    /// Starts a new exchange.
    pub async fn command(&mut self, command: u8, argument: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(&[&[command], argument].concat()).await
    }

    pub async fn send(&mut self, payload: &[u8]) -> Result<()> {
        let end = payload.len().is_multiple_of(FULL).then_some(&[][..]);
        for part in payload.chunks(FULL).chain(end) {
            let mut header = (part.len() as u32).to_le_bytes();
            header[3] = self.sequence;
            self.sequence = self.sequence.wrapping_add(1);
            self.stream.write_all(&[&header, part].concat()).await?;
        }
        Ok(self.stream.flush().await?)
    }

    /// The next payload, unless it is an error. Nothing is lost if the wait is dropped.
    pub async fn next(&mut self) -> Result<&[u8]> {
        let payload = self.take().await?;
        Ok(&self.buffer[payload])
    }

    /// As `next`. If that is a binary row, the rows that have already arrived behind it come too,
    /// until there are `rows` of them or they reach `bytes`.
    pub async fn next_rows(&mut self, rows: usize, bytes: usize) -> Result<Vec<&[u8]>> {
        let first = self.take().await?;
        let first = &self.buffer[first];
        let (mut payloads, mut size) = (Vec::with_capacity(rows), first.len());
        payloads.push(first);
        let mut unread = &self.buffer[self.unread.clone()];
        while first.first() == Some(&0)
            && payloads.len() < rows
            && size < bytes
            && let Some((header, rest)) = unread.split_first_chunk()
            && let Some((row @ [0, ..], rest)) = rest.split_at_checked(length(header))
            && row.len() < FULL
            && header[3] == self.sequence
        {
            payloads.push(row);
            (unread, size, self.sequence) = (rest, size + row.len(), header[3].wrapping_add(1));
        }
        self.unread.start = self.unread.end - unread.len();
        Ok(payloads)
    }

    /// Takes one packet, whose payload `part` then gives, and tells whether that goes on in the
    /// next one. Nothing is lost if the wait is dropped.
    pub async fn next_part(&mut self, is_first: bool) -> Result<bool> {
        self.part = 0..0;
        self.receive(HEADER).await?;
        let header = self.buffer[self.unread.start..].first_chunk();
        let size = length(header.filter(|it| it[3] == self.sequence).ok_or(Error::Garbled)?);
        self.receive(HEADER + size).await?;
        self.part = self.unread.start + HEADER..self.unread.start + HEADER + size;
        (self.unread.start, self.sequence) = (self.part.end, self.sequence.wrapping_add(1));
        match self.part() {
            [0xff, low, high, text @ ..] if is_first => Err(server_error([*low, *high], text)),
            _ => Ok(size == FULL),
        }
    }

    pub fn part(&self) -> &[u8] {
        &self.buffer[self.part.clone()]
    }

    async fn take(&mut self) -> Result<Range<usize>> {
        let (mut parts, mut size) = (0, 0);
        loop {
            self.receive(size + HEADER).await?;
            let header = self.buffer[self.unread.start + size..].first_chunk();
            let header = header.filter(|header| header[3] == self.sequence.wrapping_add(parts));
            let part = length(header.ok_or(Error::Garbled)?);
            (parts, size) = (parts + 1, size + HEADER + part);
            if size > MAX_ROW + HEADER * usize::from(parts) {
                return Err(Error::TooLarge);
            }
            if part < FULL {
                break;
            }
        }
        self.receive(size).await?;
        let (start, end) = (self.unread.start + HEADER, self.unread.start + size);
        for part in 1..usize::from(parts) {
            let from = start + part * (FULL + HEADER);
            self.buffer.copy_within(from..end.min(from + FULL), start + part * FULL);
        }
        (self.unread.start, self.sequence) = (end, self.sequence.wrapping_add(parts));
        let payload = start..end - HEADER * usize::from(parts - 1);
        match &self.buffer[payload.clone()] {
            [0xff, low, high, text @ ..] => Err(server_error([*low, *high], text)),
            _ => Ok(payload),
        }
    }

    /// Waits until this many bytes are unread.
    async fn receive(&mut self, wanted: usize) -> Result<()> {
        while self.unread.len() < wanted {
            if self.unread.start > 0 {
                self.buffer.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
            }
            self.buffer.resize(wanted.max(BUFFER), 0);
            self.buffer.shrink_to_fit();
            match self.stream.read(&mut self.buffer[self.unread.end..]).await? {
                0 => return Err(Error::Io(ErrorKind::UnexpectedEof.into())),
                count => self.unread.end += count,
            }
        }
        Ok(())
    }
}

fn length(&[low, middle, high, _]: &[u8; HEADER]) -> usize {
    u32::from_le_bytes([low, middle, high, 0]) as usize
}

fn server_error(code: [u8; 2], text: &[u8]) -> Error {
    let stated = text.strip_prefix(b"#").and_then(|text| text.split_at_checked(5));
    let (state, message) = stated.unwrap_or((&[], text));
    Error::Server(ServerError {
        code: u16::from_le_bytes(code),
        state: String::from_utf8_lossy(state).into(),
        message: String::from_utf8_lossy(message).into(),
    })
}
