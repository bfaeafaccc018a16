//! Takes the rows of a `COPY` out of the stream before the driver sees them.
//!
//! The driver would read 8 KB at a time and hand on each row by itself. The tap hands on runs of
//! rows as they lie in its buffer, and the driver sees a `COPY` that starts and ends with no rows.

use std::{
    io::{self, ErrorKind},
    mem,
    ops::Range,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::mpsc::{Receiver, channel},
};
use tokio_util::sync::PollSender;

pub const MAX_ROW_BYTES: usize = 64 << 20;
/// Few enough bytes to be still in the processor's cache when they are decoded.
pub const RUN_BYTES: usize = 256 << 10;
pub const COPY_DATA: u8 = b'd';
/// A tag, and a length that counts itself.
pub const HEADER: usize = 5;

/// Whole `CopyData` messages. The server sends one for each row.
pub struct Run(Arc<Vec<u8>>, Range<usize>);

pub struct RowTooLarge;

pub type Runs = Receiver<Result<Run, RowTooLarge>>;

impl Run {
    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[self.1.clone()];
        std::iter::from_fn(move || rest.split_off(..header(rest)?.1)?.get(HEADER..))
    }
}

pub struct Tap<S> {
    stream: S,
    buffer: Arc<Vec<u8>>,
    /// The part of the buffer that has arrived and is not yet handed on.
    unread: Range<usize>,
    /// Earlier buffers, each free again once its runs are dropped. New memory costs page faults.
    spares: Vec<Arc<Vec<u8>>>,
    /// How much of the current message the driver has yet to get.
    owed: usize,
    runs: PollSender<Result<Run, RowTooLarge>>,
}

impl<S> Tap<S> {
    /// Every run is in the channel before the driver gets the message that follows it.
    pub fn new(stream: S) -> (Self, Runs) {
        let (sender, runs) = channel(2);
        let (buffer, spares, sender) = (Arc::default(), Vec::new(), PollSender::new(sender));
        (Self { stream, buffer, unread: 0..0, spares, owed: 0, runs: sender }, runs)
    }

    fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        item: impl FnOnce(&mut Self) -> Result<Run, RowTooLarge>,
    ) -> Poll<io::Result<()>> {
        let sent = ready!(self.runs.poll_reserve(context)).and_then(|()| {
            let item = item(self);
            self.runs.send_item(item)
        });
        sent.map_err(|_| ErrorKind::BrokenPipe.into()).into()
    }

    fn take_run(&mut self) -> Run {
        let start = self.unread.start;
        self.unread.start += run_length(&self.buffer[self.unread.clone()]);
        Run(self.buffer.clone(), start..self.unread.start)
    }

    /// Moves what is unread to the front of a buffer that no run uses, and that holds `size` bytes.
    fn make_room(&mut self, size: usize) {
        let (size, unread) = (size.max(RUN_BYTES), self.unread.clone());
        self.unread = 0..unread.len();
        if let Some(buffer) = Arc::get_mut(&mut self.buffer).filter(|buffer| buffer.len() == size) {
            if unread.start > 0 {
                buffer.copy_within(unread, 0);
            }
            return;
        }
        let is_free = |spare: &Arc<Vec<u8>>| Arc::strong_count(spare) == 1 && spare.len() == size;
        let free = self.spares.iter().rposition(is_free).map(|index| self.spares.remove(index));
        let old = mem::replace(&mut self.buffer, free.unwrap_or_else(|| vec![0; size].into()));
        Arc::make_mut(&mut self.buffer)[self.unread.clone()].copy_from_slice(&old[unread]);
        if old.len() == RUN_BYTES {
            self.spares.push(old);
        }
    }
}

/// The first message's tag, and its size with the header.
pub fn header(bytes: &[u8]) -> Option<(u8, usize)> {
    let &[tag, length @ ..] = bytes.first_chunk::<HEADER>()?;
    Some((tag, (u32::from_be_bytes(length) as usize + 1).max(HEADER)))
}

pub fn run_length(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((COPY_DATA, size)) = header(rest)
        && let Some(after) = rest.get(size..)
    {
        rest = after;
    }
    bytes.len() - rest.len()
}

impl<S: AsyncRead + Unpin> AsyncRead for Tap<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        driver: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let tap = self.get_mut();
        loop {
            let unread = &tap.buffer[tap.unread.clone()];
            if tap.owed > 0 && !unread.is_empty() {
                let bytes = tap.owed.min(unread.len()).min(driver.remaining());
                driver.put_slice(&unread[..bytes]);
                tap.unread.start += bytes;
                tap.owed -= bytes;
                return Ok(()).into();
            }
            let wanted = match header(unread) {
                // Also how another protocol's greeting usually looks.
                Some((_, size)) if size > MAX_ROW_BYTES => {
                    ready!(tap.poll_send(context, |_| Err(RowTooLarge)))?;
                    return Err(ErrorKind::InvalidData.into()).into();
                }
                Some((COPY_DATA, size)) if size <= unread.len() => {
                    ready!(tap.poll_send(context, |tap| Ok(tap.take_run())))?;
                    continue;
                }
                Some((COPY_DATA, size)) => size,
                Some((_, size)) => {
                    tap.owed = size;
                    continue;
                }
                None => HEADER,
            };
            tap.make_room(wanted);
            let mut room = ReadBuf::new(&mut Arc::make_mut(&mut tap.buffer)[tap.unread.end..]);
            ready!(Pin::new(&mut tap.stream).poll_read(context, &mut room))?;
            if room.filled().is_empty() {
                return Ok(()).into();
            }
            tap.unread.end += room.filled().len();
        }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Tap<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    fn message(tag: u8, body: &[u8]) -> Vec<u8> {
        [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    }

    #[tokio::test]
    async fn rows_and_other_messages_are_parted_wherever_the_stream_is_cut() {
        let rows = [&b"one"[..], b"", b"d\0\0\0\x04", b"four"];
        let [start, notice, end] =
            [message(b'H', b"d"), message(b'N', b"dddd"), message(b'c', b"")];
        let [a, b, c, d] = rows.map(|row| message(COPY_DATA, row));
        let sent = [&start, &a, &b, &notice, &c, &d, &end].map(Vec::as_slice).concat();
        for piece in 1..=sent.len() {
            let (mut server, client) = duplex(piece);
            let (mut tap, mut runs) = Tap::new(client);
            let sent = &sent;
            let serve = async move { server.write_all(sent).await.unwrap() };
            let drive = async move {
                let mut seen = Vec::new();
                tap.read_to_end(&mut seen).await.unwrap();
                seen
            };
            let collect = async {
                let mut tapped = Vec::new();
                while let Some(Ok(run)) = runs.recv().await {
                    tapped.extend(run.messages().map(<[u8]>::to_vec));
                }
                tapped
            };
            let ((), seen, tapped) = tokio::join!(serve, drive, collect);
            assert_eq!(seen, [&start[..], &notice, &end].concat(), "pieces of {piece}");
            assert_eq!(tapped, rows, "pieces of {piece}");
        }
    }
}
