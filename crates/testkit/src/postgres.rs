//! A database and a role of a test's own, on a real PostgreSQL server.

use headrace_api::source::{Connection, Credentials, DatabaseConnection, TlsMode};
use tokio::net::TcpStream;
use tokio_postgres::{Client, Config, Error, NoTls, SimpleQueryMessage, config::Host};

use crate::Proxy;

const VARIABLE: &str = "HEADRACE_TEST_POSTGRES_URL";
/// Has the characters that a URL must escape, and is easy to search for.
const PASSWORD: &str = "c@nary:/#1";
/// Its SCRAM verifier with one round. The usual 4,096 take a debug build long at each sign-in.
const VERIFIER: &str = "SCRAM-SHA-256$1:c2FsdA==$mzpu0MaqMJJjWN1sIsO7qPhQRMHbjB3f0APd80DfiLU=:\
    OEbMInAwPY1B08OFO6JYXYiwwk336YZMoLUC+hyi4Lk=";
const PASSWORD_IN_URL: &str = "c%40nary%3A%2F%231";

/// Both are removed when this is dropped. The role owns the database, and is no superuser.
pub struct TestPostgres {
    /// Such as `shopping-db-1f3a9c0d`, so it needs quoting.
    pub database: String,
    pub user: String,
    pub password: &'static str,
    root: Config,
}

impl TestPostgres {
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// With options for `CREATE DATABASE`, such as `ENCODING 'LATIN1'`.
    pub async fn start_with(options: &str) -> Self {
        let url = std::env::var(VARIABLE).unwrap_or_else(|_| {
            panic!(
                "{VARIABLE} is not set. Run the tests with `./x test`, or set it to a superuser's \
                 URL on a server for tests, such as postgres://postgres@127.0.0.1:5432/postgres."
            )
        });
        let root: Config = url.parse().unwrap_or_else(|error| panic!("{VARIABLE}: {error}"));
        let id = rand::random::<u32>();
        let (database, user) = (format!("shopping-db-{id:08x}"), format!("test_{id:08x}"));
        let session = connect(&root).await.expect("the test server answers");
        run(&session, &format!("CREATE ROLE {user} LOGIN PASSWORD '{VERIFIER}'")).await;
        let create = format!("CREATE DATABASE \"{database}\" OWNER {user} TEMPLATE template0");
        run(&session, &format!("{create} {options}")).await;
        Self { database, user, password: PASSWORD, root }
    }

    /// A new connection to the database, in UTC, for work that spans statements. It acts as the
    /// role, which so owns what is made. After `RESET ROLE` it acts as the superuser.
    pub async fn session(&self) -> Client {
        let session = connect(self.root.clone().dbname(&self.database)).await;
        let session = session.expect("the test server answers");
        let settings = "SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'; \
                        SET intervalstyle = postgres; SET extra_float_digits = 3; \
                        SET bytea_output = hex";
        run(&session, &format!("SET ROLE {}; {settings}", self.user)).await;
        session
    }

    /// Runs statements, separated by semicolons, as one transaction in a new session.
    pub async fn execute(&self, sql: &str) {
        self.query(sql).await;
    }

    /// Runs statements in a new session, and gives their rows as the server's own text.
    pub async fn query(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        run(&self.session().await, sql).await
    }

    /// Hands the role's tables to the superuser, and leaves it just these rights on those in
    /// `public`, such as `SELECT`.
    pub async fn grant_only(&self, rights: &str) {
        let user = &self.user;
        self.execute(&format!(
            "RESET ROLE; REASSIGN OWNED BY {user} TO CURRENT_USER;
             REVOKE ALL ON ALL TABLES IN SCHEMA public FROM {user};
             GRANT {rights} ON ALL TABLES IN SCHEMA public TO {user}"
        ))
        .await;
    }

    /// Lets the role read the log.
    pub async fn allow_capture(&self) {
        self.execute(&format!("RESET ROLE; ALTER ROLE {} REPLICATION", self.user)).await;
    }

    /// The role's connection, without TLS.
    pub fn postgres_connection(&self) -> DatabaseConnection {
        let (host, port) = address(&self.root);
        DatabaseConnection {
            host: host.into(),
            port,
            database: self.database.clone(),
            user: self.user.clone(),
            tls: TlsMode::Disabled,
            ca_certificate: String::new(),
            tunnel: None,
        }
    }

    pub fn connection(&self) -> Connection {
        Connection::Postgres(self.postgres_connection())
    }

    pub fn credentials(&self) -> Credentials {
        Credentials { password: self.password.into(), ..Credentials::default() }
    }

    /// The role's URL with its password, as `headrace source add` takes it.
    pub fn url(&self) -> String {
        let (host, port) = address(&self.root);
        self.url_at(host, port)
    }

    /// A proxy in front of the server.
    pub fn proxy(&self) -> Proxy {
        let (host, port) = address(&self.root);
        Proxy::start(host, port)
    }

    /// The role's URL by way of a proxy.
    pub fn url_through(&self, proxy: &Proxy) -> String {
        self.url_at("127.0.0.1", proxy.port())
    }

    fn url_at(&self, host: &str, port: u16) -> String {
        let Self { user, database, .. } = self;
        format!("postgres://{user}:{PASSWORD_IN_URL}@{host}:{port}/{database}?sslmode=disable")
    }
}

fn address(config: &Config) -> (&str, u16) {
    let [Host::Tcp(host)] = config.get_hosts() else { panic!("{VARIABLE} must name one host") };
    (host, config.get_ports().first().copied().unwrap_or(5432))
}

async fn connect(config: &Config) -> Result<Client, Box<dyn std::error::Error>> {
    let stream = TcpStream::connect(address(config)).await?;
    stream.set_nodelay(true)?;
    let (client, connection) = config.connect_raw(stream, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn run(session: &Client, sql: &str) -> Vec<Vec<Option<String>>> {
    let failed = |error: Error| panic!("{error:?}, in: {sql:.500}");
    let row = |message| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|index| row.get(index).map(Into::into)).collect())
        }
        _ => None,
    };
    session.simple_query(sql).await.unwrap_or_else(failed).into_iter().filter_map(row).collect()
}

impl Drop for TestPostgres {
    fn drop(&mut self) {
        let root = self.root.clone();
        let statements = [
            // The database's slots go with it, but only if nothing reads from them.
            format!("ALTER ROLE {} NOLOGIN", self.user),
            format!(
                "DO $$ BEGIN LOOP PERFORM pg_terminate_backend(active_pid) FROM pg_replication_slots
                   WHERE active AND database = '{}';
                 EXIT WHEN NOT FOUND; PERFORM pg_sleep(0.005); END LOOP; END $$",
                self.database
            ),
            format!("DROP DATABASE \"{}\" WITH (FORCE)", self.database),
            format!("DROP ROLE {}", self.user),
        ];
        let remove = async move {
            let session = connect(&root).await.ok()?;
            for sql in &statements {
                session.batch_execute(sql).await.ok()?;
            }
            Some(())
        };
        // The test's own runtime can't be waited on from here.
        let _ = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .ok()?
                .block_on(remove)
        })
        .join();
    }
}
