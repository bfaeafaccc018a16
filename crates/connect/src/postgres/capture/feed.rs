//! The stream of a replication connection.
//!
//! A task of its own reads a little ahead and reports to the server, so the connection lasts
//! however long the reader is busy.

use std::{sync::Arc, time::Duration};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use headrace_api::{Problem, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::{mpsc, watch},
    time::{Instant, MissedTickBehavior, interval, timeout, timeout_at},
};

use super::{
    link::{Complaint, Link},
    moment::Lsn,
};
use crate::postgres::{
    errors,
    server::Server,
    tap::{COPY_DATA, HEADER, MAX_ROW_BYTES, RUN_BYTES, header, run_length},
};

const REPORT_EVERY: Duration = Duration::from_secs(1);
const RUNS_AHEAD: usize = 2;
/// Enough of a change to tell its table.
const HEAD_BYTES: usize = 64;

/// The body of a `CopyData` message.
pub enum Piece {
    Whole(Bytes),
    /// The start of one that is too large to hold.
    Head(Bytes),
}

enum Delivery {
    /// Whole messages, with their headers.
    Run(Bytes),
    Head(Bytes),
}

pub struct Feed {
    server: Arc<Server>,
    deliveries: mpsc::Receiver<Result<Delivery>>,
    acknowledged: watch::Sender<Lsn>,
    run: Bytes,
    held: Option<Piece>,
}

impl Feed {
    /// The link has started to stream. It is closed when the feed is dropped.
    pub fn start(server: Arc<Server>, link: Link, acknowledged: Lsn) -> Self {
        let (sender, deliveries) = mpsc::channel(RUNS_AHEAD);
        let (acknowledged, reports) = watch::channel(acknowledged);
        let mut pump = Pump { server: server.clone(), link, reports, to_skip: 0 };
        tokio::spawn(async move {
            let outcome = pump.run(&sender).await;
            drop(pump);
            if let Err(problem) = outcome {
                // Nobody may be left to hear of it.
                let _ = sender.send(Err(problem)).await;
            }
        });
        Self { server, deliveries, acknowledged, run: Bytes::new(), held: None }
    }

    /// The next piece, if it has arrived.
    pub fn next(&mut self) -> Option<Piece> {
        self.held.take().or_else(|| {
            let mut message = self.run.split_to(header(&self.run)?.1);
            message.advance(HEADER);
            Some(Piece::Whole(message))
        })
    }

    pub fn put_back(&mut self, piece: Piece) {
        self.held = Some(piece);
    }

    /// Once `next` has no more, waits for some or for the deadline.
    pub async fn wait(&mut self, deadline: Option<std::time::Instant>) -> Result<()> {
        let delivery = async {
            match deadline {
                Some(deadline) => timeout_at(deadline.into(), self.deliveries.recv()).await.ok(),
                None => Some(self.deliveries.recv().await),
            }
        };
        let delivery = self.server.control.stop.run_until_cancelled(delivery).await;
        if let Some(delivery) = delivery.ok_or_else(Problem::cancelled)? {
            match delivery.unwrap_or_else(|| Err(broken(&self.server)))? {
                Delivery::Run(run) => self.run = run,
                Delivery::Head(head) => self.held = Some(Piece::Head(head)),
            }
        }
        Ok(())
    }

    /// Lets the slot move up to `stored`. The server answers each report with how far it has come.
    pub fn report(&self, stored: Lsn) {
        self.acknowledged.send_modify(|acknowledged| *acknowledged = stored.max(*acknowledged));
    }
}

struct Pump {
    server: Arc<Server>,
    link: Link,
    reports: watch::Receiver<Lsn>,
    /// How much of an oversized message is still to come.
    to_skip: usize,
}

impl Pump {
    /// Ends without a problem when the feed is dropped.
    async fn run(&mut self, deliveries: &mpsc::Sender<Result<Delivery>>) -> Result<()> {
        let server = self.server.clone();
        let patience = server.control.patience;
        let mut ticks = interval(REPORT_EVERY.min(patience / 4).max(Duration::from_millis(1)));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut ready, mut last_heard) = (None, Instant::now());
        loop {
            if ready.is_none() {
                ready = self.cut()?;
            }
            let Link { stream, unread } = &mut self.link;
            // The socket clears all the room that it is offered, at each read.
            let mut stream = stream.take(RUN_BYTES as u64);
            let read = timeout_at(last_heard + patience, stream.read_buf(unread));
            tokio::select! {
                biased;
                changed = self.reports.changed() => {
                    // The last report also goes out when the feed is dropped.
                    self.report().await?;
                    if changed.is_err() {
                        return self.send(b"X\0\0\0\x04").await;
                    }
                }
                _ = ticks.tick() => self.report().await?,
                Ok(room) = deliveries.reserve(), if ready.is_some() => {
                    if let Some(delivery) = ready.take() {
                        room.send(Ok(delivery));
                    }
                    last_heard = Instant::now();
                }
                read = read, if ready.is_none() => {
                    match read.map_err(|_| server.control.silence(&server.name))? {
                        Ok(1..) => last_heard = Instant::now(),
                        _ => return Err(broken(&server)),
                    }
                }
            }
        }
    }

    /// Takes what is whole off the buffer, or else makes room for more.
    fn cut(&mut self) -> Result<Option<Delivery>> {
        let unread = &mut self.link.unread;
        loop {
            let skipped = self.to_skip.min(unread.len());
            unread.advance(skipped);
            self.to_skip -= skipped;
            let wanted = match header(unread) {
                Some((COPY_DATA, size @ MAX_ROW_BYTES..)) => {
                    if let Some(head) = unread.get(HEADER..HEAD_BYTES) {
                        self.to_skip = size;
                        return Ok(Some(Delivery::Head(Bytes::copy_from_slice(head))));
                    }
                    HEAD_BYTES
                }
                Some((_, MAX_ROW_BYTES..)) => return Err(errors::garbled(&self.server.name)),
                Some((_, size)) if size > unread.len() => size,
                Some((COPY_DATA, _)) => {
                    let run = unread.split_to(run_length(unread));
                    return Ok(Some(Delivery::Run(run.freeze())));
                }
                Some((b'E', size)) => {
                    return Err(Complaint::parse(&unread[HEADER..size]).problem(&self.server.name));
                }
                // A notice, or a changed setting.
                Some((b'N' | b'S', size)) => {
                    self.to_skip = size;
                    continue;
                }
                Some(_) => return Err(broken(&self.server)),
                None => HEADER,
            };
            if unread.capacity() < wanted.max(unread.len() + RUN_BYTES / 16) {
                // Not `reserve`, which would keep the size of the largest message for ever.
                let mut larger = BytesMut::with_capacity(wanted + RUN_BYTES);
                larger.extend_from_slice(unread);
                *unread = larger;
            }
            return Ok(None);
        }
    }

    /// A standby status update that asks for a reply.
    async fn report(&mut self) -> Result<()> {
        let Lsn(stored) = *self.reports.borrow_and_update();
        let mut message = b"d\0\0\0\x26r".to_vec();
        // Written, flushed and applied, and then a clock that the server only displays.
        [stored, stored, stored, 0].into_iter().for_each(|field| message.put_u64(field));
        message.put_u8(1);
        self.send(&message).await
    }

    async fn send(&mut self, message: &[u8]) -> Result<()> {
        let stream = &mut self.link.stream;
        let send = async { stream.write_all(message).await.and(stream.flush().await) };
        match timeout(self.server.control.patience, send).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(broken(&self.server)),
        }
    }
}

fn broken(server: &Server) -> Problem {
    Problem::interrupted(format!("The connection to the log of `{}` broke.", server.name))
        .fix("Check the network and the server, then try again.")
        .field("source")
}
