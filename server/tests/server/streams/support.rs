//! A source database, and a server that captures it.

use std::cell::Cell;

use futures::future::LocalBoxFuture;
use headrace_api::{
    Env::Dev,
    Problem, Result,
    stream::{
        CreateStream, GetStream, ListStreamEvents, PauseStream, ResumeStream, ResyncStream, Stream,
        StreamDefinition, TableChoice, TableComparison, TablePhase, TableStatus, UpdateStream,
        VerifyStream, WaitForStream,
    },
};
use headrace_testkit::{TestMysql, TestPostgres, eventually};
use tokio::process::Command;

use crate::support::{Server, Store, User, lines, shop};

/// The name of the stream that [`Streaming`] works on, in development.
pub const STREAM: &str = "live";
/// The name of its data source, which both environments have.
pub const SOURCE: &str = "database";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    Mysql,
    Mariadb,
    Postgres,
}

/// A database whose account may capture it.
pub enum Source {
    Mysql(TestMysql),
    Postgres(Box<TestPostgres>),
}

impl Source {
    pub async fn start(engine: Engine) -> Self {
        let database = match engine {
            Engine::Mysql => TestMysql::start().await,
            Engine::Mariadb => TestMysql::start_mariadb().await,
            Engine::Postgres => {
                let database = TestPostgres::start().await;
                database.allow_capture().await;
                return Self::Postgres(database.into());
            }
        };
        database.allow_capture().await;
        Self::Mysql(database)
    }

    pub fn url(&self) -> String {
        match self {
            Self::Mysql(database) => database.url(),
            Self::Postgres(database) => database.url(),
        }
    }

    /// Another address of the same database, and its URL.
    pub fn alias(&self) -> (headrace_testkit::Proxy, String) {
        let proxy = match self {
            Self::Mysql(database) => database.proxy(),
            Self::Postgres(database) => database.proxy(),
        };
        let url = match self {
            Self::Mysql(database) => database.url_through(&proxy),
            Self::Postgres(database) => database.url_through(&proxy),
        };
        (proxy, url)
    }

    /// The one of two spellings that this database understands.
    pub fn either<'a>(&self, mysql: &'a str, postgres: &'a str) -> &'a str {
        if matches!(self, Self::Mysql(_)) { mysql } else { postgres }
    }

    /// Runs statements in a new session. On PostgreSQL they are one transaction.
    pub async fn execute(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// Runs SQL in a transaction, which commits when the result is awaited.
    pub async fn begin(&self, sql: &str) -> LocalBoxFuture<'static, ()> {
        match self {
            Self::Mysql(database) => Box::pin(database.begin(sql).await),
            Self::Postgres(database) => {
                let session = database.session().await;
                session.batch_execute(&format!("BEGIN; {sql}")).await.unwrap();
                Box::pin(async move { session.batch_execute("COMMIT").await.unwrap() })
            }
        }
    }

    /// Runs `sql` of 1, 2 and so on without pause, until the work is done.
    pub async fn while_writing<T>(
        &self,
        sql: impl Fn(u32) -> String,
        work: impl Future<Output = T>,
    ) -> T {
        let is_done = Cell::new(false);
        let write = async {
            for round in (1..).take_while(|_| !is_done.get()) {
                self.execute(&sql(round)).await;
            }
        };
        let work = async {
            let outcome = work.await;
            is_done.set(true);
            outcome
        };
        tokio::join!(write, work).1
    }

    /// As [`lines`] gives them.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        lines(match self {
            Self::Mysql(database) => database.query(sql).await,
            Self::Postgres(database) => database.query(sql).await,
        })
    }

    /// The time by its clock in UTC, such as `2027-01-05 00:00:00.123456`.
    pub async fn now(&self) -> String {
        let postgres = "SELECT to_char(clock_timestamp(), 'YYYY-MM-DD HH24:MI:SS.US')";
        self.rows(self.either("SELECT NOW(6)", postgres)).await.remove(0)
    }

    /// A subquery of the numbers from 1 to `last`, at most a million, in the column `n`.
    pub fn numbers(&self, last: u32) -> String {
        if matches!(self, Self::Postgres(_)) {
            return format!("generate_series(1, {last}) AS numbers (n)");
        }
        let digit: Vec<_> = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect();
        let places = 0..=(last.max(2) - 1).ilog10();
        let from = places.clone().map(|at| format!("({}) p{at}", digit.join(" UNION ALL ")));
        let sum = places.map(|at| format!("p{at}.d * {}", 10u32.pow(at)));
        let (from, sum) = (Vec::from_iter(from).join(", "), Vec::from_iter(sum).join(" + "));
        format!("(SELECT 1 + {sum} AS n FROM {from} WHERE {sum} < {last}) AS numbers")
    }
}

/// Captures these tables of [`SOURCE`].
pub fn definition(tables: &[&str]) -> StreamDefinition {
    let choice = |&table: &&str| TableChoice { table: table.into(), ..TableChoice::default() };
    StreamDefinition {
        source: SOURCE.into(),
        tables: tables.iter().map(choice).collect(),
        ..StreamDefinition::default()
    }
}

pub fn table_of<'a>(stream: &'a Stream, target: &str) -> Option<&'a TableStatus> {
    stream.tables.iter().find(|table| table.selection.target == target)
}

/// The workspace `shop`, in UTC, with the data source [`SOURCE`].
pub struct Streaming {
    pub server: Server,
    pub admin: User,
    pub source: Source,
}

impl Streaming {
    /// `setup` is run at the source. There is no stream yet.
    pub async fn open(engine: Engine, setup: &str) -> Self {
        let (server, source) = tokio::join!(Server::start(Store::Sqlite), Source::start(engine));
        Self::on(server, source, setup).await
    }

    pub async fn on(server: Server, source: Source, setup: &str) -> Self {
        source.execute(setup).await;
        let admin = server.log_in("admin").await.create_workspace("shop").await;
        for &env in headrace_api::Env::ALL {
            admin.add_source(env, SOURCE, &source.url()).await;
        }
        Self { server, admin, source }
    }

    /// Opens, and waits until a stream has copied these tables.
    pub async fn start(engine: Engine, setup: &str, tables: &[&str]) -> Self {
        let streaming = Self::open(engine, setup).await;
        streaming.create(definition(tables)).await;
        streaming.wait().await;
        streaming
    }

    pub async fn create(&self, definition: StreamDefinition) -> Stream {
        let name = STREAM.into();
        self.admin.call(CreateStream { workspace: shop(), env: Dev, name, definition }).await
    }

    pub async fn update(&self, definition: StreamDefinition) -> Stream {
        let (workspace, stream) = (shop(), STREAM.into());
        self.admin
            .call(UpdateStream { workspace, env: Dev, stream, definition, revision: None })
            .await
    }

    pub async fn pause(&self) {
        self.admin.call(PauseStream { workspace: shop(), env: Dev, stream: STREAM.into() }).await;
    }

    pub async fn resume(&self) {
        self.admin.call(ResumeStream { workspace: shop(), env: Dev, stream: STREAM.into() }).await;
    }

    pub async fn resync(&self, tables: &[&str]) {
        let (stream, tables) = (STREAM.into(), tables.iter().map(|&it| it.into()).collect());
        self.admin.call(ResyncStream { workspace: shop(), env: Dev, stream, tables }).await;
    }

    pub async fn start_verifying(&self, table: &str, repair: bool) {
        let (stream, tables) = (STREAM.into(), vec![table.into()]);
        self.admin.call(VerifyStream { workspace: shop(), env: Dev, stream, tables, repair }).await;
    }

    /// Waits for the outcome of a table's latest verification.
    pub async fn comparison(&self, table: &str) -> TableComparison {
        let has_ended = |it: &TableStatus| {
            let verification = it.verification.as_ref();
            verification.is_some_and(|it| it.comparison.is_some() || it.problem.is_some())
        };
        let verification = self.until_table(table, has_ended).await.verification.unwrap();
        verification.comparison.unwrap_or_else(|| panic!("{:?}", verification.problem))
    }

    /// Why a state can't be read.
    pub async fn refused_as_of(&self, table: &str, time: &str) -> Problem {
        let sql = format!("SELECT * FROM {table} TIMESTAMP AS OF '{time}'");
        self.admin.query(Dev, &sql).await.unwrap_err()
    }

    pub async fn verify(&self, table: &str, repair: bool) -> TableComparison {
        self.start_verifying(table, repair).await;
        self.comparison(table).await
    }

    /// Waits until all that the source has committed can be queried.
    pub async fn wait(&self) {
        self.try_wait().await.unwrap_or_else(|problem| panic!("waiting: {problem}"));
    }

    pub async fn try_wait(&self) -> Result<()> {
        let mut ticket = None;
        for _ in 0..3 {
            let (workspace, stream) = (shop(), STREAM.into());
            let wait = WaitForStream { workspace, env: Dev, stream, ticket, seconds: None };
            let reply = self.admin.client.call(&wait).await?;
            if reply.caught_up {
                return Ok(());
            }
            ticket = Some(reply.ticket);
        }
        panic!("it has not caught up: {:#?}\n{}", self.stream().await, self.events().await);
    }

    pub async fn stream(&self) -> Stream {
        self.until(|_| true).await
    }

    pub async fn until(&self, holds: impl Fn(&Stream) -> bool) -> Stream {
        let get = GetStream { workspace: shop(), env: Dev, stream: STREAM.into() };
        self.admin.watch_until(get, holds).await
    }

    pub async fn table(&self, target: &str) -> TableStatus {
        self.until_table(target, |_| true).await
    }

    pub async fn until_table(
        &self,
        target: &str,
        holds: impl Fn(&TableStatus) -> bool,
    ) -> TableStatus {
        let stream = self.until(|stream| table_of(stream, target).is_some_and(&holds)).await;
        table_of(&stream, target).unwrap().clone()
    }

    /// Waits until a table has stopped, and tells why.
    pub async fn stopped(&self, target: &str) -> Problem {
        self.until_table(target, |it| it.phase == TablePhase::Stopped).await.problem.unwrap()
    }

    /// A line for each, newest first.
    pub async fn events(&self) -> String {
        let list = ListStreamEvents { workspace: shop(), env: Dev, stream: STREAM.into() };
        self.admin.call(list).await.into_iter().map(|event| event.message + "\n").collect()
    }

    /// From the warehouse, as [`lines`] gives them.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.admin.rows(Dev, sql).await
    }

    /// `time` is one of [`Source::now`], which the stream has passed.
    pub async fn as_of(&self, table: &str, time: &str) -> Vec<String> {
        self.rows(&format!("SELECT * FROM {table} TIMESTAMP AS OF '{time}'")).await
    }

    /// Waits, and compares tables whose values both sides spell alike, such as numbers and text.
    pub async fn assert_same(&self, tables: &[&str]) {
        self.wait().await;
        for table in tables {
            let all = format!("SELECT * FROM {table}");
            assert_eq!(self.rows(&all).await, self.source.rows(&all).await, "{table}");
        }
    }

    /// Returns once the server has seen them end.
    pub async fn kill_runners(&self) {
        let runners = self.server.runners();
        // One may have ended by itself meanwhile.
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill -s KILL "$@""#, "kill"]).args(runners.iter().map(u32::to_string));
        kill.output().await.unwrap();
        let are_gone = async || self.server.runners().iter().all(|it| !runners.contains(it));
        eventually("the runners are gone", are_gone).await;
    }

    /// Kills the server if it runs, and starts it again.
    pub async fn restart(&mut self) {
        self.server.kill();
        self.server.start_again().await;
        self.admin = User::new(&self.server, "admin", self.admin.token.clone());
    }
}
