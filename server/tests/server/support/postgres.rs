//! A new database on the test PostgreSQL server, for one installation's metadata.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

use super::required_variable;

pub struct Database {
    pub url: String,
    name: String,
}

async fn on_server(sql: String) -> sqlx::Result<()> {
    let mut server =
        PgConnection::connect(&required_variable("HEADRACE_TEST_POSTGRES_URL")).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut server).await.map(drop)
}

impl Database {
    pub async fn create() -> Self {
        let name = format!("headrace_{:016x}", rand::random::<u64>());
        on_server(format!("CREATE DATABASE {name}")).await.unwrap();
        let mut url = Url::parse(&required_variable("HEADRACE_TEST_POSTGRES_URL")).unwrap();
        url.set_path(&name);
        Self { url: url.into(), name }
    }

    /// Every row of every table, as text.
    pub async fn dump(&self) -> String {
        let mut database = PgConnection::connect(&self.url).await.unwrap();
        let names = "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'";
        let tables: Vec<String> = sqlx::query_scalar(names).fetch_all(&mut database).await.unwrap();
        let selects: Vec<_> =
            tables.iter().map(|name| format!("SELECT t::text FROM {name} t")).collect();
        let all = sqlx::query_scalar::<_, String>(AssertSqlSafe(selects.join(" UNION ALL ")));
        all.fetch_all(&mut database).await.unwrap().join("\n")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        // The test's own runtime can't be waited on from here.
        let remove = move || tokio::runtime::Runtime::new().unwrap().block_on(on_server(sql));
        let _ = std::thread::spawn(remove).join();
    }
}
