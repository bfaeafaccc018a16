//! The URLs of MySQL's and PostgreSQL's clients and JDBC drivers.

use super::{UrlOption, decode, login, read};
use crate::{
    Problem, Result,
    source::{Connection, Credentials, DatabaseConnection, SourceKind, TlsMode},
};

/// Options that tune a driver, and have no bearing on values here. Text is always Unicode.
const IDLE: &str = "allowloadlocalinfile allowmultiqueries allowpublickeyretrieval \
    applicationname assumeminserverversion autoreconnect autoreconnectforpools binarytransfer \
    cachecallablestmts cacheprepstmts cacheresultsetmetadata cacheserverconfiguration \
    characterencoding charactersetresults charset clientencoding connectionattributes \
    connecttimeout defaultfetchsize defaultrowfetchsize failoverreadonly \
    fallbackapplicationname initialtimeout keepalives keepalivescount keepalivesidle \
    keepalivesinterval logintimeout maintaintimestats maxallowedpacket maxreconnects \
    nettimeoutforstreamingresults nullcatalogmeanscurrent parsetime preparethreshold \
    prepstmtcachesize prepstmtcachesqllimit readtimeout rewritebatchedinserts \
    rewritebatchedstatements sockettimeout stringtype tcpkeepalive tcpnodelay tcpusertimeout \
    timeout tinyint1isbit usecompression usecursorfetch useinformationschema \
    usejdbccomplianttimezoneshift uselegacydatetimecode uselocalsessionstate \
    useoldaliasmetadatabehavior useserverprepstmts useunicode writetimeout yearisdatetype";

/// A URL whose user may still be missing.
pub(crate) struct DatabaseUrl {
    pub kind: SourceKind,
    pub server: DatabaseConnection,
    pub credentials: Credentials,
    /// PostgreSQL's search path, as `currentSchema` gives it.
    pub schemas: String,
    /// The value of `zeroDateTimeBehavior`, which only a job's reader can honour.
    pub zero_dates: String,
    /// Options from which a user might expect an effect that they don't have.
    pub notes: Vec<&'static str>,
}

impl DatabaseUrl {
    pub fn read(text: &str) -> Result<Self> {
        let url = read(text)?;
        // SQLAlchemy names its driver after a `+`.
        let (kind, port) = match url.scheme().split('+').next().unwrap_or_default() {
            "mysql" | "mariadb" => (SourceKind::Mysql, 3306),
            "postgres" | "postgresql" => (SourceKind::Postgres, 5432),
            scheme => {
                let message = format!("`{scheme}:` is not a supported kind of data source.");
                return Err(Problem::invalid(message)
                    .fix("Use a mysql://, postgres://, s3://, oss://, http:// or https:// URL."));
            }
        };
        let (user, credentials) = login(&url)?;
        let server = DatabaseConnection {
            host: url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(port),
            database: decode(url.path().trim_start_matches('/'))?,
            user,
            tls: TlsMode::default(),
            ca_certificate: String::new(),
            tunnel: None,
        };
        let (schemas, zero_dates, notes) = Default::default();
        let mut this = Self { kind, server, credentials, schemas, zero_dates, notes };
        let is_jdbc = text.trim_start().starts_with("jdbc:");
        let mut tls = Tls::default();
        for option in UrlOption::all(&url, if is_jdbc { " " } else { "+" })? {
            if !tls.take(&option)? {
                this.take(option)?;
            }
        }
        this.server.tls = tls.mode(is_jdbc && kind == SourceKind::Postgres);
        Ok(this)
    }

    pub fn connection(&self) -> Connection {
        match self.kind {
            SourceKind::Postgres => Connection::Postgres(self.server.clone()),
            _ => Connection::Mysql(self.server.clone()),
        }
    }

    fn take(&mut self, option: UrlOption) -> Result<()> {
        match option.key.as_str() {
            "user" => self.server.user = option.value,
            "password" => self.credentials.password = option.value.into(),
            "dbname" => self.server.database = option.value,
            "currentschema" if self.kind == SourceKind::Postgres => self.schemas = option.value,
            "servertimezone" | "connectiontimezone" | "usetimezone" => {
                self.notes.push("The URL's time zone has no effect: instants are read in UTC.");
            }
            "zerodatetimebehavior" => self.zero_dates = option.value,
            "sslrootcert" | "sslca" | "trustcertificatekeystoreurl" => {
                return Err(option.unsupported("Save the certificate with the data source."));
            }
            "sessionvariables" | "options" => {
                return Err(option.unsupported("Put SET statements in the job's `session`."));
            }
            key if IDLE.split(' ').any(|idle| idle == key) => {}
            _ => return Err(option.unsupported("Remove it. TLS is set with `sslmode`.")),
        }
        Ok(())
    }
}

/// `sslmode`, and the older switches that it overrules.
#[derive(Default)]
struct Tls {
    mode: Option<TlsMode>,
    enabled: Option<bool>,
    required: bool,
    verifies: Option<bool>,
}

impl Tls {
    /// Whether the option is one of these.
    fn take(&mut self, option: &UrlOption) -> Result<bool> {
        match option.key.as_str() {
            "sslmode" => self.mode = Some(named_mode(option)?),
            "usessl" | "ssl" | "tls" => self.enabled = Some(option.is_on()?),
            "requiressl" => self.required = option.is_on()?,
            "verifyservercertificate" => self.verifies = Some(option.is_on()?),
            "sslfactory" if option.value.ends_with(".NonValidatingFactory") => {
                self.verifies = Some(false);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Only PostgreSQL's JDBC driver checks the certificate on a plain `ssl=true`.
    fn mode(self, verifies_by_default: bool) -> TlsMode {
        self.mode.unwrap_or(match (self.enabled, self.verifies) {
            (Some(false), _) if !self.required => TlsMode::Disabled,
            (_, Some(true)) => TlsMode::VerifyCa,
            (Some(true), None) if verifies_by_default => TlsMode::VerifyIdentity,
            (None, _) if !self.required => TlsMode::Preferred,
            _ => TlsMode::Required,
        })
    }
}

fn named_mode(option: &UrlOption) -> Result<TlsMode> {
    match option.value.to_lowercase().replace('-', "_").as_str() {
        "disable" => Ok(TlsMode::Disabled),
        "allow" | "prefer" => Ok(TlsMode::Preferred),
        "require" | "trust" => Ok(TlsMode::Required),
        "verify_full" => Ok(TlsMode::VerifyIdentity),
        word => word.parse().map_err(|_| {
            let fix = "Use disable, prefer, require, verify-ca or verify-full.";
            option.refuse("names no TLS mode", fix)
        }),
    }
}
