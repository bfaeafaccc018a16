//! A server with one workspace, and jobs run on it by the command line.

use std::path::Path;

use headrace_api::Env::Dev;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Step;
use crate::support::{Cli, Launch, Server, User};

pub struct Site {
    pub admin: User,
    _server: Server,
    allowed: TempDir,
}

/// Rows read, written, dirty and filtered.
pub type Counts = [u64; 4];

impl Site {
    pub async fn open() -> Self {
        let allowed = tempfile::tempdir().unwrap();
        let arguments = vec!["--allow-write".into(), allowed.path().display().to_string()];
        let server = Server::launch(Launch { arguments, ..Launch::default() }).await;
        let admin = server.log_in("admin").await.create_workspace("shop").await;
        Self { admin, _server: server, allowed }
    }

    /// The folder that the server may read and write.
    pub fn allowed(&self) -> &Path {
        self.allowed.path()
    }

    pub async fn add_source(&self, name: &str, url: &str) {
        self.admin.add_source(Dev, name, url).await;
    }

    pub async fn sql(&self, sql: &str) {
        self.admin.query(Dev, sql).await.unwrap_or_else(|problem| panic!("{problem}: {sql:.500}"));
    }

    pub fn job(&self, reader: &Step, writer: &Step) -> Job {
        let step = |Step { plugin, parameter }: &Step, category| json!({"stepType": plugin, "category": category, "parameter": parameter});
        let script = json!({"steps": [step(reader, "reader"), step(writer, "writer")], "setting": {"retries": 0}});
        let on_server = reader.parameter["path"][0].as_str().is_some_and(|it| it.starts_with('/'));
        let arguments = on_server.then(|| "--server-files".into()).into_iter().collect();
        Job { cli: self.admin.cli.clone(), script, arguments }
    }
}

pub struct Job {
    cli: Cli,
    script: Value,
    arguments: Vec<String>,
}

impl Job {
    pub fn dirty_limit(mut self, rows: u64) -> Self {
        self.script["setting"]["errorLimit"] = json!({"record": rows});
        self
    }

    pub fn keeping(mut self, condition: &str) -> Self {
        self.script["transformer"] =
            json!([{"name": "filter", "parameter": {"condition": condition}}]);
        self
    }

    pub fn parameter(mut self, name: &str, value: &str) -> Self {
        self.arguments.extend(["-p".into(), format!("{name}={value}")]);
        self
    }

    /// The statement that `sync ddl` proposes for the target.
    pub async fn ddl(&self) -> String {
        self.cli.stdin(self.script.to_string()).ok(&["sync", "ddl", "-"]).await
    }

    pub async fn succeeds(&self) -> Counts {
        let (counts @ [read, written, dirty, filtered], _) = self.run("succeeded", 0).await;
        assert_eq!(read, written + dirty + filtered, "the counts add up");
        counts
    }

    /// Gives the log and the cause. The job has to start, and then fail.
    pub async fn fails(&self) -> String {
        let ([_, written, ..], log) = self.run("failed", 1).await;
        assert_eq!(written, 0, "{log}");
        log
    }

    async fn run(&self, state: &str, code: i32) -> (Counts, String) {
        println!("{}", self.script);
        let mut arguments = vec!["sync", "run", "-", "--format", "json"];
        arguments.extend(self.arguments.iter().map(String::as_str));
        let printed = self.cli.stdin(self.script.to_string()).run(&arguments, code).await;
        let nodes: Value = serde_json::from_str(&printed.stdout).expect(&printed.stderr);
        assert_eq!(nodes[0]["state"], state, "{}", printed.stderr);
        let count = |name| nodes[0][format!("rows_{name}")].as_u64().unwrap();
        (["read", "written", "dirty", "filtered"].map(count), printed.stderr)
    }
}
