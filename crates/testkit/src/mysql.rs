//! A database and an account of a test's own, on a real MySQL or MariaDB server.

use headrace_api::source::{Connection, Credentials, DatabaseConnection, TlsMode};
use mysql_async::{Conn, Opts, OptsBuilder, Row, Value, prelude::Queryable};

use crate::{OwnMysql, Proxy};

/// Has the characters that a URL must escape, and is easy to search for.
const PASSWORD: &str = "c@nary:/#1";
const PASSWORD_IN_URL: &str = "c%40nary%3A%2F%231";

/// Both are removed when this is dropped. The account has every right on the database alone.
pub struct TestMysql {
    /// Such as `shopping-db-1f3a9c0d`, so it needs quoting.
    pub database: String,
    pub user: String,
    pub password: &'static str,
    root: Opts,
}

impl TestMysql {
    pub async fn start() -> Self {
        Self::on_shared("HEADRACE_TEST_MYSQL_URL").await
    }

    pub async fn start_mariadb() -> Self {
        Self::on_shared("HEADRACE_TEST_MARIADB_URL").await
    }

    pub async fn on(server: &OwnMysql) -> Self {
        Self::create(server.root()).await
    }

    /// The same database and account on a server that has replicated them.
    pub fn replicated_to(&self, server: &OwnMysql) -> Self {
        let (database, user) = (self.database.clone(), self.user.clone());
        Self { database, user, password: PASSWORD, root: server.root() }
    }

    async fn on_shared(variable: &str) -> Self {
        let url = std::env::var(variable).unwrap_or_else(|_| {
            panic!(
                "{variable} is not set. Run the tests with `./x test`, or set it to the root URL \
                 of a server for tests, such as mysql://root@127.0.0.1:3306."
            )
        });
        let root = Opts::from_url(&url).unwrap_or_else(|error| panic!("{variable}: {error}"));
        Self::create(OptsBuilder::from_opts(root).prefer_socket(false).into()).await
    }

    async fn create(root: Opts) -> Self {
        let id = rand::random::<u32>();
        let (database, user) = (format!("shopping-db-{id:08x}"), format!("test_{id:08x}"));
        let mut setup = format!("CREATE DATABASE `{database}` CHARACTER SET utf8mb4;");
        for account in accounts(&user) {
            setup += &format!(
                "CREATE USER {account} IDENTIFIED BY '{PASSWORD}';
                 GRANT ALL ON `{database}`.* TO {account};"
            );
        }
        let mut session = Conn::new(root.clone()).await.expect("the test server answers");
        run(&mut session, &setup).await;
        Self { database, user, password: PASSWORD, root }
    }

    /// A new connection to the database as root, in UTC, for work that spans statements.
    pub async fn session(&self) -> Conn {
        let options = OptsBuilder::from_opts(self.root.clone())
            .db_name(Some(&self.database))
            .init(vec!["SET NAMES utf8mb4, time_zone = '+00:00'"]);
        Conn::new(options).await.expect("the test server answers")
    }

    /// Runs statements, separated by semicolons, in a new session.
    pub async fn execute(&self, sql: &str) {
        self.query(sql).await;
    }

    /// Runs SQL in a transaction, which commits when the result is awaited.
    pub async fn begin(&self, sql: &str) -> impl Future<Output = ()> + use<> {
        let mut session = self.session().await;
        session.query_drop(format!("BEGIN; {sql}")).await.expect(sql);
        async move { session.query_drop("COMMIT").await.expect("the commit") }
    }

    /// Runs statements in a new session, and gives their rows as the server's own text.
    pub async fn query(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let cell = |value| match value {
            Value::Bytes(text) => Some(String::from_utf8(text).expect("text: select HEX(bytes)")),
            _ => None,
        };
        let rows = run(&mut self.session().await, sql).await;
        rows.into_iter().map(|row| row.unwrap().into_iter().map(cell).collect()).collect()
    }

    /// Leaves the account just these rights on the database, such as `SELECT`.
    pub async fn grant_only(&self, rights: &str) {
        let (database, accounts) = (&self.database, accounts(&self.user).join(", "));
        self.execute(&format!(
            "REVOKE ALL ON `{database}`.* FROM {accounts};
             GRANT {rights} ON `{database}`.* TO {accounts}"
        ))
        .await;
    }

    /// Lets the account read the binary log.
    pub async fn allow_capture(&self) {
        let accounts = accounts(&self.user).join(", ");
        self.execute(&format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {accounts}"))
            .await;
    }

    /// Runs `ALTER USER` on the account, with a clause such as `ACCOUNT LOCK`.
    pub async fn alter_user(&self, clause: &str) {
        for account in accounts(&self.user) {
            self.execute(&format!("ALTER USER {account} {clause}")).await;
        }
    }

    /// Adds a time zone of the test's own, since a new server knows none, and gives its name. It is
    /// New York's in 2027: UTC-5, and UTC-4 from 14 March at 07:00 UTC to 7 November at 06:00 UTC.
    pub async fn add_summer_time_zone(&self) -> &str {
        self.execute(&format!(
            "INSERT INTO mysql.time_zone (use_leap_seconds) VALUES ('N');
             SET @zone = LAST_INSERT_ID();
             INSERT INTO mysql.time_zone_transition_type
               VALUES (@zone, 0, -18000, 0, 'EST'), (@zone, 1, -14400, 1, 'EDT');
             INSERT INTO mysql.time_zone_transition
               VALUES (@zone, 1, 0), (@zone, 1805007600, 1), (@zone, 1825567200, 0);
             INSERT INTO mysql.time_zone_name VALUES ('{}', @zone)",
            self.user
        ))
        .await;
        &self.user
    }

    pub async fn is_mariadb(&self) -> bool {
        !self.query("SELECT 1 FROM DUAL WHERE VERSION() LIKE '%MariaDB%'").await.is_empty()
    }

    /// The account's connection, without TLS.
    pub fn mysql_connection(&self) -> DatabaseConnection {
        DatabaseConnection {
            host: self.root.ip_or_hostname().into(),
            port: self.root.tcp_port(),
            database: self.database.clone(),
            user: self.user.clone(),
            tls: TlsMode::Disabled,
            ca_certificate: String::new(),
            tunnel: None,
        }
    }

    pub fn connection(&self) -> Connection {
        Connection::Mysql(self.mysql_connection())
    }

    pub fn credentials(&self) -> Credentials {
        Credentials { password: self.password.into(), ..Credentials::default() }
    }

    /// The account's URL with its password, as `headrace source add` takes it.
    pub fn url(&self) -> String {
        self.url_at(self.root.ip_or_hostname(), self.root.tcp_port())
    }

    /// A proxy in front of the server.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(self.root.ip_or_hostname(), self.root.tcp_port())
    }

    /// The account's URL by way of a proxy.
    pub fn url_through(&self, proxy: &Proxy) -> String {
        self.url_at("127.0.0.1", proxy.port())
    }

    fn url_at(&self, host: &str, port: u16) -> String {
        let Self { user, database, .. } = self;
        format!("mysql://{user}:{PASSWORD_IN_URL}@{host}:{port}/{database}?ssl-mode=disabled")
    }
}

/// MariaDB may have an anonymous account at `localhost`, which would win over one at `%`.
fn accounts(user: &str) -> [String; 2] {
    ["%", "localhost"].map(|host| format!("'{user}'@'{host}'"))
}

async fn run(session: &mut Conn, sql: &str) -> Vec<Row> {
    let rows = async {
        let mut results = session.query_iter(sql).await?;
        let mut rows = Vec::new();
        while !results.is_empty() {
            rows.extend(results.collect::<Row>().await?);
        }
        results.drop_result().await.map(|()| rows)
    };
    rows.await.unwrap_or_else(|error| panic!("{error}, in: {sql:.500}"))
}

impl Drop for TestMysql {
    fn drop(&mut self) {
        let root = self.root.clone();
        let zone =
            ["time_zone_name", "time_zone_transition", "time_zone_transition_type", "time_zone"]
                .map(|table| format!("DELETE FROM mysql.{table} WHERE time_zone_id = @zone"));
        let sql = format!(
            "SET @zone = (SELECT time_zone_id FROM mysql.time_zone_name WHERE name = '{}'); {};
             SET lock_wait_timeout = 2; DROP USER {}; DROP DATABASE `{}`",
            self.user,
            zone.join("; "),
            accounts(&self.user).join(", "),
            self.database
        );
        // The test's own runtime can't be waited on from here. A database that a failed test
        // still has locked is left behind.
        let remove = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async { Conn::new(root).await?.query_drop(sql).await })
        };
        let _ = std::thread::spawn(remove).join();
    }
}
