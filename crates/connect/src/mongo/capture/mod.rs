//! Following the collections of one database through its change stream.
//!
//! A position is a cluster time, which all the changes of one transaction share.

mod event;
mod feed;
mod images;
mod precheck;
mod reader;
mod table;
mod tables;

use async_trait::async_trait;
use headrace_api::{
    Result, Uuid,
    job::Bookmark,
    stream::{Precheck, Selection, SourceCatalog},
};

use super::{Mongo, catalog};
use crate::changes::{ChangeReader, ChangeSource};

#[async_trait]
impl ChangeSource for Mongo {
    async fn catalog(&self) -> Result<SourceCatalog> {
        Ok(catalog::listing(&self.server().await, |collection| collection.is_plain).await?.catalog)
    }

    async fn precheck(&self, tables: &[Selection], _: Option<Uuid>) -> Result<Precheck> {
        precheck::run(&self.server().await, tables).await
    }

    async fn subscribe(
        &self,
        _: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>> {
        Ok(Box::new(reader::Reader::open(&self.server().await, from, keep).await?))
    }

    /// The oplog has its size whoever reads it.
    async fn retained(&self, _: Uuid, _: &Bookmark) -> Result<Option<u64>> {
        Ok(None)
    }

    async fn unsubscribe(&self, _: Uuid) -> Result<()> {
        Ok(())
    }
}
