//! PostgreSQL.

mod capture;
mod decode;
mod errors;
mod explain;
mod instants;
mod listing;
mod names;
mod plan;
mod ranges;
mod read;
mod roll_call;
mod select;
mod server;
mod snapshot;
mod table;
mod tap;
mod team;
mod types;
mod values;
mod write;

use async_trait::async_trait;
use headrace_api::{
    Result,
    source::{Check, PREVIEW_ROWS, SourceColumn},
    sync::{DatabaseReader, DatabaseTarget, Reader},
    table::Column,
};

use self::{read::Rows, server::Session};
use crate::{
    Destination, Listing, Parallelism, Sample, Scan, Source, Team,
    database::{check, idle::leaves_no_trace, roll_call::RollCall, server::Database},
    delivery::{ChangeSink, tables::Tables},
    source::wrong_kind,
};

pub type Postgres = Database<Session>;

impl Postgres {
    pub fn destination(self, target: DatabaseTarget, listed: Vec<String>) -> Box<dyn Destination> {
        Box::new(write::Writer { server: self.0, target, listed })
    }

    pub fn sink(self, schema: String) -> Box<dyn ChangeSink> {
        Box::new(Tables::<write::delivery::Keeper>::new(self.0, schema))
    }

    fn own<'a>(&self, reader: &'a Reader) -> Result<&'a DatabaseReader> {
        match reader {
            Reader::Postgres(reader) => Ok(reader),
            other => Err(wrong_kind(&self.0.name, other)),
        }
    }
}

#[async_trait]
impl Source for Postgres {
    async fn test(&self) -> Vec<Check> {
        let (server, at) = (&self.0, &self.0.at);
        let steps = async {
            let session = match server.connect().await {
                Ok(session) => session,
                Err(problem) => return check::refused(at, problem),
            };
            let tables = names::tables(&session, &at.database);
            let tables = server.step(session.canceller(), tables).await;
            check::signed_in(at, &session.version, session.is_encrypted, tables)
        };
        server.route.test(steps).await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let server = &self.0;
        let session = server.session().await?;
        server.step(session.canceller(), names::tables(&session, &server.at.database)).await
    }

    async fn listing(&self, _everywhere: bool) -> Result<Listing> {
        listing::list(&self.0).await
    }

    async fn answer(&self, call: &RollCall, nth: usize) -> Result<Option<usize>> {
        roll_call::answer(&self.0, call, nth).await
    }

    fn quote(&self, name: &str) -> String {
        names::quote(name)
    }

    async fn describe(&self, reader: &Reader) -> Result<Vec<SourceColumn>> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let session = server.reading_session().await?;
        let checked = server.step(session.canceller(), snapshot::check(&session, reader, false));
        let select = checked.await?;
        if leaves_no_trace(reader, Parallelism::up_to(1)) {
            server.release(session).await;
        }
        Ok(select.columns)
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let session = server.session().await?;
        let pin = snapshot::pin(&session, reader, false);
        let (select, _) = server.step(session.canceller(), pin).await?;
        let mut sample = Sample { columns: select.columns.clone(), ..Sample::default() };
        let query = format!("{} LIMIT {PREVIEW_ROWS}", select.sql());
        let keep = |batch| {
            sample.batches.push(batch);
            Ok(())
        };
        Rows::new(server.clone(), select, vec![query]).read(session, keep).await?;
        Ok(sample)
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, _: &[Column]) -> Result<Scan> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let session = server.reading_session().await?;
        let planned = server.step(session.canceller(), plan::plan(server, session, reader, most));
        let mut planned = planned.await?;
        planned.reuses = leaves_no_trace(reader, most);
        Ok(planned.into_scan(server))
    }

    async fn scan_share(
        &self,
        reader: &Reader,
        most: Parallelism,
        _: &[Column],
        team: &Team,
    ) -> Result<Scan> {
        let (server, reader) = (&self.0, self.own(reader)?);
        let session = server.session().await?;
        server.step(session.canceller(), team::scan(server, session, reader, most, team)).await
    }
}
