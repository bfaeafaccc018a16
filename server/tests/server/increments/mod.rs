//! Incremental batch syncs, with the rows compared to the source's.

mod cursors;
mod files;
mod upkeep;
mod windows;

use headrace_api::{
    Env::Dev,
    Problem,
    cursor::{ListCursors, ResetCursor, ResetTo},
    run::{Run, RunSync, State},
};
use serde_json::{Value, json};

use crate::support::{User, problem_of, shop};

/// Reads all the columns of `from` in the source `database`.
fn job(plugin: &str, from: &str, writer: Value, increment: Value) -> Value {
    job_of(plugin, json!({"datasource": "database", "table": from}), writer, increment)
}

fn job_of(plugin: &str, mut reader: Value, mut writer: Value, increment: Value) -> Value {
    for side in [&mut reader, &mut writer] {
        side.as_object_mut().unwrap().entry("column").or_insert(json!(["*"]));
    }
    json!({"type": "job", "version": "2.0", "setting": {"increment": increment}, "steps": [
        {"stepType": plugin, "category": "reader", "parameter": reader},
        {"stepType": "odps", "category": "writer", "parameter": writer},
    ]})
}

fn merge(table: &str) -> Value {
    json!({"table": table, "writeMode": "merge"})
}

fn append(table: &str) -> Value {
    json!({"table": table, "truncate": false})
}

fn by_cursor(column: &str) -> Value {
    json!({"by": "cursor", "column": column})
}

/// Appends a file of the source `files`, once.
pub fn new_files(path: &str, table: &str) -> Value {
    let reader = json!({"datasource": "files", "fileName": path});
    job_of("httpfile", reader, append(table), json!({"by": "files"}))
}

pub fn reset(table: &str) -> ResetCursor {
    let (workspace, table) = (shop(), table.into());
    ResetCursor { workspace, env: Dev, table, name: None, to: ResetTo::Start, confirm: true }
}

impl User {
    /// How many rows a run has written.
    async fn increment(&self, job: &Value) -> u64 {
        self.sync(Dev, job, State::Succeeded).await.nodes[0].progress.rows_written
    }

    async fn failure(&self, job: &Value) -> Problem {
        problem_of(&self.sync(Dev, job, State::Failed).await).clone()
    }

    async fn sync_day(&self, job: &Value, bizdate: &str, state: State) -> Run {
        let params = [("bizdate".into(), bizdate.into())].into();
        self.ends_as(&self.call(RunSync { params, ..self.sync_request(Dev, job) }).await, state)
            .await
    }

    async fn all_of(&self, table: &str) -> Vec<String> {
        self.rows(Dev, &format!("SELECT * FROM {table}")).await
    }

    async fn create_tables(&self, names: &[&str], shape: &str) {
        let statements = names.iter().map(|name| format!("CREATE TABLE {name} {shape};"));
        self.query(Dev, &statements.collect::<String>()).await.unwrap();
    }

    async fn cursor_name(&self, job: &Value) -> String {
        let table = job["steps"][1]["parameter"]["table"].as_str().unwrap().into();
        self.call(ListCursors { workspace: shop(), env: Dev, table }).await.remove(0).name
    }

    async fn cursors(&self, table: &str) -> Vec<String> {
        let cursors = self.call(ListCursors { workspace: shop(), env: Dev, table: table.into() });
        cursors.await.iter().map(|cursor| cursor.in_words()).collect()
    }
}
