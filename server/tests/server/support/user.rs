//! A user with a token, at work in one workspace.

use std::time::Duration;

use futures::StreamExt;
use headrace_api::{
    Endpoint, Env, Problem, ProblemKind, Result, Secret, Uuid,
    access::Role,
    params::Params,
    query::{GetQuery, GetResultPage, Query, StartQuery},
    run::{GetLog, GetRun, LogLine, Run, RunSync, State},
    source::AddConnection,
    table::{CommitTable, GetTable, ParseDdl, PromoteTable, Table, TableDefinition},
    upload::UploadBytes,
    user::{CreateUser, UserKind},
    workspace::{AddMember, CreateWorkspace},
};
use headrace_client::Client;

use super::{Cli, Server, shop};

pub fn password_of(user: &str) -> String {
    format!("password of the {user}")
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub token: Secret,
    pub client: Client,
    pub cli: Cli,
    /// `shop`, unless set.
    pub workspace: String,
}

impl User {
    pub fn new(server: &Server, name: &str, token: Secret) -> Self {
        let client = server.signed_out().with_token(token.clone());
        let cli = server.cli().variable("HEADRACE_TOKEN", token.expose());
        Self { name: name.into(), token, client, cli, workspace: shop() }
    }

    pub fn within(&self, workspace: &str) -> Self {
        Self { workspace: workspace.into(), ..self.clone() }
    }

    pub async fn call<E: Endpoint>(&self, request: E) -> E::Response {
        let reply = self.client.call(&request).await;
        reply.unwrap_or_else(|problem| panic!("{} as {}: {problem}", E::NAME, self.name))
    }

    /// The problem of a request that has to be refused in this way.
    pub async fn refused<E: Endpoint>(&self, kind: ProblemKind, request: E) -> Problem {
        let problem = self.client.call(&request).await.err();
        let problem = problem.unwrap_or_else(|| panic!("{} let {} through", E::NAME, self.name));
        assert_eq!(problem.kind, kind, "{} as {}: {problem}", E::NAME, self.name);
        problem
    }

    pub async fn watch_until<E: Endpoint>(
        &self,
        request: E,
        holds: impl Fn(&E::Response) -> bool,
    ) -> E::Response {
        let mut states = self.client.watch(&request).await.unwrap();
        let first_that_holds = async {
            loop {
                let state = states.next().await.expect("the stream stays open").unwrap();
                if holds(&state) {
                    return state;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(120), first_that_holds).await.expect(E::NAME)
    }

    pub async fn create_workspace(&self, name: &str) -> Self {
        let description = String::new();
        self.call(CreateWorkspace { name: name.into(), description, timezone: None }).await;
        self.within(name)
    }

    pub async fn add_user(&self, server: &Server, name: &str) -> Self {
        let password = Some(password_of(name).into());
        self.call(CreateUser { name: name.into(), kind: UserKind::Person, password, admin: false })
            .await;
        server.log_in(name).await
    }

    /// Adds a user with one role, named like `the-analyst`.
    pub async fn add_member(&self, server: &Server, role: Role) -> Self {
        let member = self.add_user(server, &format!("the-{role}")).await;
        let (workspace, user) = (self.workspace.clone(), member.name.clone());
        self.call(AddMember { workspace, user, roles: vec![role] }).await;
        member.within(&self.workspace)
    }

    pub async fn add_source(&self, env: Env, name: &str, url: &str) {
        let (connection, credentials) = headrace_connect::registry::from_url(url).unwrap();
        let (workspace, name) = (self.workspace.clone(), name.into());
        self.call(AddConnection { workspace, env, name, connection, credentials }).await;
    }

    pub async fn upload(&self, env: Env, content: &str) -> Uuid {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let request = UploadBytes { workspace: self.workspace.clone(), env };
        self.client.upload(&request, file.path(), drop).await.unwrap().id
    }

    pub async fn definition(&self, ddl: &str) -> TableDefinition {
        self.call(ParseDdl { workspace: self.workspace.clone(), ddl: ddl.into() }).await
    }

    /// Commits a table to both environments, and gives development's.
    pub async fn create_table(&self, ddl: &str) -> Table {
        let (workspace, definition) = (self.workspace.clone(), self.definition(ddl).await);
        let commit = CommitTable { workspace, definition, fingerprint: None, confirm: false };
        let (workspace, table) = (self.workspace.clone(), self.call(commit).await.name);
        let promote = PromoteTable { workspace, table, fingerprint: None, confirm: false };
        self.call(promote).await.dev.unwrap()
    }

    pub async fn table(&self, env: Env, name: &str) -> Table {
        let pair =
            self.call(GetTable { workspace: self.workspace.clone(), table: name.into() }).await;
        pair.in_env(env).unwrap().clone()
    }

    /// Runs a script to its end.
    pub async fn query(&self, env: Env, sql: &str) -> Result<Query> {
        let (workspace, params) = (self.workspace.clone(), Params::new());
        let start = StartQuery {
            workspace: workspace.clone(),
            env,
            sql: sql.into(),
            params,
            time_limit: None,
            unlisted: false,
        };
        let query = self.client.call(&start).await?.id;
        let query =
            self.watch_until(GetQuery { workspace, env, query }, |it| it.state.is_final()).await;
        if query.state == State::Succeeded { Ok(query) } else { Err(query.problem.unwrap()) }
    }

    /// The rows of a script's last statement, as [`lines`](super::lines) gives them.
    pub async fn rows(&self, env: Env, sql: &str) -> Vec<String> {
        super::lines(self.cells(env, sql).await)
    }

    pub async fn cells(&self, env: Env, sql: &str) -> Vec<Vec<Option<String>>> {
        let query = self.query(env, sql).await.unwrap_or_else(|problem| panic!("{sql}: {problem}"));
        let statement = query.results.len() as u32 - 1;
        let mut rows = Vec::new();
        for page in 0..query.results.last().unwrap().pages {
            let (workspace, query) = (self.workspace.clone(), query.id);
            rows.extend(
                self.call(GetResultPage { workspace, env, query, statement, page }).await.rows,
            );
        }
        rows
    }

    pub fn sync_request(&self, env: Env, job: &serde_json::Value) -> RunSync {
        let (workspace, script) = (self.workspace.clone(), job.to_string());
        RunSync {
            workspace,
            env,
            script,
            params: Params::new(),
            files: None,
            accept_source_changes: false,
            group: None,
        }
    }

    /// Runs a sync job, which has to end in this state.
    pub async fn sync(&self, env: Env, job: &serde_json::Value, state: State) -> Run {
        self.ends_as(&self.call(self.sync_request(env, job)).await, state).await
    }

    pub fn get_run(&self, run: &Run) -> GetRun {
        GetRun { workspace: self.workspace.clone(), env: run.summary.env, run: run.summary.id }
    }

    pub async fn ends_as(&self, run: &Run, state: State) -> Run {
        let run = self.watch_until(self.get_run(run), |run| run.summary.state.is_final()).await;
        assert_eq!(run.summary.state, state, "{run:#?}");
        run
    }

    /// The log of a run's first node.
    pub async fn log(&self, run: &Run) -> Vec<LogLine> {
        let node = run.nodes[0].name.clone();
        let GetRun { workspace, env, run } = self.get_run(run);
        self.call(GetLog { workspace, env, run, node, attempt: None, after: 0 }).await
    }
}
