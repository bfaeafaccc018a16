//! Runs a script's statements in turn.

mod engine;
mod insert;
mod lineage;
mod pages;
mod planning;
mod resume;
mod statements;

use std::{
    collections::HashMap,
    mem,
    sync::Arc,
    time::{Instant, SystemTime},
};

use arrow::datatypes::DataType;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use datafusion::{logical_expr::LogicalPlan, sql::sqlparser::ast::Query};
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    engine::Cluster,
    job::{CatalogChange, Committer},
    problem::Position,
    query::{ResultColumn, StatementResult},
};
use tokio_util::sync::CancellationToken;

pub(super) use self::{
    engine::{Engine, Sink, physical_plan, thrifty},
    statements::without_rows,
};
use self::{
    pages::Pages,
    planning::Tables,
    statements::{Names, Pinned, Rehearsal},
};
use super::{
    Catalog,
    errors::near,
    modes::Modes,
    plan::result_name,
    syntax::{self, Action, Statement},
    typing::Binder,
};
use crate::depot::Depot;

const MAX_MISTAKES: usize = 100;

/// What a script runs in.
pub struct Session<'a> {
    pub job: Uuid,
    pub storage: &'a Depot,
    /// Where bare table names belong.
    pub schema: &'a str,
    pub timezone: Tz,
    /// What the engine may hold in memory, in bytes.
    pub memory_limit: u64,
    pub catalog: Arc<dyn Catalog>,
    pub stop: &'a CancellationToken,
}

impl Session<'_> {
    /// Reads the whole script, then runs it up to the first statement that fails.
    ///
    /// Each statement commits by itself, and goes to `done` once its result pages are written.
    ///
    /// Of the first statements, which have taken effect before, it repeats only the ones that define
    /// something for the rest, and fails if they could now define something else.
    pub async fn run(
        &self,
        script: &str,
        statements_done: u32,
        cluster: Option<Cluster>,
        mut done: impl FnMut(StatementResult),
    ) -> Result<()> {
        let statements = resume::remaining(script, syntax::parse_script(script)?, statements_done)?;
        let mut script = Script::new(self, Purpose::Run)?;
        if let Some(cluster) = cluster {
            script.engine.send_to(cluster, self);
        }
        for (index, statement) in statements {
            let result = script.statement(index, statement).await?;
            if result.pages > 0 {
                self.catalog.keep_rows(result.statement).await?;
            }
            done(result);
        }
        Ok(())
    }

    /// Finds the first mistake of each statement, without reading a row or changing anything.
    ///
    /// A statement sees the tables and functions as those before it would leave them.
    pub async fn check(&self, script: &str) -> Result<Vec<Problem>> {
        let session = Session { catalog: Arc::new(Rehearsal::of(&self.catalog)), ..*self };
        let mut checked = Script::new(&session, Purpose::Check)?;
        let mut mistakes = Vec::new();
        for statement in syntax::parse_each(script) {
            let mistake = match statement {
                Ok(statement) => checked.statement(0, statement).await.err(),
                Err(mistake) => Some(mistake),
            };
            match mistake {
                Some(stopped @ Problem { kind: ProblemKind::Cancelled, .. }) => {
                    return Err(stopped);
                }
                _ if mistakes.len() == MAX_MISTAKES => break,
                mistake => mistakes.extend(mistake),
            }
        }
        Ok(mistakes)
    }

    /// Plans a query that is in no script.
    pub(super) async fn plan_alone(
        &self,
        query: Box<Query>,
    ) -> Result<(Engine, LogicalPlan, Tables)> {
        let (mut script, pinned) =
            (Script::new(self, Purpose::Run)?, Pinned::of(self.catalog.clone()));
        let start = Position { line: 1, column: 1 };
        let (plan, tables) = script.run(self, pinned).plan(query, None, start).await?;
        Ok((script.engine, plan, tables))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    Explain,
    Check,
}

/// What one statement leaves to the next.
struct Script<'a> {
    session: &'a Session<'a>,
    purpose: Purpose,
    engine: Engine,
    modes: Modes,
    names: Names,
    result_bytes: u64,
}

impl<'a> Script<'a> {
    fn new(session: &'a Session<'a>, purpose: Purpose) -> Result<Self> {
        let (engine, modes, names) = (Engine::new(session)?, Modes::default(), Names::default());
        Ok(Self { session, purpose, engine, modes, names, result_bytes: 0 })
    }

    async fn statement(&mut self, index: u32, statement: Statement) -> Result<StatementResult> {
        let Statement { sql, at, mut action } = statement;
        let session = self.session;
        if session.stop.is_cancelled() {
            return Err(Problem::cancelled());
        }
        if let Some(cluster) = &self.engine.cluster {
            cluster.notes().clear();
        }
        let (mut purpose, mut catalog) = (self.purpose, session.catalog.clone());
        if let Action::Explain(explained) = action {
            (action, catalog) = (*explained, Arc::new(Rehearsal::of(&catalog)));
            purpose = if purpose == Purpose::Run { Purpose::Explain } else { purpose };
        }
        // What outlives the script is read as it will be later: in its own schema, and alone.
        let home = action.stored_name().map(|name| name.resolve(session.schema).schema);
        let hidden = home.is_some().then(|| mem::take(&mut self.names));
        let (schema, pinned) = (home.as_deref().unwrap_or(session.schema), Pinned::of(catalog));
        let session = Session { schema, catalog: pinned.clone(), ..*session };
        let mut run = Run { purpose, index, sql, line: at.line, ..self.run(&session, pinned) };
        let outcome = match run.statement(action, at).await {
            Ok(_) if purpose == Purpose::Explain => run.explanation().await,
            outcome => outcome,
        };
        let result = outcome.map(|outcome| run.result(outcome));
        if let Some(names) = hidden {
            self.names = names;
        }
        result.map_err(|problem| match problem.kind {
            ProblemKind::Cancelled => problem,
            _ => near(at)(problem),
        })
    }

    fn run<'r>(&'r mut self, session: &'r Session<'r>, pinned: Arc<Pinned>) -> Run<'r> {
        Run {
            session,
            engine: &mut self.engine,
            modes: &mut self.modes,
            given: self.names.rows.clone(),
            names: &mut self.names,
            pinned,
            purpose: self.purpose,
            plans: Vec::new(),
            index: 0,
            sql: String::new(),
            line: 1,
            started: Instant::now(),
            now: SystemTime::now().into(),
            result_bytes: &mut self.result_bytes,
        }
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

/// One statement being run.
struct Run<'a> {
    session: &'a Session<'a>,
    engine: &'a mut Engine,
    modes: &'a mut Modes,
    names: &'a mut Names,
    /// The relations that its queries may name with an `@`.
    given: HashMap<String, LogicalPlan>,
    /// The session's catalog.
    pinned: Arc<Pinned>,
    purpose: Purpose,
    /// Those that were not run, each with what its rows are for.
    plans: Vec<(Option<String>, LogicalPlan)>,
    index: u32,
    sql: String,
    line: u32,
    started: Instant,
    now: DateTime<Utc>,
    /// The size of the script's result pages so far.
    result_bytes: &'a mut u64,
}

impl Run<'_> {
    fn binder(&self, at: Position) -> Binder {
        Binder { zone: self.zone(), modes: *self.modes, now: self.now, at }
    }

    fn zone(&self) -> Tz {
        self.modes.zone.unwrap_or(self.session.timezone)
    }

    /// Whether rows are read and written.
    fn is_real(&self) -> bool {
        self.purpose == Purpose::Run
    }

    fn result(&self, Outcome { columns, rows, pages, message }: Outcome) -> StatementResult {
        let (statement, sql, line) = (self.index, self.sql.clone(), self.line);
        let elapsed_ms = self.started.elapsed().as_millis() as u64;
        let notes = self.engine.cluster.as_ref().map(|cluster| cluster.notes().join(" "));
        let engine_note = notes.filter(|notes| !notes.is_empty());
        StatementResult {
            statement,
            sql,
            line,
            columns,
            rows,
            pages,
            message,
            elapsed_ms,
            engine_note,
        }
    }

    /// Commits changes, of which `message` tells. Gives nothing if they left things as they were.
    async fn apply(
        &self,
        changes: Vec<CatalogChange>,
        at: Position,
        message: String,
    ) -> Result<Option<Outcome>> {
        if self.is_real() {
            let cleared = self.session.clear(&changes, Committer::Statement(self.index));
            cleared.await.map_err(near(at))?;
        }
        let result = self.result(Outcome::said(message.clone()));
        let applied = self.session.catalog.apply(changes, result).await.map_err(near(at))?;
        Ok(applied.changed.then(|| Outcome::said(message)))
    }

    /// Commits changes that have no `IF EXISTS` about them.
    async fn commit(
        &self,
        changes: Vec<CatalogChange>,
        at: Position,
        message: String,
    ) -> Result<Outcome> {
        self.apply(changes, at, message.clone()).await.map(|_| Outcome::said(message))
    }

    /// Runs the plan into `sink`. Unless the run is real, the sink comes back as it is.
    async fn drain<S: Sink>(&mut self, aim: String, plan: LogicalPlan, sink: S) -> Result<S> {
        if !self.is_real() {
            self.plans.push((Some(aim), plan));
            return Ok(sink);
        }
        self.engine.drain(plan, sink, self.session.stop).await
    }

    async fn query(&mut self, query: Box<Query>, at: Position) -> Result<Outcome> {
        let (plan, _) = self.plan(query, None, at).await?;
        if !self.is_real() {
            self.note_reads(&plan)?;
            self.plans.push((None, plan));
            return Ok(Outcome::default());
        }
        let fields = plan.schema().fields().iter().enumerate();
        let masked = super::scan::masked_outputs(&plan);
        let columns = fields.map(|(index, field)| headrace_api::query::ResultColumn {
            masked: masked.contains(&index),
            ..pages::column(result_name(field.name(), index), field.data_type())
        });
        let pages = self.pages(columns.collect());
        let pages = self.engine.drain(plan, pages, self.session.stop).await?;
        Ok(self.close(pages))
    }

    async fn explanation(&mut self) -> Result<Outcome> {
        let mut lines = Vec::new();
        for (aim, plan) in std::mem::take(&mut self.plans) {
            let indent = if aim.is_some() { "  " } else { "" };
            lines.extend(aim.map(|aim| [aim]));
            let plan = self.engine.explain(plan).await?;
            lines.extend(plan.lines().map(|line| [format!("{indent}{line}")]));
        }
        self.listing(["plan"], lines)
    }

    /// A result of text that is already at hand.
    fn listing<const N: usize>(
        &mut self,
        names: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Outcome> {
        if self.purpose == Purpose::Check {
            return Ok(Outcome::default());
        }
        let mut pages =
            self.pages(names.map(|name| pages::column(name.into(), &DataType::Utf8)).into());
        rows.into_iter().try_for_each(|row| pages.push(row.map(Some).into()))?;
        pages.finish()?;
        Ok(self.close(pages))
    }

    fn pages(&self, columns: Vec<ResultColumn>) -> Pages {
        Pages::new(self.session, self.zone(), self.index, columns, *self.result_bytes)
    }

    fn close(&mut self, pages: Pages) -> Outcome {
        *self.result_bytes = pages.script_bytes;
        pages.outcome
    }
}
