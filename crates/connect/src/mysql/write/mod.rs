//! Loading rows into a table, in one transaction.

mod columns;
pub mod delivery;
mod insert;
mod link;
mod literals;
mod model;
mod rule;
mod script;
mod staging;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{Problem, Result, job::LogEntry, sync::DatabaseTarget, table::Column};

use self::{
    columns::Written,
    insert::Inserter,
    link::Link,
    script::{Script, Shape},
    staging::Staging,
};
use super::server::{Access, Server};
use crate::{Destination, Staged, TakesOutlier};

pub struct Load {
    pub server: Arc<Server>,
    pub target: DatabaseTarget,
    pub listed: Vec<String>,
}

#[async_trait]
impl Destination for Load {
    async fn columns(&self) -> Result<Option<Vec<Column>>> {
        let (mut link, pre, _) = self.open(Access::Read).await?;
        match pre.shape(&link.name, link.exists) {
            Shape::Unchanged => {}
            Shape::Unknown if link.exists => return Err(unforeseeable(&link.name.table)),
            _ => return Ok(None),
        }
        let written = Written::choose(&link.table().await?, &self.target, &self.listed)?;
        Ok(Some(written.types()))
    }

    fn takes_outlier(&self) -> Option<TakesOutlier> {
        Some(rule::is_odd_date)
    }

    async fn load(&self, rows: &mut dyn Staged) -> Result<Vec<LogEntry>> {
        let (mut link, pre, post) = self.open(Access::Write).await?;
        let outcome = self.write(&mut link, &pre, &post, rows).await;
        outcome.map_err(|problem| link.explain(problem))
    }
}

impl Load {
    async fn open(&self, access: Access) -> Result<(Link, Script, Script)> {
        let DatabaseTarget { key, pre_sql, post_sql, .. } = &self.target;
        if !key.is_empty() {
            return Err(Problem::invalid(
                "MySQL tells rows apart by all of a table's unique keys.",
            )
            .fix("Leave the key empty.")
            .field("target.key"));
        }
        let mut link = Link::open(&self.server, &self.target, access).await?;
        let pre = Script::check(&mut link, pre_sql, "before", "pre_sql").await?;
        let post = Script::check(&mut link, post_sql, "after", "post_sql").await?;
        Ok((link, pre, post))
    }

    async fn write(
        &self,
        link: &mut Link,
        pre: &Script,
        post: &Script,
        rows: &mut dyn Staged,
    ) -> Result<Vec<LogEntry>> {
        let mut notes = Vec::new();
        if !pre.commits() {
            self.write_directly(link, pre, rows).await?;
        } else if let Some(model) = model::foresee(link, pre.shape(&link.name, link.exists)).await?
        {
            let written = Written::choose(&model, &self.target, &self.listed)?;
            let staging = Staging::fill(link, &model, written, self.target.mode, rows).await?;
            staging.rehearse(link, pre, rows).await?;
            link.confirm(rows).await?;
            pre.run(link).await?;
            staging.empty_into_target(link, rows).await?;
            notes.push(LogEntry::info(
                "A statement before the load commits by itself, so the rows were first checked \
                 in a temporary table.",
            ));
        } else if link.exists {
            return Err(unforeseeable(&link.name.table));
        } else {
            // There are no old rows to lose.
            self.write_directly(link, pre, rows).await?;
        }
        post.run_and_commit(link, rows).await?;
        Ok(notes)
    }

    async fn write_directly(
        &self,
        link: &mut Link,
        pre: &Script,
        rows: &mut dyn Staged,
    ) -> Result<()> {
        pre.run(link).await?;
        let written = Written::choose(&link.table().await?, &self.target, &self.listed)?;
        let inserter = Inserter::for_values(&link.name, &written, self.target.mode);
        literals::insert_all(link, inserter, &written, rows, false).await.map(drop)
    }
}

/// Rows that turned out dirty after such statements would leave the table without its old ones.
fn unforeseeable(table: &str) -> Problem {
    Problem::invalid(format!(
        "The statements before the load change `{table}` for good, and can't be tried on a \
         temporary table first, so a failed load could cost its rows."
    ))
    .fix("Check them, or run them before the job. To swap tables, rename them after the load.")
    .field("target.pre_sql")
}
