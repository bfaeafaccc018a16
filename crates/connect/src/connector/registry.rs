//! The connectors by name, with their own types erased.

use std::marker::PhantomData;

use headrace_api::{
    Problem, Result,
    connector::{
        Connector as Description, ConnectorConnection, ConnectorReader, FormValue, FormValues,
        Input,
    },
    job::OpenSource,
    source::{self, Connection, Credentials},
    words::either,
};

pub use super::config::check_all_apply;
use super::{Config, Connector, Link, read_settings};
use crate::{
    CONNECTORS, Control, Source,
    changes::ChangeSource,
    delivery::{self, ChangeSink},
};

pub fn list() -> Vec<Description> {
    CONNECTORS.iter().map(|connector| connector.description()).collect()
}

/// Splits the URL of a data source of any kind into a connection and its secrets.
pub fn from_url(url: &str) -> Result<(Connection, Credentials)> {
    let scheme = url.trim().split(':').next().unwrap_or_default().to_lowercase();
    match CONNECTORS.iter().find(|connector| connector.schemes().contains(&scheme.as_str())) {
        Some(connector) => connector.read_url(url.trim()),
        None => source::from_url(url),
    }
}

/// Checks a connection of any kind, and puts it in its one stored form. Without `credentials`,
/// the saved ones are to stay.
pub fn checked(connection: Connection, credentials: Option<&Credentials>) -> Result<Connection> {
    match connection.checked()? {
        Connection::Connector(connection) => {
            find(&connection.connector)?.check(connection, credentials).map(Connection::Connector)
        }
        built_in => Ok(built_in),
    }
}

pub fn check_reader(reader: &ConnectorReader) -> Result<()> {
    find(&reader.connector)?.check_reader(reader)
}

pub(crate) fn find(name: &str) -> Result<&'static dyn Registered> {
    CONNECTORS.iter().copied().find(|connector| connector.name() == name).ok_or_else(|| {
        let names = either(CONNECTORS.iter().map(|connector| format!("`{}`", connector.name())));
        let shown: String = name.chars().take(64).collect();
        Problem::invalid(format!("There is no connector `{shown}`."))
            .fix(format!("Use {names}."))
            .field("connector")
    })
}

pub(crate) trait Registered: Sync {
    fn name(&self) -> &'static str;
    fn schemes(&self) -> &'static [&'static str];
    fn description(&self) -> Description;
    fn read_url(&self, url: &str) -> Result<(Connection, Credentials)>;
    fn check(
        &self,
        connection: ConnectorConnection,
        credentials: Option<&Credentials>,
    ) -> Result<ConnectorConnection>;
    fn check_reader(&self, reader: &ConnectorReader) -> Result<()>;
    fn source(&self, source: &OpenSource, control: Control) -> Result<Box<dyn Source>>;
    fn follow(
        &self,
        source: &OpenSource,
        settings: &FormValues,
        control: Control,
    ) -> Result<Box<dyn ChangeSource>>;
    fn receive(
        &self,
        target: &OpenSource,
        settings: &FormValues,
        control: Control,
    ) -> Result<Box<dyn ChangeSink>>;
}

pub(crate) struct Entry<C>(PhantomData<fn(C)>);

impl<C: Connector> Entry<C> {
    pub const NEW: Self = Self(PhantomData);

    fn address(settings: &FormValues, credentials: Option<&Credentials>) -> Result<C::Address> {
        let mut values = settings.clone();
        for field in C::Address::form().into_iter().filter(|field| field.input == Input::Secret) {
            if settings.contains_key(&field.name) {
                return Err(Problem::invalid(format!("`{}` is a secret.", field.name))
                    .fix("Move it from the settings, which every member sees, to the credentials.")
                    .field(field.name));
            }
            let secret = match credentials {
                Some(given) => given.secrets.get(&field.name).map_or("", |it| it.expose()),
                None if field.required => "saved",
                None => "",
            };
            values.insert(field.name, FormValue::Text(secret.into()));
        }
        C::Address::read(&values)
    }

    fn link(source: &OpenSource, control: Control) -> Result<Link<C>> {
        let Connection::Connector(connection) = &source.connection else {
            return Err(Problem::internal("a connector was given another's connection"));
        };
        let address = Self::address(&connection.settings, Some(&source.credentials))?;
        Ok(Link { source: source.clone(), address, control })
    }
}

impl<C: Connector> Registered for Entry<C> {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn schemes(&self) -> &'static [&'static str] {
        C::URL_SCHEMES
    }

    fn description(&self) -> Description {
        Description {
            name: C::NAME.into(),
            label: C::LABEL.into(),
            example_url: C::EXAMPLE_URL.into(),
            table_label: C::TABLE_LABEL.into(),
            tunnels: C::TUNNELS,
            connection: C::Address::form(),
            reading: C::Reading::form(),
            following: C::FOLLOW.map(|_| C::Following::form()),
            receiving: C::RECEIVE.map(|receive| (receive.form)()),
        }
    }

    fn read_url(&self, url: &str) -> Result<(Connection, Credentials)> {
        let (settings, secrets) = C::from_url(url)?.split();
        let connection =
            ConnectorConnection { connector: C::NAME.into(), settings, ..Default::default() };
        Ok((Connection::Connector(connection), Credentials { secrets, ..Credentials::default() }))
    }

    fn check(
        &self,
        connection: ConnectorConnection,
        credentials: Option<&Credentials>,
    ) -> Result<ConnectorConnection> {
        let form = C::Address::form();
        let secrets = form.iter().filter(|field| field.input == Input::Secret);
        let secrets: Vec<_> = secrets.map(|field| field.name.as_str()).collect();
        let mut given = credentials.iter().flat_map(|it| it.secrets.keys());
        if let Some(unknown) = given.find(|name| !secrets.contains(&name.as_str())) {
            return Err(Problem::invalid(format!("{} has no secret `{unknown}`.", C::LABEL))
                .suggest(unknown, secrets)
                .field("secrets"));
        }
        if connection.tunnel.is_some() && !C::TUNNELS {
            return Err(Problem::invalid(format!("{} can't go through an SSH tunnel.", C::LABEL))
                .fix("Remove the tunnel.")
                .field("tunnel"));
        }
        let address = Self::address(&connection.settings, credentials)?;
        Ok(ConnectorConnection {
            address: C::describe(&address)?,
            settings: address.split().0,
            ..connection
        })
    }

    fn check_reader(&self, reader: &ConnectorReader) -> Result<()> {
        read_settings::<C>(reader).map(drop)
    }

    fn source(&self, source: &OpenSource, control: Control) -> Result<Box<dyn Source>> {
        C::source(Self::link(source, control)?)
    }

    fn follow(
        &self,
        source: &OpenSource,
        settings: &FormValues,
        control: Control,
    ) -> Result<Box<dyn ChangeSource>> {
        let follow = C::FOLLOW.ok_or_else(|| crate::changes::no_log(&source.name, C::LABEL))?;
        let following = C::Following::read(settings).map_err(|it| it.within("settings"))?;
        follow(Self::link(source, control)?, following)
    }

    fn receive(
        &self,
        target: &OpenSource,
        settings: &FormValues,
        control: Control,
    ) -> Result<Box<dyn ChangeSink>> {
        let receive =
            C::RECEIVE.ok_or_else(|| delivery::takes_no_changes(&target.name, C::LABEL))?;
        (receive.open)(Self::link(target, control)?, settings)
    }
}
