//! What a MongoDB data source and its reader ask, and the URL of MongoDB's own drivers.

use headrace_api::{Problem, Result, Secret, source::TlsMode};
use mongodb::options::{
    AuthMechanism, ConnectionString, HostInfo, ReadPreference, ServerAddress, Tls,
};

use crate::connector::config;

pub const USUAL_PORT: u16 = 27017;
const ADMIN: &str = "admin";
/// As many as a replica set can have.
const MOST_HOSTS: usize = 50;

config! {
    Address {
        /// Separate the members of a replica set with commas.
        #[form("Hosts", required, example("db1.example.com:27017,db2.example.com:27017"))]
        host: String,
        #[form("Database", required)]
        database: String,
        #[form("User")]
        user: String,
        #[form("Password")]
        password: Secret,
        #[form("TLS")]
        tls: TlsMode = TlsMode::VerifyIdentity,
        /// In PEM, for a server whose certificate no public authority has signed.
        #[form("CA certificate", multiline, advanced, when("tls", &["verify_identity"]))]
        ca_certificate: String,
        /// The database in which the user was created.
        #[form("Authentication database", advanced)]
        auth_source: String = ADMIN.to_owned(),
        /// If set, a server of another replica set is refused.
        #[form("Replica set", advanced)]
        replica_set: String,
        /// Use this one host, and don't look for its replica set's primary.
        #[form("Connect directly", advanced)]
        direct: bool,
        /// The host is a name whose DNS records list the servers, as in a mongodb+srv URL.
        #[form("Look the servers up in DNS", advanced)]
        srv: bool,
    }
}

config! {
    Reading {
        /// Only the documents that match this query, in Extended JSON.
        #[form("Filter", multiline, example(r#"{"status": "paid"}"#))]
        filter: String,
        /// For as long as the server keeps it, usually 5 minutes. After that, or without this, each
        /// document is as it was when it was read.
        #[form("Read as of one moment", advanced)]
        snapshot: bool = true,
    }
}

impl Address {
    pub fn from_url(url: &str) -> Result<Self> {
        // The driver's own messages quote parts of the URL.
        let url = ConnectionString::parse(url).map_err(|_| {
            Problem::invalid("The URL is not one that MongoDB's drivers take.").fix(
                "Check its options, and write characters such as @ : / in the password as %40 %3A %2F.",
            )
        })?;
        refuse_options(&url)?;
        let (host, srv) = match url.host_info {
            HostInfo::DnsRecord(name) => (name, true),
            HostInfo::HostIdentifiers(hosts) => {
                (Vec::from_iter(hosts.iter().map(spelled)).join(","), false)
            }
            _ => return Err(unfit_host()),
        };
        let tls = match url.tls {
            Some(Tls::Enabled(it)) if it.allow_invalid_certificates == Some(true) => {
                TlsMode::Required
            }
            Some(Tls::Enabled(_)) => TlsMode::VerifyIdentity,
            None if srv => TlsMode::VerifyIdentity,
            _ => TlsMode::Disabled,
        };
        let (login, database) = (url.credential.unwrap_or_default(), url.default_database);
        // The DNS records of hosted services name `admin`.
        let auth_source = login.source.or(database.clone().filter(|_| !srv));
        Ok(Self {
            host,
            database: database.unwrap_or_default(),
            user: login.username.unwrap_or_default(),
            password: login.password.unwrap_or_default().into(),
            tls,
            ca_certificate: String::new(),
            auth_source: auth_source.unwrap_or(ADMIN.into()),
            replica_set: url.replica_set.unwrap_or_default(),
            direct: url.direct_connection.unwrap_or_default(),
            srv,
        })
    }

    pub fn describe(&self) -> Result<String> {
        let hosts = self.hosts()?;
        if (self.direct || self.srv) && hosts.len() > 1 || self.direct && self.srv {
            return Err(Problem::invalid("`direct` and `srv` each take one host, and not both.")
                .fix("Enter one host, or turn the setting off.")
                .field("host"));
        }
        if self.srv && self.host.contains(':') {
            return Err(Problem::invalid("A name that is looked up in DNS has no port.")
                .fix("Remove the port.")
                .field("host"));
        }
        if self.database.contains(['/', '\\', '.', ' ', '"', '$', '\0']) {
            return Err(Problem::invalid("The database's name has a character that none has.")
                .fix("Enter the name alone, without a collection.")
                .field("database"));
        }
        let Self { host, database, user, .. } = self;
        let (srv, at) =
            (if self.srv { "+srv" } else { "" }, if user.is_empty() { "" } else { "@" });
        Ok(format!("mongodb{srv}://{user}{at}{host}/{database}"))
    }

    /// Never a socket's path, which would be on the server's own machine.
    pub fn hosts(&self) -> Result<Vec<ServerAddress>> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
        let parse = |host: &str| match ServerAddress::parse(host) {
            Ok(address @ ServerAddress::Tcp { .. }) if host.chars().all(is_plain) => Ok(address),
            _ => Err(unfit_host()),
        };
        let hosts: Vec<_> = self.host.split(',').map(str::trim).collect();
        if hosts.len() > MOST_HOSTS {
            Err(unfit_host())
        } else {
            hosts.into_iter().map(parse).collect()
        }
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls != TlsMode::Disabled
    }
}

fn spelled(address: &ServerAddress) -> String {
    match address {
        ServerAddress::Tcp { host, port } if host.contains(':') => {
            format!("[{host}]:{}", port.unwrap_or(USUAL_PORT))
        }
        ServerAddress::Tcp { host, port: None } => host.clone(),
        other => other.to_string(),
    }
}

fn unfit_host() -> Problem {
    Problem::invalid(format!("The hosts are not 1 to {MOST_HOSTS} names or IP addresses."))
        .fix("Enter each as host or host:port, with commas between them.")
        .field("host")
}

/// Those from which a user would expect an effect. The others only tune a driver.
fn refuse_options(url: &ConnectionString) -> Result<()> {
    let mechanism = url.credential.as_ref().and_then(|login| login.mechanism.as_ref());
    let is_scram =
        matches!(mechanism, None | Some(AuthMechanism::ScramSha1 | AuthMechanism::ScramSha256));
    let (option, fix) = match &url.tls {
        _ if !is_scram => ("authMechanism", "Sign in with a user and a password, by SCRAM."),
        Some(Tls::Enabled(tls)) if tls.ca_file_path.is_some() => {
            ("tlsCAFile", "Save the certificate with the data source, as `ca_certificate`.")
        }
        Some(Tls::Enabled(tls)) if tls.cert_key_file_path.is_some() => {
            ("tlsCertificateKeyFile", "Sign in with a user and a password.")
        }
        _ if matches!(url.read_preference, Some(ReadPreference::Secondary { .. })) => {
            ("readPreference=secondary", "Name that member alone, with directConnection=true.")
        }
        _ if url.load_balanced == Some(true) => ("loadBalanced", "Name the servers themselves."),
        _ if url.srv_service_name.is_some() => ("srvServiceName", "Name the servers themselves."),
        _ => return Ok(()),
    };
    Err(Problem::invalid(format!("The URL's `{option}` is not supported.")).fix(fix))
}
