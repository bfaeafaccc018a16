//! MySQL and MariaDB.

mod capture;
mod errors;
mod listing;
mod read;
mod roll_call;
mod server;
mod settings;
mod sql;
mod table;
mod wire;
mod write;

use async_trait::async_trait;
use headrace_api::{
    Result,
    source::{Check, SourceColumn},
    sync::{DatabaseReader, DatabaseTarget, Reader},
    table::Column,
};

use self::{
    server::{Access, Server},
    wire::Session,
};
use crate::{
    Destination, Listing, Parallelism, Sample, Scan, Source, Team,
    database::{check, roll_call::RollCall, server::Database},
    delivery::{ChangeSink, tables::Tables},
    source::wrong_kind,
};

pub type Mysql = Database<Session>;

impl Mysql {
    pub fn destination(self, target: DatabaseTarget, listed: Vec<String>) -> Box<dyn Destination> {
        Box::new(write::Load { server: self.0, target, listed })
    }

    pub fn sink(self, schema: String) -> Box<dyn ChangeSink> {
        Box::new(Tables::<write::delivery::Keeper>::new(Server::clone(&self.0), schema))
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
        let (server, at) = (&self.0, &self.0.at);
        let steps = async {
            let mut session = match server.connect(Access::Read).await {
                Ok(session) => session,
                Err(problem) => return check::refused(at, problem),
            };
            let tables = server.step(session.id, table::names(&mut session, &at.database)).await;
            check::signed_in(at, &session.version, session.is_encrypted, tables)
        };
        server.route.test(steps).await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let server = &self.0;
        let mut session = server.session(Access::Read, &[]).await?;
        server.step(session.id, table::names(&mut session, &server.at.database)).await
    }

    async fn listing(&self, everywhere: bool) -> Result<Listing> {
        listing::list(&self.0, everywhere).await
    }

    async fn answer(&self, call: &RollCall, nth: usize) -> Result<Option<usize>> {
        roll_call::answer(&self.0, call, nth).await
    }

    fn quote(&self, name: &str) -> String {
        sql::quote(name)
    }

    async fn describe(&self, reader: &Reader) -> Result<Vec<SourceColumn>> {
        read::describe(&self.0, self.own(reader)?).await
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        read::preview(&self.0, self.own(reader)?).await
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, _: &[Column]) -> Result<Scan> {
        read::scan(&self.0, self.own(reader)?, most).await
    }

    async fn scan_share(
        &self,
        reader: &Reader,
        most: Parallelism,
        _: &[Column],
        team: &Team,
    ) -> Result<Scan> {
        read::team::scan(&self.0, self.own(reader)?, most, team).await
    }
}
