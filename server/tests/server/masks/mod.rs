//! Masked columns: what they show, where they reach, and that nothing gets past them.

mod canary;
mod exports;
mod guesses;
mod inheritance;
mod methods;

use headrace_api::{
    Env,
    mask::{ListMasks, SetMask},
};

use crate::support::{User, shop};

/// `name` is `TABLE.COLUMN`.
pub fn masking(name: &str, method: &str) -> SetMask {
    let (table, column) = name.split_once('.').unwrap();
    let method = method.parse().unwrap();
    SetMask { workspace: shop(), table: table.into(), column: column.into(), method }
}

/// Runs a command in `shop`, which has to end with this exit code, and gives all that it prints.
async fn command(user: &User, line: &str, code: i32) -> String {
    let words = Vec::from_iter(line.split(' ').chain(["--workspace", "shop"]));
    let printed = user.cli.run(&words, code).await;
    printed.stdout + &printed.stderr
}

/// The masks in force in an environment, as in `users.email hash`.
async fn masks(user: &User, env: Env) -> Vec<String> {
    let all = user.call(ListMasks { workspace: shop(), table: None }).await.into_iter();
    let held = all.filter(|mask| mask.env == env && !mask.lifted);
    held.map(|mask| format!("{}.{} {}", mask.table, mask.column, mask.method)).collect()
}
