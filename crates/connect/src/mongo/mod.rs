//! MongoDB. A collection is a table, and its documents' top-level fields are the columns.

mod bridge;
mod capture;
mod catalog;
mod choose;
mod column;
mod cursor;
mod decode;
mod errors;
mod fetch;
mod filter;
mod json;
mod kind;
mod layout;
mod members;
mod read;
mod server;
mod settings;
mod split;
mod survey;

use std::sync::Arc;

use async_trait::async_trait;
use headrace_api::{
    Result,
    source::{Check, SourceColumn},
    sync::Reader,
    table::Column,
};
use tokio::sync::Mutex;

use self::{
    server::Server,
    settings::{Address, Reading},
};
use crate::{
    Parallelism, Sample, Scan, Source,
    connector::{Connector, Follow, Link},
    database::check,
    source::Listing,
};

pub struct Mongo(Mutex<Arc<Server>>);

impl Mongo {
    fn new(link: Link<Self>) -> Self {
        Self(Mutex::new(Server::new(link)))
    }

    /// The tables and retries of a whole database's sync share a source, which outlives elections.
    async fn server(&self) -> Arc<Server> {
        let mut server = self.0.lock().await;
        if let Some(successor) = server.successor().await {
            *server = successor;
        }
        server.clone()
    }
}

impl Connector for Mongo {
    const NAME: &str = "mongodb";
    const LABEL: &str = "MongoDB";
    const URL_SCHEMES: &[&str] = &["mongodb", "mongodb+srv"];
    const EXAMPLE_URL: &str = "mongodb://user:password@host:27017/database";
    const TABLE_LABEL: &str = "Collection";
    const TUNNELS: bool = true;
    const FOLLOW: Option<Follow<Self>> = Some(|link, ()| Ok(Box::new(Self::new(link))));

    type Address = Address;
    type Reading = Reading;
    type Following = ();

    fn from_url(url: &str) -> Result<Address> {
        Address::from_url(url)
    }

    fn describe(address: &Address) -> Result<String> {
        address.describe()
    }

    fn check_reading(reading: &Reading) -> Result<()> {
        filter::parse(&reading.filter, None).map(drop)
    }

    fn source(link: Link<Self>) -> Result<Box<dyn Source>> {
        Ok(Box::new(Self::new(link)))
    }
}

#[async_trait]
impl Source for Mongo {
    async fn test(&self) -> Vec<Check> {
        let server = &self.server().await;
        let steps = async {
            let session = match server.connect().await {
                Ok(session) => session,
                Err(problem) => return server.refused(problem),
            };
            let (version, names) = (server.version().await, catalog::names(server).await);
            check::signed_in(&session.at, &version, server.link.address.is_encrypted(), names)
        };
        server.route.test(steps).await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        catalog::names(&self.server().await).await
    }

    async fn listing(&self, _everywhere: bool) -> Result<Listing> {
        catalog::listing(&self.server().await, |collection| !collection.is_view).await
    }

    async fn preview(&self, reader: &Reader, _propose: bool) -> Result<Sample> {
        read::preview(&self.server().await, reader).await
    }

    async fn greatest(&self, reader: &Reader, column: &SourceColumn) -> Result<Option<String>> {
        read::greatest(&self.server().await, reader, column).await
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, expected: &[Column]) -> Result<Scan> {
        read::scan(&self.server().await, reader, most, expected).await
    }
}
