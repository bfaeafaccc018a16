//! Takes the rows of a `COPY` out of the stream before the driver sees them.
//!
//! The driver would read 8 KB at a time and hand on each row by itself. The tap hands on runs of
//! rows as they lie in its buffer, and the driver sees a `COPY` that starts and ends with no rows.

use std::{
    io::{self, ErrorKind},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::mpsc::{Receiver, channel},
};
use tokio_util::{io::poll_read_buf, sync::PollSender};

pub const MAX_ROW_BYTES: usize = 64 << 20;
/// Few enough bytes to be still in the processor's cache when they are decoded.
pub const RUN_BYTES: usize = 256 << 10;
const COPY_DATA: u8 = b'd';
/// A tag, and a length that counts itself.
const HEADER: usize = 5;

/// Whole `CopyData` messages. The server sends one for each row.
pub struct Run(Bytes);

pub struct RowTooLarge;

pub type Runs = Receiver<Result<Run, RowTooLarge>>;

impl Run {
    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || rest.split_off(..header(rest)?.1)?.get(HEADER..))
    }
}

pub struct Tap<S> {
    stream: S,
    buffer: BytesMut,
    /// How much of the current message the driver has yet to get.
    owed: usize,
    runs: PollSender<Result<Run, RowTooLarge>>,
}

impl<S> Tap<S> {
    /// Every run is in the channel before the driver gets the message that follows it.
    pub fn new(stream: S) -> (Self, Runs) {
        let (sender, runs) = channel(2);
        (Self { stream, buffer: BytesMut::new(), owed: 0, runs: PollSender::new(sender) }, runs)
    }

    fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        item: impl FnOnce(&mut BytesMut) -> Result<Run, RowTooLarge>,
    ) -> Poll<io::Result<()>> {
        let sent = ready!(self.runs.poll_reserve(context))
            .and_then(|()| self.runs.send_item(item(&mut self.buffer)));
        sent.map_err(|_| ErrorKind::BrokenPipe.into()).into()
    }
}

/// The first message's tag, and its size with the header.
fn header(bytes: &[u8]) -> Option<(u8, usize)> {
    let &[tag, length @ ..] = bytes.first_chunk::<HEADER>()?;
    Some((tag, (u32::from_be_bytes(length) as usize + 1).max(HEADER)))
}

fn run_length(bytes: &[u8]) -> usize {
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
            if tap.owed > 0 && !tap.buffer.is_empty() {
                let bytes = tap.owed.min(tap.buffer.len()).min(driver.remaining());
                driver.put_slice(&tap.buffer[..bytes]);
                tap.buffer.advance(bytes);
                tap.owed -= bytes;
                return Ok(()).into();
            }
            let missing = match header(&tap.buffer) {
                // Also how another protocol's greeting usually looks.
                Some((_, size)) if size > MAX_ROW_BYTES => {
                    ready!(tap.poll_send(context, |_| Err(RowTooLarge)))?;
                    return Err(ErrorKind::InvalidData.into()).into();
                }
                Some((COPY_DATA, size)) if size <= tap.buffer.len() => {
                    let run = |all: &mut BytesMut| Ok(Run(all.split_to(run_length(all)).freeze()));
                    ready!(tap.poll_send(context, run))?;
                    continue;
                }
                Some((COPY_DATA, size)) => size - tap.buffer.len(),
                Some((_, size)) => {
                    tap.owed = size;
                    continue;
                }
                None => 0,
            };
            if tap.buffer.capacity() - tap.buffer.len() < missing.max(RUN_BYTES / 4) {
                let mut fresh = BytesMut::with_capacity(tap.buffer.len() + missing.max(RUN_BYTES));
                fresh.extend_from_slice(&tap.buffer);
                tap.buffer = fresh;
            }
            if ready!(poll_read_buf(Pin::new(&mut tap.stream), context, &mut tap.buffer))? == 0 {
                return Ok(()).into();
            }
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
