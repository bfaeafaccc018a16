//! Where a data source is, apart from the secrets that open it.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Tunnel, TunnelLogin};
use crate::{Problem, Result, Secret, connector::ConnectorConnection, words::keywords};

keywords! {
    SourceKind as "a kind of data source" {
        Mysql = "mysql",
        Postgres = "postgresql",
        HttpFile = "httpfile",
        S3 = "s3",
        /// One of those that `ListConnectors` gives. Its connection says which.
        Connector = "connector",
    }
}

impl SourceKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Mysql => "MySQL",
            Self::Postgres => "PostgreSQL",
            Self::HttpFile => "HttpFile",
            Self::S3 => "S3",
            Self::Connector => "Connector",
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
pub struct DatabaseConnection {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    #[serde(default)]
    pub tls: TlsMode,
    /// In PEM, for a server whose certificate no public authority has signed.
    #[serde(default)]
    pub ca_certificate: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tunnel: Option<Box<Tunnel>>,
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

/// A bucket of S3, or of a store that speaks its protocol. Its secret key is the password.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct S3Connection {
    /// Such as `https://oss-cn-hangzhou.aliyuncs.com`. Unless set, Amazon's for the region.
    pub endpoint: String,
    /// Unless set, `us-east-1`.
    pub region: String,
    pub bucket: String,
    /// A folder in the bucket. Jobs' paths start there, and can't leave it.
    pub prefix: String,
    /// Unless set, requests are not signed.
    pub access_key_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Connection {
    Mysql(DatabaseConnection),
    #[serde(rename = "postgresql")]
    Postgres(DatabaseConnection),
    HttpFile(HttpConnection),
    S3(S3Connection),
    Connector(ConnectorConnection),
}

/// A connection's secrets. They are stored encrypted and never sent back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Credentials {
    /// For S3, the secret access key.
    pub password: Secret,
    /// HTTP only: a query string added to each request, as in a signed URL.
    pub query: Secret,
    /// HTTP only: `Name: value` lines sent with each request.
    pub headers: Secret,
    /// A connector's, by the names of their fields.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Secret>,
    /// What signs in at the SSH server, if the connection has a tunnel.
    #[serde(skip_serializing_if = "TunnelLogin::is_empty")]
    pub tunnel: Box<TunnelLogin>,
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
            Self::Postgres(_) => SourceKind::Postgres,
            Self::HttpFile(_) => SourceKind::HttpFile,
            Self::S3(_) => SourceKind::S3,
            Self::Connector(_) => SourceKind::Connector,
        }
    }

    /// Its kind's label, or its connector's name.
    pub fn kind_name(&self) -> &str {
        if let Self::Connector(it) = self { &it.connector } else { self.kind().label() }
    }

    pub fn tunnel(&self) -> Option<&Tunnel> {
        match self {
            Self::Mysql(server) | Self::Postgres(server) => server.tunnel.as_deref(),
            Self::Connector(connection) => connection.tunnel.as_deref(),
            Self::HttpFile(_) | Self::S3(_) => None,
        }
    }

    /// Where its tunnel is kept, if its kind can have one.
    pub fn tunnel_mut(&mut self) -> Option<&mut Option<Box<Tunnel>>> {
        match self {
            Self::Mysql(server) | Self::Postgres(server) => Some(&mut server.tunnel),
            Self::Connector(connection) => Some(&mut connection.tunnel),
            Self::HttpFile(_) | Self::S3(_) => None,
        }
    }

    /// Whether secrets saved for this connection would reach the same party, as safely, through
    /// `other`. If not, they have to be entered again.
    pub fn reaches_same_party(&self, other: &Self) -> bool {
        let mut other = other.clone();
        if let (Some(ours), Some(Some(theirs))) = (self.tunnel(), other.tunnel_mut())
            && ours.leads_to(theirs)
        {
            **theirs = ours.clone();
        }
        match (self, &other) {
            (Self::Mysql(ours), Self::Mysql(theirs))
            | (Self::Postgres(ours), Self::Postgres(theirs)) => {
                *ours == DatabaseConnection { database: ours.database.clone(), ..theirs.clone() }
            }
            (Self::Connector(ours), Self::Connector(theirs)) => {
                *ours == ConnectorConnection { address: ours.address.clone(), ..theirs.clone() }
            }
            _ => *self == other,
        }
    }

    /// Checks every rule but a connector's own, and drops the spaces that pasting leaves around a value.
    pub fn checked(mut self) -> Result<Self> {
        match &mut self {
            Self::Mysql(server) | Self::Postgres(server) => {
                let DatabaseConnection { host, port, database, user, .. } = server;
                for (field, value) in [("host", &mut *host), ("database", database), ("user", user)]
                {
                    *value = value.trim().to_owned();
                    if value.is_empty() {
                        return Err(Problem::invalid(format!("The {field} is missing."))
                            .fix("Enter it. In a URL they stand as user:password@host/database.")
                            .field(field));
                    }
                }
                check_host(host, *port)?;
            }
            Self::HttpFile(http) => {
                http.base_url = http.base_url.trim().to_owned();
                check_base_url(&http.base_url).map_err(|problem| problem.field("base_url"))?;
            }
            Self::S3(s3) => s3.check()?,
            Self::Connector(_) => {}
        }
        if let Some(Some(tunnel)) = self.tunnel_mut() {
            tunnel.check()?;
        }
        Ok(self)
    }
}

pub(super) fn check_host(host: &str, port: u16) -> Result<()> {
    let is_name = host.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if !is_name && host.parse::<std::net::IpAddr>().is_err() {
        return Err(Problem::invalid("The host is not a host name or an IP address.")
            .fix("Enter it alone, without scheme, user or port.")
            .field("host"));
    }
    if port == 0 {
        return Err(Problem::invalid("A port is 1 to 65535.").field("port"));
    }
    Ok(())
}

impl S3Connection {
    fn check(&mut self) -> Result<()> {
        let Self { endpoint, region, bucket, prefix, access_key_id } = self;
        for value in [&mut *endpoint, region, bucket, prefix] {
            *value = value.trim().trim_matches('/').to_owned();
        }
        *access_key_id = access_key_id.trim().to_owned();
        let is_name = |text: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
                && !text.starts_with('.')
        };
        let (field, message) = if bucket.is_empty() || !is_name(bucket) {
            ("bucket", "The bucket is a name alone, such as `exports`.")
        } else if !is_name(region) {
            ("region", "The region is a name such as `eu-west-1`.")
        } else if prefix.split('/').any(|part| matches!(part, "." | "..")) {
            ("prefix", "The folder is a plain path, without `.` or `..`.")
        } else if !access_key_id.chars().all(|c| c.is_ascii_graphic()) {
            ("access_key_id", "The access key ID has a character that no key has.")
        } else if !endpoint.is_empty() && check_base_url(endpoint).is_err() {
            ("endpoint", "The endpoint is a web address alone, such as https://s3.example.com.")
        } else {
            return Ok(());
        };
        Err(Problem::invalid(message).field(field))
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
            Self::Mysql(DatabaseConnection { host, port, database, user, .. }) => {
                write!(f, "mysql://{user}@{host}:{port}/{database}")
            }
            Self::Postgres(DatabaseConnection { host, port, database, user, .. }) => {
                write!(f, "postgres://{user}@{host}:{port}/{database}")
            }
            Self::HttpFile(http) => f.write_str(&http.base_url),
            Self::Connector(connection) => f.write_str(&connection.address),
            Self::S3(S3Connection { endpoint, bucket, prefix, .. }) => {
                write!(f, "s3://{bucket}/{prefix}")?;
                if endpoint.is_empty() { Ok(()) } else { write!(f, " at {endpoint}") }
            }
        }?;
        self.tunnel().map_or(Ok(()), |tunnel| write!(f, " through {tunnel}"))
    }
}
