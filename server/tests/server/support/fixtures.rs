//! The workspace, tables and jobs that many tests start from.

use std::ops::Range;

use headrace_api::{
    Env, Problem, Uuid,
    params::Params,
    run::{Run, State},
    source::{Connection, from_url},
    sync::script,
    workflow::{CreateWorkflow, Node, Task},
};
use headrace_testkit::{Gate, HttpMock, Reply, eventually};
use serde_json::{Value, json};

use super::{Server, Store, User};

pub const ORDERS: &str = "CREATE TABLE orders (id BIGINT, note STRING) PARTITIONED BY (dt STRING)";

pub fn shop() -> String {
    "shop".into()
}

/// The workspace `shop`, whose environments both have the table `orders` and the source `files`.
pub struct Shop {
    pub server: Server,
    /// The installation's.
    pub admin: User,
    pub files: HttpMock,
    /// Development's.
    pub orders: Uuid,
}

impl Shop {
    pub async fn open(store: Store) -> Self {
        Self::on(Server::start(store).await).await
    }

    pub async fn on(server: Server) -> Self {
        let admin = server.log_in("admin").await.create_workspace("shop").await;
        let files = HttpMock::start();
        for &env in Env::ALL {
            admin.add_source(env, "files", &files.url()).await;
        }
        let orders = admin.create_table(ORDERS).await.id;
        Self { server, admin, files, orders }
    }

    /// Overwrites a partition of development's `orders`.
    pub async fn load(&self, dt: &str, ids: Range<u32>) -> Run {
        self.files.file("/orders.csv", orders_csv(ids));
        self.admin.sync(Env::Dev, &file_job("/orders.csv", dt), State::Succeeded).await
    }

    /// The rows of a partition of development's `orders`.
    pub async fn partition(&self, dt: &str) -> Vec<String> {
        self.admin.rows(Env::Dev, &format!("SELECT id, note FROM orders WHERE dt = '{dt}'")).await
    }

    /// A job whose download stops near the end of [`STALLED_IDS`], until the gate is released.
    pub fn stalling_job(&self, dt: &str) -> (Value, Gate) {
        let (body, gate) = (orders_csv(STALLED_IDS).into_bytes(), Gate::default());
        let sent = body.len() - 100;
        self.files.reply("/stalls.csv", Reply::Stall(body, sent, gate.clone()));
        (file_job("/stalls.csv", dt), gate)
    }

    /// Starts an overwrite, and waits until it is held with some of its rows staged.
    pub async fn overwrite_halfway(&self, dt: &str) -> (Run, Gate) {
        let (job, gate) = self.stalling_job(dt);
        let before = self.server.data_files(self.orders).len();
        let run = self.admin.call(self.admin.sync_request(Env::Dev, &job)).await;
        gate.reached().await;
        // In a bucket, a file shows only once it is whole.
        let is_staged =
            || self.server.has_bucket() || self.server.data_files(self.orders).len() > before;
        eventually("a file is staged", async || is_staged()).await;
        (run, gate)
    }
}

/// Enough rows to fill several batches.
pub const STALLED_IDS: Range<u32> = 1000..201_000;

pub fn orders_csv(ids: Range<u32>) -> String {
    ids.map(|id| format!("{id},order {id}\n")).collect()
}

/// The rows of [`orders_csv`], as [`lines`] gives them.
pub fn orders(ids: Range<u32>) -> Vec<String> {
    lines(ids.map(|id| vec![Some(id.to_string()), Some(format!("order {id}"))]).collect())
}

/// Rows like `1|NULL|text`, sorted.
pub fn lines(rows: Vec<Vec<Option<String>>>) -> Vec<String> {
    let line = |row: &Vec<Option<String>>| {
        row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.sort();
    lines
}

/// A script-mode job that overwrites `partition` of `table` with all that the reader gives.
pub fn job(plugin: &str, reader: Value, table: &str, partition: &str) -> Value {
    json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": plugin, "category": "reader", "parameter": reader},
        {"stepType": "odps", "category": "writer", "parameter":
            {"table": table, "partition": partition, "column": ["*"], "truncate": true}},
    ]})
}

/// From a file of the source `files` to a partition of `orders`.
pub fn file_job(path: &str, dt: &str) -> Value {
    let reader = json!({"datasource": "files", "fileName": path, "column": ["*"]});
    job("httpfile", reader, "orders", &format!("dt={dt}"))
}

/// From a table of the source `database` to the table of the same name.
pub fn mysql_job(table: &str, partition: &str) -> Value {
    job(
        "mysql",
        json!({"datasource": "database", "table": table, "column": ["*"]}),
        table,
        partition,
    )
}

/// A DataX job that carries a MySQL URL's credentials, and overwrites the table of the same name.
pub fn datax_job(url: &str, table: &str) -> Value {
    let (Connection::Mysql(at), credentials) = from_url(url).unwrap() else { panic!("not MySQL") };
    let jdbc = format!("jdbc:mysql://{}:{}/{}", at.host, at.port, at.database);
    json!({"job": {"content": [{
        "reader": {"name": "mysqlreader", "parameter": {
            "username": at.user, "password": credentials.password.expose(), "column": ["*"],
            "connection": [{"jdbcUrl": [jdbc], "table": [table]}]}},
        "writer": {"name": "odpswriter", "parameter":
            {"table": table, "column": ["*"], "truncate": true}},
    }]}})
}

pub fn sync_node(name: &str, job: &Value, after: &[&str]) -> Node {
    let task =
        Task::Sync { job: Box::new(script::parse(&job.to_string(), &Params::new()).unwrap().job) };
    let after = after.iter().map(|&parent| parent.into()).collect();
    Node::new(name, task, after)
}

/// The workflow `daily`, whose node `load` copies `/orders.csv` to the business date's partition.
pub fn daily_workflow() -> CreateWorkflow {
    let nodes = vec![sync_node("load", &file_job("/orders.csv", "${bizdate}"), &[])];
    CreateWorkflow {
        workspace: shop(),
        name: "daily".into(),
        description: String::new(),
        settings: Default::default(),
        nodes,
    }
}

/// Why a run's first node failed.
pub fn problem_of(run: &Run) -> &Problem {
    run.nodes[0].problem.as_ref().expect("the node has a problem")
}
