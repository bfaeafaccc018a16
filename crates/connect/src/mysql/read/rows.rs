//! Streaming queries' rows into batches.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use headrace_api::{Problem, Result, job::LogEntry};
use tokio::{runtime::Handle, time::timeout};

use super::{decode::Decoders, output::Output};
use crate::{
    BATCH_ROWS, Batch, Origin, Sink, Split,
    batch::BATCH_BYTES,
    database::reading::FLUSH_EVERY,
    mysql::{
        errors::capitalised,
        server::Server,
        wire::{self, Error, Session},
    },
};

/// Rows are gone over once for each column, so this much at a time has to stay in the CPU's cache.
const RUN_ROWS: usize = 256;
const RUN_BYTES: usize = 128 << 10;

/// The queries of one scan. Each is run by the first session that is free.
pub struct Rows {
    server: Arc<Server>,
    output: Output,
    queries: Vec<String>,
    next_query: AtomicUsize,
    rows_read: AtomicU64,
}

pub struct MysqlSplit {
    pub rows: Arc<Rows>,
    pub session: Session,
    /// Whether the session goes on to the next scan.
    pub reuses: bool,
}

impl Split for MysqlSplit {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let session = Handle::current().block_on(self.rows.read(self.session, sink))?;
        if self.reuses {
            self.rows.server.idle.keep(session);
        }
        Ok(Vec::new())
    }
}

impl Rows {
    pub fn new(server: Arc<Server>, output: Output, queries: Vec<String>) -> Self {
        Self { server, output, queries, next_query: 0.into(), rows_read: 0.into() }
    }

    pub async fn read(
        &self,
        mut session: Session,
        mut sink: impl FnMut(Batch) -> Result<()>,
    ) -> Result<Session> {
        let stop = &self.server.control.stop;
        while let Some(sql) = self.queries.get(self.next_query.fetch_add(1, Relaxed)) {
            let outcome = stop.run_until_cancelled(self.run(&mut session, sql, &mut sink)).await;
            if let Err(problem) = outcome.unwrap_or_else(|| Err(Problem::cancelled())) {
                self.server.kill(session.id).await;
                return Err(problem);
            }
        }
        Ok(session)
    }

    async fn run(
        &self,
        session: &mut Session,
        sql: &str,
        sink: &mut impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (Server { name, control, .. }, output) = (&*self.server, &self.output);
        let failed = |error| output.unreadable(&error);
        let results = control.wait(name, session.start(sql)).await?.map_err(failed)?;
        let mut decoders =
            Decoders::new(&output.columns, &results, output.zone).ok_or_else(|| {
                Problem::conflict(format!(
                    "The columns of {} changed during the job.",
                    output.object
                ))
                .fix("Run it again.")
                .field("columns")
            })?;
        let mut last_heard = Instant::now();
        loop {
            let filled = timeout(FLUSH_EVERY, fill(session, &mut decoders)).await;
            let ended = filled.unwrap_or(Ok(false)).map_err(failed)?;
            if decoders.rows() > 0 {
                sink(self.batch(&mut decoders)?)?;
                last_heard = Instant::now();
            }
            if ended {
                return Ok(());
            }
            // While rows keep coming, nothing here waits, and so nothing else would notice.
            if control.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            if last_heard.elapsed() > control.patience {
                return Err(control.silence(name));
            }
        }
    }

    fn batch(&self, decoders: &mut Decoders) -> Result<Batch> {
        let (rows, bytes) = (decoders.rows(), decoders.bytes());
        let origin = Origin::RowsFrom(self.rows_read.fetch_add(rows as u64, Relaxed) + 1);
        let columns = decoders.finish().map_err(|index| {
            let (object, column) =
                (capitalised(&self.output.object), &self.output.columns[index].name);
            Problem::invalid(format!("{object} holds broken text in the column `{column}`."))
                .fix(format!("Repair it, or read its bytes with CAST({column} AS BINARY)."))
                .field("columns")
        })?;
        Ok(Batch { columns, rows, bytes, origin, rejects: Vec::new() })
    }
}

/// Decodes rows until a batch is full, and tells whether the result has ended. No row is lost if
/// it is dropped half way.
async fn fill(session: &mut Session, decoders: &mut Decoders) -> wire::Result<bool> {
    while decoders.rows() < BATCH_ROWS && decoders.bytes() < BATCH_BYTES {
        let rows = RUN_ROWS.min(BATCH_ROWS - decoders.rows());
        let bytes = RUN_BYTES.min(BATCH_BYTES - decoders.bytes());
        let Some(run) = session.rows(rows, bytes).await? else {
            return Ok(true);
        };
        decoders.push(&run).ok_or(Error::Garbled)?;
    }
    Ok(false)
}
