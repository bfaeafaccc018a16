//! Following a database's changes by logical replication, with the `pgoutput` plugin.
//!
//! The log comes over a `link` as a `feed` of `messages`, which `decode` turns into each table's
//! `rows`. An ordinary session on the `side` keeps the `slot` and the `publication`, and reads the
//! `catalog`, since the log has no DDL.

mod bookmark;
mod catalog;
mod copy;
mod decode;
mod feed;
mod follower;
mod link;
mod messages;
mod moment;
mod obstacles;
mod precheck;
mod publication;
mod reader;
mod rows;
mod side;
mod slot;
mod table;
mod text;

use async_trait::async_trait;
use headrace_api::{
    Result, Uuid,
    job::Bookmark,
    stream::{Precheck, Selection, SourceCatalog},
};

use self::{reader::Reader, side::Side};
use super::Postgres;
use crate::changes::{ChangeReader, ChangeSource};

/// A setting for every session of a stream, so that all spell an instant alike.
const IN_UTC: (&str, &str) = ("timezone", "UTC");
const RESYNC_STREAM: &str = "Resync the stream.";
const RESYNC_TABLE: &str = "Resync the table.";

#[async_trait]
impl ChangeSource for Postgres {
    async fn catalog(&self) -> Result<SourceCatalog> {
        Side::open(&self.0, None).await?.list().await
    }

    async fn precheck(&self, tables: &[Selection], subscription: Option<Uuid>) -> Result<Precheck> {
        Side::open(&self.0, subscription).await?.precheck(tables).await
    }

    async fn subscribe(
        &self,
        subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>> {
        let side = Side::open(&self.0, Some(subscription)).await?;
        Ok(Box::new(Reader::open(side, from, keep).await?))
    }

    /// The slot knows better than the bookmark, since it also keeps what open transactions wrote.
    async fn retained(&self, subscription: Uuid, _: &Bookmark) -> Result<Option<u64>> {
        let slot = Side::open(&self.0, Some(subscription)).await?.slot().await?;
        Ok(slot.and_then(|slot| slot.retained_bytes))
    }

    async fn unsubscribe(&self, subscription: Uuid) -> Result<()> {
        Side::open(&self.0, Some(subscription)).await?.remove_all().await
    }
}
