//! Kafka in and out, with librdkafka's mock cluster and its client on the other side.

mod batch;
pub mod cluster;
mod deliveries;
mod records;
mod streams;

use cluster::Cluster;
use headrace_api::{
    Env::Dev,
    Problem,
    stream::{GetStream, Stream, TablePhase},
};
use serde_json::{Value, json};

use crate::{
    streams::support::{STREAM, table_of},
    support::{Server, Store, User, shop},
};

const PASSWORD: &str = "open-sesame-4711";

/// The workspace `shop`, in UTC, with a cluster as the data source `queue`.
struct Site {
    server: Server,
    admin: User,
    kafka: Cluster,
}

impl Site {
    async fn open() -> Self {
        let site = Self::on(Cluster::start()).await;
        site.add_source("queue", &site.kafka.url(), &[]).await;
        site
    }

    /// With TLS and a login.
    async fn open_locked() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let site = Self::on(Cluster::start_locked(folder.path(), PASSWORD)).await;
        let authority = std::fs::read_to_string(folder.path().join("kafka.crt")).unwrap();
        let url = site.locked_url(PASSWORD, "login=scram-sha-512");
        site.add_source("queue", &url, &["--set", &format!("ca_certificate={authority}")]).await;
        site
    }

    async fn on(kafka: Cluster) -> Self {
        let server = Server::start(Store::Sqlite).await;
        let admin = server.log_in("admin").await.create_workspace("shop").await;
        Self { server, admin, kafka }
    }

    fn locked_url(&self, password: &str, query: &str) -> String {
        format!("kafka://a%3Db%2Cc:{password}@{}?{query}", self.kafka.brokers)
    }

    async fn add_source(&self, name: &str, url: &str, options: &[&str]) {
        self.admin.cli.stdin(url).ok(&[&["source", "add", name, "-"], options].concat()).await;
    }

    /// Runs a command whose words hold no spaces.
    async fn run(&self, command: &str) -> String {
        self.admin.cli.ok(&Vec::from_iter(command.split(' '))).await
    }

    async fn refused(&self, command: &str) -> String {
        self.admin.cli.fails(&Vec::from_iter(command.split(' '))).await
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        self.admin.rows(Dev, sql).await
    }

    async fn wait(&self) {
        self.run("stream wait live --timeout 50").await;
    }

    async fn stopped(&self, table: &str) -> Problem {
        let get = GetStream { workspace: shop(), env: Dev, stream: STREAM.into() };
        let has_stopped =
            |it: &Stream| table_of(it, table).is_some_and(|it| it.phase == TablePhase::Stopped);
        let stream = self.admin.watch_until(get, has_stopped).await;
        table_of(&stream, table).unwrap().problem.clone().unwrap()
    }

    async fn restart(&mut self) {
        self.server.kill();
        self.server.start_again().await;
        self.admin = User::new(&self.server, "admin", self.admin.token.clone());
    }
}

fn message(partition: u32, value: impl ToString) -> Value {
    json!({"partition": partition, "value": value.to_string()})
}

fn sorted<T: ToString>(lines: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.into_iter().map(|line| line.to_string()));
    lines.sort();
    lines
}
