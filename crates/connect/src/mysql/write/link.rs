//! The writer's session. Its problems have their fields inside the writer.

use headrace_api::{Problem, ProblemKind, Result, sync::DatabaseTarget};
use tokio_util::sync::CancellationToken;

use crate::{
    Staged,
    mysql::{
        errors,
        server::{Access, Server},
        settings::Settings,
        sql::literal,
        table::{Name, Table},
        wire::{self, Outcome, Row, Session},
    },
};

/// The only ones of the session's modes that stay while rows are written. They decide which dates
/// the table takes, and the rest would let values be changed or misread.
const KEPT_MODES: [&str; 4] =
    ["NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ALLOW_INVALID_DATES", "ERROR_FOR_DIVISION_BY_ZERO"];

pub struct Link {
    server: Server,
    session: Session,
    pub name: Name,
    /// Whether the table was there when the session began.
    pub exists: bool,
    pub progress: Progress,
}

#[derive(Clone, Copy)]
pub enum Progress {
    Undoable,
    /// A statement before the load may have committed.
    Prepared,
    Committing,
    Committed,
}

impl Progress {
    /// What a failure at this point leaves behind, if that isn't the table as it was.
    fn aftermath(self) -> Option<&'static str> {
        match self {
            Self::Undoable => None,
            Self::Prepared => {
                Some("No row was written, but statements before the load can't be undone.")
            }
            Self::Committing => Some("It is not known whether the rows were committed."),
            Self::Committed => Some("The rows were already committed, and stay."),
        }
    }
}

impl Link {
    pub async fn open(server: &Server, target: &DatabaseTarget, access: Access) -> Result<Self> {
        let open = async {
            let mut session = server.session(access, &target.session_sql).await?;
            let id = session.id;
            let find = async {
                let name = Name::resolve(&mut session, &server.at.database, &target.table).await?;
                Ok((name.entry(&mut session).await?.is_some(), name))
            };
            let (exists, name) = server.step(id, find).await?;
            Ok(Self { server: server.clone(), session, name, exists, progress: Progress::Undoable })
        };
        open.await.map_err(of_target)
    }

    pub fn database(&self) -> &str {
        &self.server.at.database
    }

    /// Waits for work on the session. The outer error is a stop or a silence.
    async fn wait<'a, T, F: Future<Output = T>>(
        &'a mut self,
        work: impl FnOnce(&'a mut Session) -> F,
    ) -> Result<T> {
        let (id, work) = (self.session.id, work(&mut self.session));
        self.server.step(id, async { Ok(work.await) }).await.map_err(of_target)
    }

    pub fn failed(&self, error: &wire::Error) -> Problem {
        of_target(errors::writing(error, &self.name.table))
    }

    /// Runs a statement that the server may well refuse.
    pub async fn attempt(&mut self, sql: &str) -> Result<wire::Result<Outcome>> {
        self.wait(|session| session.execute(sql)).await
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        self.attempt(sql).await?.map(drop).map_err(|error| self.failed(&error))
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.wait(|session| session.query(sql)).await?.map_err(|error| self.failed(&error))
    }

    /// What the server has against a statement, which is not run.
    pub async fn objection(&mut self, sql: &str) -> Result<Option<wire::Error>> {
        Ok(self.wait(|session| session.prepare(sql)).await?.err())
    }

    pub async fn settings(&mut self) -> Result<Settings> {
        self.wait(Settings::of).await?.map_err(|error| self.failed(&error))
    }

    /// Sets the session up to write values exactly, and gives the settings to restore after that.
    ///
    /// Only a fixed offset tells the instants of a repeated hour apart. Today's is used, so that
    /// `NOW()` in defaults and triggers keeps its meaning.
    pub async fn be_strict(&mut self, writes_instants: bool) -> Result<Settings> {
        let settings = self.settings().await?;
        let kept = KEPT_MODES.into_iter().filter(|mode| settings.has_mode(mode));
        let modes: Vec<_> = kept.chain(["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"]).collect();
        let mut sql = format!(
            "SET NAMES utf8mb4, sql_notes = 1, unique_checks = 1, autocommit = 0, sql_mode = '{}'",
            modes.join(",")
        );
        if writes_instants {
            let (offset, sign) =
                (settings.zone.offset, if settings.zone.offset < 0 { '-' } else { '+' });
            let minutes = offset.abs() / 60;
            sql += &format!(", time_zone = '{sign}{:02}:{:02}'", minutes / 60, minutes % 60);
        }
        self.execute(&sql).await?;
        Ok(settings)
    }

    /// The target as it is now, provided that a load into it can be undone.
    pub async fn table(&mut self) -> Result<Table> {
        let name = self.name.clone();
        let table = self.wait(|session| Table::find(session, name)).await?.map_err(of_target)?;
        self.check_engine(table.engine.as_deref()).await?;
        Ok(table)
    }

    /// A temporary table.
    pub async fn describe(&mut self, name: Name) -> Result<Table> {
        let columns = self.wait(|session| name.columns(session)).await?;
        Ok(Table { columns: columns.map_err(|error| self.failed(&error))?, name, engine: None })
    }

    /// `None` stands for a view.
    pub async fn check_engine(&mut self, engine: Option<&str>) -> Result<()> {
        let table = self.name.table.clone();
        let Some(engine) = engine else {
            return Err(Problem::invalid(format!("`{table}` is a view."))
                .fix("Write to the table behind it.")
                .field("target.table"));
        };
        let undoes = format!(
            "SELECT 1 FROM information_schema.ENGINES WHERE savepoints = 'YES' AND engine = {}",
            literal(engine)
        );
        if engine != "InnoDB" && self.query(&undoes).await?.is_empty() {
            return Err(Problem::invalid(format!(
                "`{table}` uses the {engine} engine, which can't undo a load that fails."
            ))
            .fix("Convert it with ALTER TABLE … ENGINE = InnoDB.")
            .field("target.table"));
        }
        Ok(())
    }

    /// Gets leave to do what can't be undone. From then on, a stop would only do harm.
    pub async fn confirm(&mut self, rows: &mut dyn Staged) -> Result<()> {
        rows.confirm().await?;
        self.server.control.stop = CancellationToken::new();
        Ok(())
    }

    /// Adds what a failure leaves behind. If that is anything, starting over is no longer safe.
    pub fn explain(&self, mut problem: Problem) -> Problem {
        if let Some(aftermath) = self.progress.aftermath() {
            problem.message = format!("{} {aftermath}", problem.message);
            if problem.kind == ProblemKind::Interrupted {
                problem.kind = ProblemKind::Unavailable;
            }
        }
        problem
    }
}

pub fn of_target(problem: Problem) -> Problem {
    if problem.field.is_some() { problem.within("target") } else { problem }
}
