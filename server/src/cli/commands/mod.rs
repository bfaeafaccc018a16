//! A module for each command, with its arguments and what it does.

pub mod account;
pub mod alert;
pub mod audit;
pub mod backfill;
pub mod connector;
pub mod cursor;
pub mod deployment;
pub mod file;
pub mod function;
pub mod grant;
pub mod group;
pub mod instance;
pub mod mask;
pub mod member;
pub mod quality;
pub mod query;
pub mod role;
mod run_log;
pub mod runs;
pub mod server;
mod shards;
pub mod sign_on;
pub mod source;
pub mod sql;
pub mod stream;
pub mod sync;
mod sync_database;
pub mod table;
pub mod token;
mod tunnel;
pub mod usage;
pub mod user;
pub mod workflow;
pub mod workspace;

use headrace_api::Result;

/// Up to `limit` items of a list that the server gives `page_size` at a time, after a last item.
async fn first_items<T>(
    limit: usize,
    page_size: usize,
    page_after: impl AsyncFn(Option<&T>) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    loop {
        let page = page_after(items.last()).await?;
        let is_last = page.len() < page_size;
        items.extend(page);
        if is_last || items.len() >= limit {
            items.truncate(limit);
            return Ok(items);
        }
    }
}
