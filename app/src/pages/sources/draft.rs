//! A connection as it is being typed.

use headrace_api::{
    Problem, Result,
    source::{Connection, Credentials, HttpConnection, DatabaseConnection, SourceKind, TlsMode},
};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Draft {
    pub kind: SourceKind,
    pub host: String,
    pub port: String,
    pub database: String,
    pub tls: TlsMode,
    pub ca_certificate: String,
    pub base_url: String,
    pub user: String,
    pub password: String,
    pub query: String,
    pub headers: String,
    /// The connection for which the server holds secrets, unless the user chose to drop them.
    pub secrets_for: Option<Connection>,
}

impl Draft {
    pub fn new(kind: SourceKind) -> Self {
        Self {
            kind,
            host: String::new(),
            port: "3306".into(),
            database: String::new(),
            tls: TlsMode::default(),
            ca_certificate: String::new(),
            base_url: String::new(),
            user: String::new(),
            password: String::new(),
            query: String::new(),
            headers: String::new(),
            secrets_for: None,
        }
    }

    pub fn of(connection: Connection) -> Self {
        let blank = Self::new(connection.kind());
        match connection {
            Connection::Mysql(DatabaseConnection {
                host,
                port,
                database,
                user,
                tls,
                ca_certificate,
            }) => {
                Self { host, port: port.to_string(), database, user, tls, ca_certificate, ..blank }
            }
            Connection::HttpFile(HttpConnection { base_url, user }) => {
                Self { base_url, user, ..blank }
            }
        }
    }

    pub fn connection(&self) -> Result<Connection> {
        let Self { host, port, database, tls, ca_certificate, base_url, user, .. } = self.clone();
        let connection = match self.kind {
            SourceKind::Mysql => {
                let not_a_port = |_| Problem::invalid("A port is 1 to 65535.").field("port");
                let port = port.trim().parse().map_err(not_a_port)?;
                Connection::Mysql(DatabaseConnection {
                    host,
                    port,
                    database,
                    user,
                    tls,
                    ca_certificate,
                })
            }
            SourceKind::HttpFile => Connection::HttpFile(HttpConnection { base_url, user }),
        };
        connection.checked()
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
        let typed = match self.kind {
            SourceKind::Mysql => Credentials { password, ..Credentials::default() },
            SourceKind::HttpFile => {
                Credentials { password, query: query.into(), headers: headers.into() }
            }
        };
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
        Draft { secrets_for: Some(connection.clone()), ..Draft::of(connection) }
    }

    #[test]
    fn saved_secrets_stay_until_replaced_or_dropped() {
        assert_eq!(saved().credentials(), None);
        let replaced = Draft { password: "new".into(), ..saved() }.credentials().unwrap();
        assert_eq!(replaced.password.expose(), "new");
        assert!(Draft { secrets_for: None, ..saved() }.credentials().unwrap().is_empty());
    }

    #[test]
    fn a_new_address_asks_for_the_secrets_again() {
        assert!(!saved().has_moved());
        assert!(Draft { base_url: "https://other.example.com".into(), ..saved() }.has_moved());
    }
}
