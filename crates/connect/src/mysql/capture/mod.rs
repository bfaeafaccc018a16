//! Following the binary log.
//!
//! `log` gives its events, `interpreter` groups them into transactions, `ddl` and `schema` keep
//! each table's columns in step with them, and `rows` decodes the values.

mod charset;
mod copy;
mod ddl;
mod describe;
mod group;
mod gtids;
mod interpreter;
mod link;
mod log;
mod position;
mod precheck;
mod reader;
mod rows;
mod schema;
mod tables;

use async_trait::async_trait;
use headrace_api::{
    Result, Uuid,
    job::Bookmark,
    stream::{ListedTable, Precheck, Selection, SourceCatalog, SourceTable},
};

use self::{link::Link, position::Position, reader::Reader};
use super::{Mysql, wire::Row};
use crate::changes::{ChangeReader, ChangeSource};

const TABLES: &str = "SELECT table_schema, table_name, table_rows FROM information_schema.TABLES \
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') \
    AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";

#[async_trait]
impl ChangeSource for Mysql {
    async fn catalog(&self) -> Result<SourceCatalog> {
        let listed = |row: &Row| ListedTable {
            name: SourceTable { database: row.text(0).into(), table: row.text(1).into() },
            rows: row.number(2),
        };
        let rows = Link::open(&self.0).await?.query(TABLES).await?;
        let mut tables: Vec<_> = rows.iter().map(listed).collect();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(SourceCatalog { own: self.0.at.database.clone(), tables })
    }

    async fn precheck(&self, tables: &[Selection], _: Option<Uuid>) -> Result<Precheck> {
        precheck::run(&mut Link::open(&self.0).await?, tables).await
    }

    async fn subscribe(
        &self,
        subscription: Uuid,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Box<dyn ChangeReader>> {
        Ok(Box::new(Reader::open(&self.0, subscription, from, keep).await?))
    }

    async fn retained(&self, _: Uuid, at: &Bookmark) -> Result<Option<u64>> {
        let position: Position = position::parsed(&at.position)?;
        position.retained(&mut Link::open(&self.0).await?).await
    }

    /// A reader leaves nothing at the server.
    async fn unsubscribe(&self, _: Uuid) -> Result<()> {
        Ok(())
    }
}
