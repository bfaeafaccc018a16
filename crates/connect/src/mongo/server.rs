//! Connecting to the deployment, once for all that a job does there.

use std::{sync::Arc, time::Duration};

use headrace_api::{
    Problem, Result, Timestamp,
    source::{Check, DatabaseConnection},
};
use mongodb::{
    Client, Database,
    bson::{self, Document, doc},
    options::{ClientOptions, Credential, ServerAddress, Tls},
};
use tokio::{sync::OnceCell, time::timeout};

use super::{Mongo, bridge::Way, errors, settings::USUAL_PORT};
use crate::{
    connector::Link,
    control::CONNECT_TIMEOUT,
    database::{check, reach::Route},
    source::of_source,
};

/// Most elections are over by then.
pub const SELECTION_TIMEOUT: Duration = Duration::from_secs(12);
/// A member that is only slow costs a new sign-in, and nothing else.
const SIGN_OF_LIFE: Duration = Duration::from_secs(2);
const MOST_CONNECTIONS: u32 = 32;
/// How many small questions the server is asked at once.
pub const AT_ONCE: usize = 8;

/// It stays with the member that it has signed in to.
pub struct Server {
    pub link: Arc<Link<Mongo>>,
    pub route: Route,
    session: OnceCell<Session>,
}

pub struct Session {
    pub database: Database,
    /// The host that answered.
    pub at: DatabaseConnection,
    /// It was chosen for being primary.
    needs_primary: bool,
    _way: Way,
}

/// What a server says of itself.
pub struct Hello {
    pub is_primary: bool,
    /// The member that it takes for the primary, as `host:port`.
    pub primary: Option<String>,
    /// Of a sharded cluster.
    pub is_router: bool,
    pub replica_set: Option<String>,
    pub wire_version: i32,
    pub clock: Timestamp,
    /// The end of its log. A server that stands alone has none.
    pub last_write: Option<bson::Timestamp>,
}

impl Server {
    pub fn new(link: Link<Mongo>) -> Arc<Self> {
        let route = Route::new(link.source.connection.tunnel(), &link.source.credentials);
        Arc::new(Self { link: Arc::new(link), route, session: OnceCell::new() })
    }

    /// One that looks for the primary anew, if this one's member has gone or stepped down.
    pub async fn successor(&self) -> Option<Arc<Self>> {
        self.session.get()?;
        if let Ok(Ok(_)) = timeout(SIGN_OF_LIFE, self.hello()).await {
            return None;
        }
        let (link, route) = (self.link.clone(), self.route.clone());
        Some(Arc::new(Self { link, route, session: OnceCell::new() }))
    }

    /// A problem's field is one of the connection's.
    pub async fn connect(&self) -> Result<&Session> {
        self.session.get_or_try_init(|| self.sign_in()).await
    }

    /// The data source's database, for a job. A stop doesn't wait for it.
    pub async fn database(&self) -> Result<&Database> {
        let session = self.link.control.stop.run_until_cancelled(self.connect()).await;
        let session = session.ok_or_else(Problem::cancelled)?;
        Ok(&session.map_err(|problem| of_source(&self.link.source.name, problem))?.database)
    }

    /// Waits for an answer, unless told to stop or out of patience first.
    pub async fn wait<T>(&self, step: impl IntoFuture<Output = T>) -> Result<T> {
        self.link.control.wait(&self.link.source.name, step.into_future()).await
    }

    /// `object` is what the command reads, for messages.
    pub async fn run(&self, command: Document, object: &str) -> Result<Document> {
        let reply = self.wait(self.database().await?.run_command(command)).await?;
        reply.map_err(|error| errors::reading(&error, object))
    }

    /// A member that has stepped down may lag, so its word is not taken.
    pub async fn hello(&self) -> Result<Hello> {
        let hello = Hello::of(&self.run(doc! { "hello": 1 }, "the server's state").await?);
        if !hello.is_primary && self.connect().await?.needs_primary {
            return Err(Problem::interrupted("The server is no longer the primary.")
                .fix("Try again, which finds the new one.")
                .field("source"));
        }
        Ok(hello)
    }

    pub async fn version(&self) -> String {
        let reply = self.run(doc! { "buildInfo": 1 }, "the version").await.unwrap_or_default();
        reply.get_str("version").unwrap_or("unknown").into()
    }

    /// The steps of a connection test that has ended in this problem.
    pub fn refused(&self, problem: Problem) -> Vec<Check> {
        let first = self.link.address.hosts().unwrap_or_default().into_iter().next();
        check::refused(&self.at(&first.unwrap_or_default()), problem)
    }

    async fn sign_in(&self) -> Result<Session> {
        let options = self.options().await?;
        let hosts: Vec<_> = options.hosts.iter().map(|host| self.at(host)).collect();
        // Behind a tunnel, the members' own names seldom work.
        let is_named = self.link.address.direct || self.route.is_tunnelled();
        let ((at, way), needs_primary) = match hosts.as_slice() {
            [] => return Err(errors::no_primary()),
            [at] if is_named => ((at.clone(), Way::open(&self.route, at).await?), false),
            _ => (self.find_primary(&hosts, &options).await?, true),
        };
        let (database, _) = self.greet(options, &way).await?;
        Ok(Session { database, at, needs_primary, _way: way })
    }

    async fn options(&self) -> Result<ClientOptions> {
        let address = &self.link.address;
        let mut options = ClientOptions::default();
        options.hosts = address.hosts()?;
        if address.srv {
            let found = ClientOptions::parse(format!("mongodb+srv://{}/", address.host)).await;
            let found = found.map_err(|error| errors::connecting(&error, &address.user))?;
            (options.hosts, options.repl_set_name) = (found.hosts, found.repl_set_name);
        }
        if !address.replica_set.is_empty() {
            options.repl_set_name = Some(address.replica_set.clone());
        }
        if !address.user.is_empty() {
            let mut login = Credential::default();
            login.username = Some(address.user.clone());
            login.password = Some(address.password.expose().into());
            login.source = Some(address.auth_source.clone()).filter(|it| !it.is_empty());
            options.credential = Some(login);
        }
        options.app_name = Some("headrace".into());
        (options.direct_connection, options.tls) = (Some(true), Some(Tls::Disabled));
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        options.server_selection_timeout = Some(SELECTION_TIMEOUT);
        options.max_pool_size = Some(MOST_CONNECTIONS);
        Ok(options)
    }

    pub async fn greet(&self, mut options: ClientOptions, way: &Way) -> Result<(Database, Hello)> {
        options.hosts = vec![way.address.clone()];
        let address = &self.link.address;
        let failed = |error| errors::connecting(&error, &address.user);
        let database = Client::with_options(options).map_err(failed)?.database(&address.database);
        let reply = self.wait(database.run_command(doc! { "hello": 1 })).await?.map_err(failed)?;
        Ok((database, Hello::of(&reply)))
    }

    /// One of its hosts, in the terms that all databases share.
    pub fn at(&self, host: &ServerAddress) -> DatabaseConnection {
        let address = &self.link.address;
        let (host, port) = match host {
            ServerAddress::Tcp { host, port } => (host.clone(), port.unwrap_or(USUAL_PORT)),
            other => (other.to_string(), USUAL_PORT),
        };
        DatabaseConnection {
            host,
            port,
            database: address.database.clone(),
            user: if address.user.is_empty() { "no user".into() } else { address.user.clone() },
            tls: address.tls,
            ca_certificate: address.ca_certificate.clone(),
            tunnel: None,
        }
    }
}

impl Hello {
    fn of(reply: &Document) -> Self {
        let own_write = reply.get_document("lastWrite").and_then(|it| it.get_document("opTime"));
        let last_write = own_write.and_then(|it| it.get_timestamp("ts"));
        let clock = reply.get_datetime("localTime").map_or(0, |it| it.timestamp_millis());
        Self {
            is_primary: reply.get_bool("isWritablePrimary").unwrap_or_default(),
            primary: reply.get_str("primary").ok().map(Into::into),
            is_router: reply.get_str("msg").is_ok_and(|it| it == "isdbgrid"),
            replica_set: reply.get_str("setName").ok().map(Into::into),
            wire_version: reply.get_i32("maxWireVersion").unwrap_or_default(),
            clock: Timestamp::from_timestamp_millis(clock).unwrap_or_default(),
            last_write: last_write.or_else(|_| reply.get_timestamp("operationTime")).ok(),
        }
    }
}
