//! Streaming queries' rows into batches.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use futures::TryStreamExt;
use headrace_api::{Problem, ProblemKind, Result, job::LogEntry, words::size};
use tokio::{
    runtime::Handle,
    time::{MissedTickBehavior, interval},
};

use super::{
    decode::Decoders,
    errors,
    select::Select,
    server::{Server, Session},
    snapshot,
    tap::{MAX_ROW_BYTES, RowTooLarge, Run},
};
use crate::{Batch, Origin, Sink, Split, database::reading::FLUSH_EVERY};

/// The queries of one scan. Each is run by the first session that is free.
pub struct Rows {
    server: Arc<Server>,
    select: Select,
    queries: Vec<String>,
    next_query: AtomicUsize,
    rows_read: AtomicU64,
}

pub struct PostgresSplit {
    pub rows: Arc<Rows>,
    pub session: Session,
    pub reuses: bool,
}

impl Split for PostgresSplit {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        Handle::current().block_on(async {
            let session = self.rows.read(self.session, sink).await?;
            if self.reuses {
                self.rows.server.release(session).await;
            }
            Ok(Vec::new())
        })
    }
}

impl Rows {
    pub fn new(server: Arc<Server>, select: Select, queries: Vec<String>) -> Self {
        Self { server, select, queries, next_query: 0.into(), rows_read: 0.into() }
    }

    pub async fn read(
        &self,
        mut session: Session,
        sink: impl FnMut(Batch) -> Result<()>,
    ) -> Result<Session> {
        let Server { name, control, .. } = &*self.server;
        let decoders = Decoders::new(&self.select.types);
        let mut reading = Reading { rows: self, decoders, sink, flushed: Instant::now() };
        let all = async {
            while let Some(query) = self.queries.get(self.next_query.fetch_add(1, Relaxed)) {
                reading.copy(&mut session, query).await?;
            }
            reading.flush()?;
            control.wait(name, snapshot::confirm_whole(&session, &self.select)).await?
        };
        let outcome = control.stop.run_until_cancelled(all).await;
        let outcome = outcome.unwrap_or_else(|| Err(Problem::cancelled()));
        if outcome.is_err() {
            self.server.cancel(session.canceller()).await;
        }
        outcome.map(|()| session)
    }
}

/// One session's share of the rows.
struct Reading<'a, S> {
    rows: &'a Rows,
    decoders: Decoders,
    sink: S,
    flushed: Instant,
}

impl<S: FnMut(Batch) -> Result<()>> Reading<'_, S> {
    async fn copy(&mut self, session: &mut Session, query: &str) -> Result<()> {
        let Rows { server, select, .. } = self.rows;
        let Session { client, runs, .. } = session;
        let sql = select.copy(query);
        // The rows come by way of the tap, so the driver gives only the end or an error.
        let mut end = pin!(async { pin!(client.copy_out(&sql).await?).try_next().await });
        let mut ticks = interval(FLUSH_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last_heard = Instant::now();
        let outcome = loop {
            tokio::select! {
                biased;
                Some(run) = runs.recv() => {
                    self.take(run)?;
                    last_heard = Instant::now();
                }
                outcome = &mut end => break outcome,
                _ = ticks.tick() => {
                    if last_heard.elapsed() > server.control.patience {
                        return Err(server.control.silence(&server.name));
                    }
                    if self.flushed.elapsed() >= FLUSH_EVERY && self.decoders.rows > 0 {
                        self.flush()?;
                        last_heard = Instant::now();
                    }
                }
            }
        };
        while let Ok(run) = runs.try_recv() {
            self.take(run)?;
        }
        outcome.map_err(|error| select.failed(&error))?;
        if self.decoders.is_inside_copy { Err(errors::garbled(&select.object)) } else { Ok(()) }
    }

    fn take(&mut self, run: Result<Run, RowTooLarge>) -> Result<()> {
        let Rows { server, select: Select { object, .. }, .. } = self.rows;
        // While rows keep coming, nothing else would look at the stop.
        if server.control.stop.is_cancelled() {
            return Err(Problem::cancelled());
        }
        let run = run.map_err(|RowTooLarge| {
            let most = size(MAX_ROW_BYTES as u64);
            Problem::new(ProblemKind::TooLarge, format!("A row of `{object}` is over {most}."))
                .fix("Leave out its largest column, or leave out the row with a filter.")
                .field("columns")
        })?;
        let mut messages = run.messages();
        loop {
            self.decoders.fill(&mut messages).ok_or_else(|| errors::garbled(object))?;
            if !self.decoders.is_full() {
                return Ok(());
            }
            self.flush()?;
        }
    }

    fn flush(&mut self) -> Result<()> {
        let Decoders { rows, bytes, .. } = self.decoders;
        if rows == 0 {
            return Ok(());
        }
        let origin = Origin::RowsFrom(self.rows.rows_read.fetch_add(rows as u64, Relaxed) + 1);
        let columns = self.decoders.finish();
        let columns = columns.ok_or_else(|| errors::garbled(&self.rows.select.object))?;
        (self.sink)(Batch { columns, rows, bytes, origin, rejects: Vec::new() })?;
        self.flushed = Instant::now();
        Ok(())
    }
}
