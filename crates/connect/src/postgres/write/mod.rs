//! Loading rows into a table, all in one transaction.

mod binary;
mod chunk;
mod columns;
pub mod delivery;
mod exactness;
mod load;
mod refusal;
mod shape;
mod sql;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Problem, Result, job::LogEntry, sync::DatabaseTarget, table::Column, words::count,
};
use tokio::{task::spawn_blocking, time::timeout};
use tokio_postgres::error::Severity;

use self::{chunk::Chunk, load::Load, shape::Shape};
use super::{
    errors, names,
    server::{Server, Session},
};
use crate::{Destination, Staged, TakesOutlier};

/// Under a stricter default, an upsert would fail on rows that others change meanwhile.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

pub struct Writer {
    pub server: Arc<Server>,
    pub target: DatabaseTarget,
    /// The columns to write. None means all that can be.
    pub listed: Vec<String>,
}

#[async_trait]
impl Destination for Writer {
    async fn columns(&self) -> Result<Option<Vec<Column>>> {
        let Self { server, target, listed } = self;
        let check = async {
            let session = server.session().await?;
            let describe = async {
                session.begin(BEGIN, &target.session_sql, &target.table).await?;
                if target.pre_sql.iter().any(|sql| may_redefine(sql)) {
                    return Ok(None);
                }
                Ok(Some(Shape::find(&session, target, listed).await?.warehouse_columns()))
            };
            server.step(session.canceller(), describe).await
        };
        check.await.map_err(in_writer)
    }

    fn takes_outlier(&self) -> Option<TakesOutlier> {
        Some(columns::takes_outlier)
    }

    async fn load(&self, rows: &mut dyn Staged) -> Result<Vec<LogEntry>> {
        let Self { server, target, listed } = self;
        let session = &server.session().await.map_err(in_writer)?;
        let prepare = async {
            session.begin(BEGIN, &target.session_sql, &target.table).await?;
            self.run(session, &target.pre_sql, "pre_sql").await?;
            let shape = Shape::find(session, target, listed).await?;
            Load::start(session, Arc::new(shape)).await
        };
        let mut load = self.step(session, prepare).await?;
        let shape = load.shape.clone();
        if rows.columns().len() != shape.columns.len() {
            let given = count(rows.columns().len() as u64, "column");
            let (table, taken) = (&shape.table, shape.columns.len());
            return Err(Problem::invalid(format!(
                "The job has {given}, and `{table}` takes {taken}."
            ))
            .fix("List the columns to write.")
            .field("columns"));
        }
        rows.convert_to(shape.warehouse_columns())?;

        let mut next = spelled(rows, &shape, 0).await?;
        while let Some(chunk) = next {
            // The next rows are spelled while the server works on these.
            let (refusals, following) = tokio::join!(
                self.step(session, load.write(&chunk)),
                spelled(rows, &shape, chunk.first + chunk.rows() as u64),
            );
            refusals?.into_iter().try_for_each(|refusal| rows.refuse(refusal))?;
            next = following?;
        }

        let finish = async {
            load.finish().await?;
            self.run(session, &target.post_sql, "post_sql").await?;
            // So that a deferred constraint fails here, and not in the commit.
            let sql = "SET CONSTRAINTS ALL IMMEDIATE";
            let failed = |error| errors::on_table(&error, &shape.table);
            session.client.batch_execute(sql).await.map_err(failed)?;
            let id = session.client.query_typed_one("SELECT txid_current()", &[]).await;
            id.and_then(|row| row.try_get(0)).map_err(failed)
        };
        let transaction = self.step(session, finish).await?;
        rows.confirm().await?;
        self.commit(session, transaction).await.map_err(in_writer)?;
        Ok(shape.notes())
    }
}

impl Writer {
    async fn step<T>(&self, session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.server.step(session.canceller(), work).await.map_err(in_writer)
    }

    async fn run(&self, session: &Session, statements: &[String], field: &str) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        // A table that is yet to be made has no other name than the one typed.
        let typed = &self.target.table;
        let table = names::find(session, typed).await?.map_or(typed.clone(), |found| found.sql);
        let filled: Vec<_> = statements.iter().map(|sql| sql.replace("@table", &table)).collect();
        session.run_users(&filled, field).await
    }

    /// Not to be stopped, nor tried again unless the server says that it rolled back.
    async fn commit(&self, session: &Session, transaction: i64) -> Result<()> {
        let table = &self.target.table;
        match timeout(self.server.control.patience, session.client.batch_execute("COMMIT")).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error))
                if error.as_db_error().and_then(|error| error.parsed_severity())
                    == Some(Severity::Error) =>
            {
                Err(errors::on_table(&error, table))
            }
            _ => Err(Problem::unavailable(format!(
                "The connection was lost during the commit, so it is unknown whether `{table}` \
                 has all the rows or none."
            ))
            .fix(format!("Before you run the job again, ask: SELECT txid_status({transaction})"))
            .field("source")),
        }
    }
}

async fn spelled(rows: &mut dyn Staged, shape: &Arc<Shape>, first: u64) -> Result<Option<Chunk>> {
    let Some(cells) = rows.next_with_outliers(columns::takes_outlier).await? else {
        return Ok(None);
    };
    let shape = shape.clone();
    spawn_blocking(move || Some(Chunk::new(&cells, &shape, first))).await.map_err(Problem::internal)
}

/// Whether a statement may make the target or change its columns.
fn may_redefine(sql: &str) -> bool {
    let redefines = |word: &str| {
        ["create", "alter", "drop", "call", "do"].iter().any(|verb| word.eq_ignore_ascii_case(verb))
    };
    sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(redefines)
}

/// All of a writer's fields but its columns are its target's.
fn in_writer(problem: Problem) -> Problem {
    match problem.field.as_deref() {
        None | Some("columns") => problem,
        Some(_) => problem.within("target"),
    }
}
