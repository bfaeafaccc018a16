//! What the server does to tables by itself, and the time limit of queries.

mod compaction;
mod conflicts;
mod held;
mod lifecycle;
mod time_limit;
mod vacuum;

use headrace_api::Uuid;

use crate::support::{Server, Shop, User};

/// The sorted ids that Python's `deltalake` reads: all of them, and then those of each filter.
pub async fn ids_by_python(server: &Server, table: Uuid, filters: &[&str]) -> Vec<String> {
    let mut python = server.python_on(table, include_str!("read_ids.py"));
    let output = python.args(filters).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// Afterwards the server has one runner.
async fn restart(shop: &mut Shop) {
    shop.server.kill();
    shop.server.start_again().await;
    shop.admin = User::new(&shop.server, "admin", shop.admin.token.clone());
}

/// Ids as [`ids_by_python`] gives them.
fn joined(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().map(|id| id.to_string()).collect::<Vec<_>>().join(",")
}

/// A script that commits each of these ids to a partition of `orders` by itself.
fn one_by_one(dt: &str, ids: impl IntoIterator<Item = u32>) -> String {
    let insert =
        |id| format!("INSERT INTO orders PARTITION (dt = '{dt}') VALUES ({id}, 'order {id}');");
    ids.into_iter().map(insert).collect()
}

/// The names in a table's Delta log, sorted.
fn log_of(server: &Server, table: Uuid) -> Vec<String> {
    let files = crate::support::files_under(&server.table_folder(table).join("_delta_log"));
    files.iter().map(|file| file.file_name().unwrap().display().to_string()).collect()
}
