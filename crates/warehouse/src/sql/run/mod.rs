//! Runs a script's statements in turn.

mod engine;
mod insert;
mod pages;
mod tables;

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::{Instant, SystemTime},
};

use arrow::datatypes::DataType;
use async_trait::async_trait;
use chrono::DateTime;
use chrono_tz::Tz;
use datafusion::{logical_expr::LogicalPlan, sql::sqlparser::ast::Query};
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    job::{Applied, CatalogChange, Storage, TableName, TableSnapshot},
    problem::Position,
    query::{ResultColumn, StatementResult},
};
use tokio_util::sync::CancellationToken;

use self::{
    engine::{Engine, Sink},
    pages::Pages,
};
use super::{
    errors::near,
    plan::{Prepared, Scope, result_name},
    scan::Table,
    syntax::{self, Action, Name},
    typing::Binder,
};

/// The only way from SQL to tables. Its implementation decides what the script may reach.
#[async_trait]
pub trait Catalog: Send + Sync {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>>;
    async fn open_table(&self, name: TableName, write: bool) -> Result<TableSnapshot>;
    /// Commits a change, whose files are already synced to disk, with its statement's result.
    async fn apply(&self, change: CatalogChange, result: StatementResult) -> Result<Applied>;
}

/// What a script runs in.
pub struct Session<'a> {
    pub job: Uuid,
    pub storage: &'a Storage,
    /// Where bare table names belong.
    pub schema: &'a str,
    pub timezone: Tz,
    /// What the engine may hold in memory, in bytes.
    pub memory_limit: u64,
    pub catalog: &'a dyn Catalog,
    pub stop: &'a CancellationToken,
}

impl Session<'_> {
    /// Reads the whole script, then runs it up to the first statement that fails.
    ///
    /// Each statement commits by itself, and goes to `done` once its result pages are written.
    pub async fn run(&self, script: &str, mut done: impl FnMut(StatementResult)) -> Result<()> {
        let statements = syntax::parse_script(script)?;
        let mut engine = Engine::new(self)?;
        let mut result_bytes = 0;
        for (index, statement) in (0..).zip(statements) {
            if self.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            let mut run = Run {
                session: self,
                engine: &mut engine,
                index,
                sql: statement.sql,
                line: statement.at.line,
                started: Instant::now(),
                result_bytes: &mut result_bytes,
            };
            let outcome = run.statement(statement.action, statement.at).await;
            done(run.result(outcome.map_err(|problem| match problem.kind {
                ProblemKind::Cancelled => problem,
                _ => near(statement.at)(problem),
            })?));
        }
        Ok(())
    }

    async fn open(&self, name: &Name, write: bool) -> Result<TableSnapshot> {
        self.catalog.open_table(name.resolve(self.schema), write).await.map_err(near(name.at))
    }

    fn binder(&self, at: Position) -> Binder {
        Binder { zone: self.timezone, now: DateTime::from(SystemTime::now()), at }
    }
}

#[derive(Default)]
struct Outcome {
    columns: Vec<ResultColumn>,
    rows: u64,
    pages: u32,
    message: Option<String>,
}

impl Outcome {
    fn said(message: String) -> Self {
        Self { message: Some(message), ..Self::default() }
    }
}

/// The tables of one statement, each at the one version that the statement sees.
type Tables = HashMap<TableName, Arc<Table>>;

/// One statement being run.
struct Run<'a> {
    session: &'a Session<'a>,
    engine: &'a mut Engine,
    index: u32,
    sql: String,
    line: u32,
    started: Instant,
    /// The size of the script's result pages so far.
    result_bytes: &'a mut u64,
}

impl Run<'_> {
    fn result(&self, Outcome { columns, rows, pages, message }: Outcome) -> StatementResult {
        let (statement, sql, line) = (self.index, self.sql.clone(), self.line);
        let elapsed_ms = self.started.elapsed().as_millis() as u64;
        StatementResult { statement, sql, line, columns, rows, pages, message, elapsed_ms }
    }

    /// Commits a change, of which `message` tells. Gives nothing if it left things as they were.
    async fn apply(
        &self,
        change: CatalogChange,
        table: &Name,
        message: String,
    ) -> Result<Option<Outcome>> {
        let result = self.result(Outcome::said(message.clone()));
        let applied = self.session.catalog.apply(change, result).await.map_err(near(table.at))?;
        Ok(applied.changed.then(|| Outcome::said(message)))
    }

    async fn statement(&mut self, action: Action, at: Position) -> Result<Outcome> {
        match action {
            Action::Query(query) => self.query(query, at).await,
            Action::Explain(query) => {
                let (plan, _) = self.plan(Prepared::new(query, None)?, at).await?;
                let plan = self.engine.optimize(&plan)?.display_indent().to_string();
                self.listing(["plan"], plan.lines().map(|line| [line.into()]))
            }
            Action::Insert(insert) => self.insert(insert, at).await,
            Action::CreateTable(create) => self.create_table(create).await,
            Action::DropTable { table, if_exists } => self.drop_table(&table, if_exists).await,
            Action::Truncate { table, partition } => self.truncate(&table, partition).await,
            Action::ShowTables { schema } => self.show_tables(schema).await,
            Action::ShowPartitions(table) => self.show_partitions(&table).await,
            Action::ShowCreateTable(table) => self.show_create_table(&table).await,
            Action::Describe(table) => self.describe(&table).await,
            Action::Set { flag } => {
                Ok(Outcome::said(format!("Accepted `{flag}`, which changes nothing here.")))
            }
        }
    }

    async fn query(&mut self, query: Box<Query>, at: Position) -> Result<Outcome> {
        let (plan, _) = self.plan(Prepared::new(query, None)?, at).await?;
        let fields = plan.schema().fields().iter().enumerate();
        let columns = fields.map(|(index, field)| {
            pages::column(result_name(field.name(), index), field.data_type())
        });
        let pages = self.pages(columns.collect());
        let pages = self.engine.drain(plan, pages, self.session.stop).await?;
        Ok(self.close(pages))
    }

    /// Opens the query's tables, and plans it on them.
    async fn plan(&self, query: Prepared, at: Position) -> Result<(LogicalPlan, Tables)> {
        let (session, mut tables) = (self.session, Tables::new());
        for name in &query.tables {
            if let Entry::Vacant(entry) = tables.entry(name.resolve(session.schema)) {
                entry.insert(Arc::new(Table::new(
                    session.storage,
                    session.open(name, false).await?,
                )));
            }
        }
        let options = self.engine.options();
        let scope = Scope {
            default_schema: session.schema,
            tables: &tables,
            options,
            binder: session.binder(at),
        };
        Ok((query.plan(scope)?, tables))
    }

    /// A result of text that is already at hand.
    fn listing<const N: usize>(
        &mut self,
        names: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Outcome> {
        let mut pages =
            self.pages(names.map(|name| pages::column(name.into(), &DataType::Utf8)).into());
        rows.into_iter().try_for_each(|row| pages.push(row.map(Some).into()))?;
        pages.finish()?;
        Ok(self.close(pages))
    }

    fn pages(&self, columns: Vec<ResultColumn>) -> Pages {
        Pages::new(self.session, self.index, columns, *self.result_bytes)
    }

    fn close(&mut self, pages: Pages) -> Outcome {
        *self.result_bytes = pages.script_bytes;
        pages.outcome
    }
}
