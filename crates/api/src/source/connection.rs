//! Where a data source is, apart from the secrets that open it.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, Result, Secret, words::keywords};

keywords! {
    SourceKind as "a kind of data source" {
        Mysql = "mysql",
        HttpFile = "httpfile",
    }
}

impl SourceKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Mysql => "MySQL",
            Self::HttpFile => "HttpFile",
        }
    }
}

keywords! {
    /// As in the MySQL client's `--ssl-mode`.
    #[derive(Default)]
    TlsMode as "a TLS mode" {
        Disabled = "disabled",
        /// Encrypts if the server can, and doesn't check its certificate.
        #[default]
        Preferred = "preferred",
        /// Encrypts, and doesn't check the certificate.
        Required = "required",
        VerifyCa = "verify_ca",
        VerifyIdentity = "verify_identity",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MysqlConnection {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    #[serde(default)]
    pub tls: TlsMode,
    /// In PEM, for a server whose certificate no public authority has signed.
    #[serde(default)]
    pub ca_certificate: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpConnection {
    /// A file's path is added to this. It holds no user, password or query string.
    pub base_url: String,
    /// For basic authentication, with the password.
    #[serde(default)]
    pub user: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Connection {
    Mysql(MysqlConnection),
    HttpFile(HttpConnection),
}

/// A connection's secrets. They are stored encrypted and never sent back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Credentials {
    pub password: Secret,
    /// HTTP only: a query string added to each request, as in a signed URL.
    pub query: Secret,
    /// HTTP only: `Name: value` lines sent with each request.
    pub headers: Secret,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Connection {
    pub fn kind(&self) -> SourceKind {
        match self {
            Self::Mysql(_) => SourceKind::Mysql,
            Self::HttpFile(_) => SourceKind::HttpFile,
        }
    }

    /// Whether secrets saved for this connection would reach the same party, as safely, through
    /// `other`. If not, they have to be entered again.
    pub fn reaches_same_party(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mysql(ours), Self::Mysql(theirs)) => {
                *ours == MysqlConnection { database: ours.database.clone(), ..theirs.clone() }
            }
            _ => self == other,
        }
    }

    /// Checks every rule, and drops the spaces that pasting leaves around a value.
    pub fn checked(mut self) -> Result<Self> {
        match &mut self {
            Self::Mysql(mysql) => {
                let MysqlConnection { host, port, database, user, .. } = mysql;
                for (field, value) in [("host", &mut *host), ("database", database), ("user", user)]
                {
                    *value = value.trim().to_owned();
                    if value.is_empty() {
                        return Err(
                            Problem::invalid(format!("The {field} is missing.")).field(field)
                        );
                    }
                }
                let is_name = host.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
                if !is_name && host.parse::<std::net::IpAddr>().is_err() {
                    return Err(Problem::invalid("The host is not a host name or an IP address.")
                        .fix("Enter it alone, without scheme, user or port.")
                        .field("host"));
                }
                if *port == 0 {
                    return Err(Problem::invalid("A port is 1 to 65535.").field("port"));
                }
            }
            Self::HttpFile(http) => {
                http.base_url = http.base_url.trim().to_owned();
                check_base_url(&http.base_url).map_err(|problem| problem.field("base_url"))?;
            }
        }
        Ok(self)
    }
}

fn check_base_url(base_url: &str) -> Result<()> {
    let host = ["http://", "https://"]
        .iter()
        .find_map(|scheme| base_url.strip_prefix(scheme)?.split('/').next())
        .filter(|host| !host.is_empty() && !host.contains(char::is_whitespace))
        .ok_or_else(|| {
            Problem::invalid("The base URL is not a web address.")
                .fix("Start it with http:// or https://, as in https://files.example.com/exports.")
        })?;
    if host.contains('@') || base_url.contains(['?', '#']) {
        return Err(Problem::invalid(
            "The base URL is shown to every member, so it holds no secrets.",
        )
        .fix("Move the user, password and query string to their own fields."));
    }
    Ok(())
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mysql(MysqlConnection { host, port, database, user, .. }) => {
                write!(f, "mysql://{user}@{host}:{port}/{database}")
            }
            Self::HttpFile(http) => f.write_str(&http.base_url),
        }
    }
}
