//! What a kind of data source implements, so that it needs no code outside its own folder.

mod config;
pub mod registry;

use config::check_all_apply;
pub use config::{Choices, Config, Described, Setting};
pub(crate) use config::{choices, config};
use headrace_api::{
    Result,
    connector::{ConnectorReader, FormField, FormValues},
    job::OpenSource,
    sync::Reader,
};

use crate::{Control, Source, changes::ChangeSource, delivery::ChangeSink, source::wrong_kind};

/// A data source with its settings and secrets read. Nothing is contacted yet.
pub struct Link<C: Connector> {
    pub source: OpenSource,
    pub address: C::Address,
    pub control: Control,
}

type OpenSink<C> = fn(Link<C>, &FormValues) -> Result<Box<dyn ChangeSink>>;

pub type Follow<C> = fn(Link<C>, <C as Connector>::Following) -> Result<Box<dyn ChangeSource>>;

pub struct Receive<C: Connector> {
    /// The `Config::form` of what a delivery asks.
    pub form: fn() -> Vec<FormField>,
    /// Takes that form's values. Nothing is contacted yet.
    pub open: OpenSink<C>,
}

pub trait Connector: Sized + 'static {
    /// Stored with each data source, so it never changes.
    const NAME: &str;
    const LABEL: &str;
    const URL_SCHEMES: &[&str];
    const EXAMPLE_URL: &str;
    /// What it has in place of a table.
    const TABLE_LABEL: &str;
    const TUNNELS: bool = false;
    /// Set if a stream can follow it.
    const FOLLOW: Option<Follow<Self>> = None;
    /// Set if a stream can deliver to it.
    const RECEIVE: Option<Receive<Self>> = None;

    /// Where it is, and the secrets that open it.
    type Address: Config;
    /// What a batch read asks besides the table and the columns.
    type Reading: Config;
    /// What a stream asks besides the tables.
    type Following: Config;

    /// A problem never repeats the URL. Settings that are required may still be blank.
    fn from_url(url: &str) -> Result<Self::Address>;

    /// Checks what the form can't, and gives the address for people, which holds no secret.
    /// The secrets may be blank.
    fn describe(address: &Self::Address) -> Result<String>;

    /// Checks what the form can't. Its `${name}` parameters are not filled in yet.
    fn check_reading(_reading: &Self::Reading) -> Result<()> {
        Ok(())
    }

    fn source(link: Link<Self>) -> Result<Box<dyn Source>>;
}

impl<C: Connector> Link<C> {
    /// A reader of this connector's, with its settings. Fill in its `params` where they belong.
    pub fn reading<'a>(&self, reader: &'a Reader) -> Result<(&'a ConnectorReader, C::Reading)> {
        match reader {
            Reader::Connector(reader) if reader.connector == C::NAME => {
                Ok((reader, read_settings::<C>(reader)?))
            }
            _ => Err(wrong_kind(&self.source.name, reader)),
        }
    }
}

fn read_settings<C: Connector>(reader: &ConnectorReader) -> Result<C::Reading> {
    let reading = C::Reading::read(&reader.settings);
    let reading = reading.and_then(|reading| {
        check_all_apply(&C::Reading::form(), &reader.settings)?;
        C::check_reading(&reading).map(|()| reading)
    });
    reading.map_err(|problem| problem.within("settings"))
}
