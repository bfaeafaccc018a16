//! Streaming queries' rows into batches.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use headrace_api::{Problem, Result, job::LogEntry};
use mysql_async::{BinaryProtocol, Conn, QueryResult, prelude::Queryable};
use tokio::{runtime::Handle, time::timeout};

use super::{decode::Decoders, errors, select::Select, server::Server};
use crate::{Batch, Origin, Sink, Split};

/// A slow query's rows are handed on this often, so that progress shows.
const FLUSH_EVERY: Duration = Duration::from_millis(500);

/// The queries of one scan. Each is run by the first session that is free.
pub struct Rows {
    server: Arc<Server>,
    table: String,
    columns: Vec<String>,
    queries: Vec<String>,
    next_query: AtomicUsize,
    rows_read: AtomicU64,
}

pub struct MysqlSplit {
    pub rows: Arc<Rows>,
    pub session: Conn,
}

impl Split for MysqlSplit {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        Handle::current().block_on(self.rows.read(self.session, sink)).map(|()| Vec::new())
    }
}

impl Rows {
    pub fn new(server: Arc<Server>, select: &Select, queries: Vec<String>) -> Self {
        Self {
            server,
            table: select.table_name.clone(),
            columns: select.columns.iter().map(|column| column.name.clone()).collect(),
            queries,
            next_query: AtomicUsize::new(0),
            rows_read: AtomicU64::new(0),
        }
    }

    pub async fn read(
        &self,
        mut session: Conn,
        mut sink: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let stop = &self.server.control.stop;
        while let Some(sql) = self.queries.get(self.next_query.fetch_add(1, Relaxed)) {
            let outcome = stop.run_until_cancelled(self.run(&mut session, sql, &mut sink)).await;
            if let Err(problem) = outcome.unwrap_or_else(|| Err(Problem::cancelled())) {
                self.server.kill(session.id()).await;
                return Err(problem);
            }
        }
        Ok(())
    }

    async fn run(
        &self,
        session: &mut Conn,
        sql: &str,
        sink: &mut impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let Server { name, control, .. } = &*self.server;
        let failed = |error| errors::reading(&error, &self.table);
        let mut result = control.wait(name, session.exec_iter(sql, ())).await?.map_err(failed)?;
        let mut decoders = Decoders::new(result.columns_ref());
        let mut last_heard = Instant::now();
        loop {
            let filled = timeout(FLUSH_EVERY, fill(&mut result, &mut decoders)).await;
            let ended = filled.unwrap_or(Ok(false)).map_err(failed)?;
            if decoders.rows() > 0 {
                sink(self.batch(&mut decoders)?)?;
                last_heard = Instant::now();
            }
            if ended {
                return Ok(());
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
            let (table, column) = (&self.table, &self.columns[index]);
            Problem::invalid(format!("The column `{column}` of `{table}` holds broken text."))
                .fix(format!("Repair it, or read its bytes with CAST({column} AS BINARY)."))
                .field("columns")
        })?;
        Ok(Batch { columns, rows, bytes, origin, rejects: Vec::new() })
    }
}

/// Decodes rows until a batch is full, and tells whether the result has ended. No row is lost if
/// it is dropped half way.
async fn fill(
    result: &mut QueryResult<'_, 'static, BinaryProtocol>,
    decoders: &mut Decoders,
) -> mysql_async::Result<bool> {
    while !decoders.is_full() {
        let Some(row) = result.next().await? else { return Ok(true) };
        decoders.push(&row);
    }
    Ok(false)
}
