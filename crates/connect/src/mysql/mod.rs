//! MySQL and MariaDB.

mod check;
mod decode;
mod errors;
mod plan;
mod ranges;
mod read;
mod select;
mod server;
mod snapshot;
mod table;
mod values;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Result, Secret,
    source::{Check, DatabaseConnection, PREVIEW_ROWS},
    sync::{DatabaseReader, Reader},
};

use self::{read::Rows, select::Select, server::Server, table::Table};
use crate::{Control, Parallelism, Sample, Scan, Source, source::wrong_kind};

pub struct Mysql(Arc<Server>);

impl Mysql {
    pub fn new(name: String, at: DatabaseConnection, password: Secret, control: Control) -> Self {
        Self(Arc::new(Server { name, at, password, control }))
    }

    pub fn destination(self, _target: headrace_api::sync::DatabaseTarget, _columns: Vec<String>) -> Box<dyn crate::Destination> {
        todo!()
    }

    fn own<'a>(&self, reader: &'a Reader) -> Result<&'a DatabaseReader> {
        match reader {
            Reader::Mysql(reader) => Ok(reader),
            other => Err(wrong_kind(&self.0.name, other)),
        }
    }
}

#[async_trait]
impl Source for Mysql {
    async fn test(&self) -> Vec<Check> {
        check::run(&self.0).await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let server = &self.0;
        let mut session = server.session().await?;
        server.step(session.id(), table::names(&mut session, &server.at.database)).await
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let mut session = server.session().await?;
        let id = session.id();
        let describe = async {
            let table = Table::find(&mut session, &server.at.database, &reader.table).await?;
            Select::check(&mut session, &table, &[], &reader.filter).await
        };
        let select = server.step(id, describe).await?;
        let sql = format!("{} LIMIT {PREVIEW_ROWS}", select.sql(None));
        let rows = Rows::new(server.clone(), &select, vec![sql]);
        let mut batches = Vec::new();
        rows.read(session, |batch| {
            batches.push(batch);
            Ok(())
        })
        .await?;
        Ok(Sample { columns: select.columns, batches, ..Sample::default() })
    }

    async fn scan(&self, reader: &Reader, parallelism: Parallelism, _: &[headrace_api::table::Column]) -> Result<Scan> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let session = server.session().await?;
        server.step(session.id(), plan::scan(server, session, reader, parallelism)).await
    }
}
