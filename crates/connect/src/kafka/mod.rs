//! Kafka: a topic is read in batch or followed by a stream, and takes a stream's changes.

mod client;
mod facts;
mod formats;
mod read;
mod send;
mod settings;
mod stream;

use std::sync::Arc;

use headrace_api::Result;

use self::{
    client::Cluster,
    settings::{Address, Endpoint, Following, Reading, Receiving},
};
use crate::{
    Source,
    connector::{Config, Connector, Follow, Link, Receive},
};

pub struct Kafka;

impl Connector for Kafka {
    const NAME: &str = "kafka";
    const LABEL: &str = "Kafka";
    const URL_SCHEMES: &[&str] = &["kafka"];
    const EXAMPLE_URL: &str = "kafka://user:password@host:9092?login=scram-sha-512";
    const TABLE_LABEL: &str = "Topic";
    const FOLLOW: Option<Follow<Self>> = Some(stream::open);
    const RECEIVE: Option<Receive<Self>> =
        Some(Receive { form: Receiving::form, open: send::open });

    type Address = Address;
    type Reading = Reading;
    type Following = Following;

    fn from_url(url: &str) -> Result<Address> {
        Address::from_url(url)
    }

    fn describe(address: &Address) -> Result<String> {
        Ok(Vec::from_iter(address.endpoints()?.iter().map(Endpoint::to_string)).join(","))
    }

    fn check_reading(reading: &Reading) -> Result<()> {
        read::check(reading)
    }

    fn source(link: Link<Self>) -> Result<Box<dyn Source>> {
        Ok(Box::new(link))
    }
}

impl Link<Kafka> {
    fn cluster(&self) -> Cluster {
        Cluster::new(&self.source.name, Arc::new(self.address.clone()), self.control.clone())
    }
}
