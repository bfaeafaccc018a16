//! Runs a script of SQL, with the server as its catalog.

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{Applied, CatalogChange, TableName, TableSnapshot},
    query::StatementResult,
};
use headrace_warehouse::sql::{Catalog, Session};

use crate::Context;

pub(crate) async fn run(context: &Context, script: &str, schema: &str) -> Result<()> {
    let session = Session {
        job: context.job,
        storage: &context.storage,
        schema,
        timezone: context.timezone,
        memory_limit: context.memory_limit,
        catalog: context,
        stop: &context.stop,
    };
    session.run(script, |result| context.host.statement_done(result)).await
}

#[async_trait]
impl Catalog for Context {
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.host.list_tables(schema).await
    }

    async fn open_table(&self, name: TableName, write: bool) -> Result<TableSnapshot> {
        self.host.open_table(name, write).await
    }

    async fn apply(&self, change: CatalogChange, result: StatementResult) -> Result<Applied> {
        self.host.apply(change, result).await
    }
}
