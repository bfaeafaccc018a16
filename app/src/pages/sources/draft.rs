//! A connection as it is being typed.

use headrace_api::{
    Problem, Result, Secret,
    connector::{
        Connector, ConnectorConnection, FormField, FormValue, FormValues, Input, SplitUrl,
    },
    source::{
        Connection, Credentials, DatabaseConnection, HttpConnection, S3Connection, SourceKind,
        TlsMode,
    },
};

use super::{kind::Kind, tunnel::TunnelDraft};

/// Who runs an S3 store. It is not saved, and only decides whether there is an endpoint to ask for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Provider {
    Amazon,
    Alibaba,
    Other,
}

impl Provider {
    fn of(endpoint: &str) -> Self {
        match endpoint {
            "" => Self::Amazon,
            _ if endpoint.ends_with(".aliyuncs.com") => Self::Alibaba,
            _ => Self::Other,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Draft {
    pub kind: Kind,
    pub host: String,
    pub port: String,
    pub database: String,
    pub tls: TlsMode,
    pub ca_certificate: String,
    pub base_url: String,
    pub provider: Provider,
    /// Its access key ID is typed as `user`.
    pub s3: S3Connection,
    pub user: String,
    pub password: String,
    pub query: String,
    pub headers: String,
    /// A connector's settings, its secrets among them.
    pub values: FormValues,
    pub tunnel: TunnelDraft,
    /// The connection for which the server holds secrets, unless the user chose to drop them.
    pub secrets_for: Option<Connection>,
}

impl Draft {
    pub fn new(kind: Kind) -> Self {
        let port = if kind.source_kind() == SourceKind::Postgres { "5432" } else { "3306" };
        Self {
            kind,
            host: String::new(),
            port: port.into(),
            database: String::new(),
            tls: TlsMode::default(),
            ca_certificate: String::new(),
            base_url: String::new(),
            provider: Provider::Amazon,
            s3: S3Connection::default(),
            user: String::new(),
            password: String::new(),
            query: String::new(),
            headers: String::new(),
            values: FormValues::new(),
            tunnel: TunnelDraft::of(None),
            secrets_for: None,
        }
    }

    pub fn of(connection: Connection, connectors: &[Connector]) -> Self {
        let tunnel = TunnelDraft::of(connection.tunnel());
        let blank = Self { tunnel, ..Self::new(Kind::of(&connection, connectors)) };
        match connection {
            Connection::Mysql(server) | Connection::Postgres(server) => {
                let DatabaseConnection { host, port, database, user, tls, ca_certificate, .. } =
                    server;
                Self { host, port: port.to_string(), database, user, tls, ca_certificate, ..blank }
            }
            Connection::HttpFile(HttpConnection { base_url, user }) => {
                Self { base_url, user, ..blank }
            }
            Connection::S3(s3) => {
                let (provider, user) = (Provider::of(&s3.endpoint), s3.access_key_id.clone());
                Self { provider, user, s3, ..blank }
            }
            Connection::Connector(connection) => Self { values: connection.settings, ..blank },
        }
    }

    pub fn pasted(SplitUrl { connection, credentials }: SplitUrl, all: &[Connector]) -> Self {
        let Credentials { password, query, secrets, .. } = credentials;
        let (password, query) = (password.expose().into(), query.expose().into());
        let mut draft = Self { password, query, ..Self::of(connection, all) };
        let as_value =
            |(name, secret): (_, Secret)| (name, FormValue::Text(secret.expose().into()));
        draft.values.extend(secrets.into_iter().map(as_value));
        draft
    }

    /// A login typed for one kind of system must not go, unseen, to another.
    pub fn switch_to(&mut self, kind: Kind) {
        if self.kind != kind {
            let Self { kind, port, user, password, values, .. } = Self::new(kind);
            *self = Self { kind, port, user, password, values, ..self.clone() };
        }
    }

    pub fn connection(&self) -> Result<Connection> {
        let (base_url, user) = (self.base_url.clone(), self.user.clone());
        let mut connection = match self.kind.source_kind() {
            SourceKind::Mysql => Connection::Mysql(self.server()?),
            SourceKind::Postgres => Connection::Postgres(self.server()?),
            SourceKind::HttpFile => Connection::HttpFile(HttpConnection { base_url, user }),
            SourceKind::S3 => Connection::S3(self.bucket()?),
            SourceKind::Connector => Connection::Connector(self.settings()?),
        };
        if let Some(tunnel) = connection.tunnel_mut().filter(|_| self.kind.tunnels()) {
            *tunnel = self.tunnel.tunnel()?;
        }
        connection.checked()
    }

    /// With the defaults, as the server stores them, so that the two can be compared.
    fn settings(&self) -> Result<ConnectorConnection> {
        let Kind::Connector(connector) = &self.kind else {
            return Err(Problem::invalid("This server has no connector for the data source."));
        };
        let settings = self.typed(|field| field.input != Input::Secret).collect();
        Ok(ConnectorConnection {
            connector: connector.name.clone(),
            settings,
            ..Default::default()
        })
    }

    /// The values of the connector's fields that are `wanted`. A hidden one has its default.
    fn typed(&self, wanted: fn(&FormField) -> bool) -> impl Iterator<Item = (String, FormValue)> {
        let form = if let Kind::Connector(it) = &self.kind { &it.connection[..] } else { &[] };
        form.iter().filter(move |field| wanted(field)).filter_map(move |field| {
            let applies = field.applies(form, &self.values);
            let value = if applies { field.value(&self.values) } else { field.default.as_ref() };
            Some((field.name.clone(), value?.clone()))
        })
    }

    fn server(&self) -> Result<DatabaseConnection> {
        let Self { host, port, database, user, tls, ca_certificate, .. } = self.clone();
        let not_a_port = |_| Problem::invalid("A port is 1 to 65535.").field("port");
        let port = port.trim().parse().map_err(not_a_port)?;
        Ok(DatabaseConnection { host, port, database, user, tls, ca_certificate, tunnel: None })
    }

    fn bucket(&self) -> Result<S3Connection> {
        let mut s3 = S3Connection { access_key_id: self.user.clone(), ..self.s3.clone() };
        if self.provider == Provider::Amazon {
            s3.endpoint.clear();
        } else if s3.endpoint.trim().trim_matches('/').is_empty() {
            // Without one, the requests would go to Amazon.
            return Err(Problem::invalid("The endpoint is missing.").field("endpoint"));
        }
        Ok(s3)
    }

    /// Whether there are saved secrets that the connection as typed may not use.
    pub fn has_moved(&self) -> bool {
        let both = self.secrets_for.as_ref().zip(self.connection().ok());
        both.is_some_and(|(saved, typed)| !saved.reaches_same_party(&typed))
    }

    /// Absent if the saved secrets are to stay.
    pub fn credentials(&self) -> Option<Credentials> {
        let Self { password, query, headers, .. } = self.clone();
        let password = password.into();
        let mut typed = match self.kind.source_kind() {
            SourceKind::HttpFile => {
                let (query, headers) = (query.into(), headers.into());
                Credentials { password, query, headers, ..Credentials::default() }
            }
            SourceKind::Connector => {
                let secret = |(name, value)| match value {
                    FormValue::Text(secret) => Some((name, secret.into())),
                    _ => None,
                };
                let secrets = self.typed(|field| field.input == Input::Secret).filter_map(secret);
                Credentials { secrets: secrets.collect(), ..Credentials::default() }
            }
            _ => Credentials { password, ..Credentials::default() },
        };
        if self.kind.tunnels() {
            *typed.tunnel = self.tunnel.login();
        }
        (self.secrets_for.is_none() || !typed.is_empty()).then_some(typed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved() -> Draft {
        let connection = Connection::HttpFile(HttpConnection {
            base_url: "https://files.example.com".into(),
            user: "reader".into(),
        });
        Draft { secrets_for: Some(connection.clone()), ..Draft::of(connection, &[]) }
    }

    #[test]
    fn saved_secrets_stay_until_replaced_or_dropped() {
        assert_eq!(saved().credentials(), None);
        let replaced = Draft { password: "new".into(), ..saved() }.credentials().unwrap();
        assert_eq!(replaced.password.expose(), "new");
        assert!(Draft { secrets_for: None, ..saved() }.credentials().unwrap().is_empty());
    }

    #[test]
    fn another_kind_gets_its_own_port_and_no_login() {
        let url = "mysql://etl:canary@db.example.com/shop";
        let (connection, credentials) = headrace_api::source::from_url(url).unwrap();
        let mut draft = Draft::pasted(SplitUrl { connection, credentials }, &[]);
        assert_eq!((draft.user.as_str(), draft.password.as_str()), ("etl", "canary"));
        draft.switch_to(Kind::BuiltIn(SourceKind::Postgres));
        assert_eq!([draft.host, draft.port], ["db.example.com", "5432"]);
        assert_eq!([draft.user, draft.password], ["", ""]);
    }

    #[test]
    fn only_amazon_goes_without_an_endpoint() {
        let mut draft = Draft::new(Kind::BuiltIn(SourceKind::S3));
        draft.s3.bucket = "exports".into();
        assert!(draft.connection().is_ok());
        draft.provider = Provider::Other;
        assert_eq!(draft.connection().unwrap_err().field.as_deref(), Some("endpoint"));
    }

    #[test]
    fn a_new_address_asks_for_the_secrets_again() {
        assert!(!saved().has_moved());
        assert!(Draft { base_url: "https://other.example.com".into(), ..saved() }.has_moved());
    }
}
